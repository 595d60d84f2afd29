import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisException;
import io.lettuce.core.RedisURI;
import io.lettuce.core.SocketOptions;
import io.lettuce.core.TimeoutOptions;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.masterreplica.MasterReplica;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.function.Supplier;

final class Sentinel {
  static StatefulRedisConnection<String, String> connect(Path binding) {
    var uri = RedisURI.builder().withSentinelMasterId(Plain.entry(binding, "sentinel-names")).withSsl(true);
    for (String node : Plain.entry(binding, "sentinel-nodes").split(",")) {
      uri.withSentinel(RedisURI.builder(RedisURI.create("rediss://" + node))
          .withPassword(Plain.entry(binding, "sentinel-password").toCharArray())
          .build());
    }
    var client = RedisClient.create(Connect.withoutDnsCache());
    client.setOptions(ClientOptions.builder()
        .sslOptions(Plain.tls(binding))
        .socketOptions(SocketOptions.builder().connectTimeout(Duration.ofSeconds(2)).build())
        .timeoutOptions(TimeoutOptions.enabled(Duration.ofSeconds(5)))
        .build());
    // client.connect would ask the Sentinels only when its connection closes. This also hears of each switch.
    return MasterReplica.connect(client, StringCodec.UTF8, Plain.withLogin(uri, binding));
  }

  /** Commands fail until the Sentinels have replaced a dead primary. Repeat only what is safe to repeat. */
  static <T> T repeat(Supplier<T> command) throws InterruptedException {
    for (int attempt = 0; attempt < 60; attempt++) {
      try {
        return command.get();
      } catch (RedisException | CancellationException error) {
        // A command that waits for the former primary is cancelled at the switch.
        Thread.sleep(500);
      }
    }
    return command.get();
  }
}
