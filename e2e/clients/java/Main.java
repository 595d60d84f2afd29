import io.lettuce.core.RedisException;
import io.lettuce.core.api.sync.RedisStringCommands;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.Scanner;

/**
 * Sets each key that it reads, and answers "ok" or an error.
 * Arguments: cluster ADDRESS DIRECTORY, plain BINDING, or sentinel BINDING.
 */
final class Main {
  public static void main(String[] args) throws InterruptedException {
    try (var keys = new Scanner(System.in)) {
      RedisStringCommands<String, String> commands = switch (args[0]) {
        case "cluster" -> Connect.connect(args[1], Path.of(args[2])).connect().sync();
        case "sentinel" -> Sentinel.connect(Path.of(args[1])).sync();
        default -> Plain.connect(Path.of(args[1])).connect().sync();
      };
      while (keys.hasNextLine()) {
        String key = keys.nextLine();
        try {
          if (args[0].equals("sentinel")) {
            Sentinel.repeat(() -> commands.set(key, key));
          } else {
            commands.set(key, key);
          }
          System.out.println("ok");
        } catch (RuntimeException error) {
          System.out.println("error: " + error.toString().replace('\n', ' '));
        }
      }
    } catch (RedisException | UncheckedIOException error) {
      error.printStackTrace();
      System.exit(1);
    }
    // Netty's threads would keep it running.
    System.exit(0);
  }
}
