import io.lettuce.core.SocketOptions;
import io.lettuce.core.cluster.ClusterClientOptions;
import io.lettuce.core.cluster.ClusterTopologyRefreshOptions;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.resource.ClientResources;
import io.netty.resolver.DefaultAddressResolverGroup;
import java.nio.file.Path;
import java.security.Security;
import java.time.Duration;

final class Connect {
  static ClientResources withoutDnsCache() {
    // A restarted pod keeps its name, and Netty and the JVM would each cache its old address.
    Security.setProperty("networkaddress.cache.ttl", "0");
    Security.setProperty("networkaddress.cache.negative.ttl", "0");
    return ClientResources.builder().addressResolverGroup(DefaultAddressResolverGroup.INSTANCE).build();
  }

  static RedisClusterClient connect(String address, Path dir) {
    var seed = address.split(":");
    var client = RedisClusterClient.create(withoutDnsCache(), Plain.uri(seed[0], Integer.parseInt(seed[1]), dir));
    client.setOptions(ClusterClientOptions.builder()
        .sslOptions(Plain.tls(dir))
        .socketOptions(SocketOptions.builder().connectTimeout(Duration.ofSeconds(2)).build())
        // A redirect refreshes the map of slots, but by default at most every 30 s.
        .topologyRefreshOptions(ClusterTopologyRefreshOptions.builder()
            .adaptiveRefreshTriggersTimeout(Duration.ofSeconds(1))
            // Ask only the Service. By default it asks every node, and may believe one that is still joining.
            .dynamicRefreshSources(false)
            .build())
        .build());
    return client;
  }
}
