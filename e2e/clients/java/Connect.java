import io.lettuce.core.RedisURI;
import io.lettuce.core.SocketOptions;
import io.lettuce.core.SslOptions;
import io.lettuce.core.cluster.ClusterClientOptions;
import io.lettuce.core.cluster.ClusterTopologyRefreshOptions;
import io.lettuce.core.cluster.RedisClusterClient;
import java.io.File;
import java.time.Duration;

final class Connect {
  static RedisClusterClient connect(String host, String dir) {
    var client = RedisClusterClient.create(RedisURI.Builder.redis(host, 6379).withSsl(true).build());
    client.setOptions(ClusterClientOptions.builder()
        .sslOptions(SslOptions.builder()
            .trustManager(new File(dir, "ca.crt"))
            .keyManager(new File(dir, "tls.crt"), new File(dir, "tls.key"), null)
            .build())
        .socketOptions(SocketOptions.builder().connectTimeout(Duration.ofSeconds(2)).build())
        // A redirect refreshes the map of slots, but by default at most every 30 s.
        .topologyRefreshOptions(ClusterTopologyRefreshOptions.builder()
            .adaptiveRefreshTriggersTimeout(Duration.ofSeconds(1))
            .build())
        .build());
    return client;
  }
}
