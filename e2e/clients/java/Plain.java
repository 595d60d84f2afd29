import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.SslOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

final class Plain {
  static RedisClient connect(Path binding) throws IOException {
    var client = RedisClient.create(RedisURI.Builder
        .redis(Files.readString(binding.resolve("host")), Integer.parseInt(Files.readString(binding.resolve("port"))))
        .withAuthentication(Files.readString(binding.resolve("username")), Files.readString(binding.resolve("password")))
        .withSsl(true)
        .build());
    client.setOptions(ClientOptions.builder()
        .sslOptions(SslOptions.builder().trustManager(binding.resolve("ca.crt").toFile()).build())
        .build());
    return client;
  }
}
