import io.lettuce.core.RedisException;
import java.util.Scanner;

/** Sets each key that it reads, and answers "ok" or an error. */
final class Main {
  public static void main(String[] args) {
    try (var client = Connect.connect(args[0], args[1]); var keys = new Scanner(System.in)) {
      var commands = client.connect().sync();
      while (keys.hasNextLine()) {
        String key = keys.nextLine();
        try {
          commands.set(key, key);
          System.out.println("ok");
        } catch (RedisException error) {
          System.out.println("error: " + error.toString().replace('\n', ' '));
        }
      }
    } catch (RedisException error) {
      error.printStackTrace();
      System.exit(1);
    }
    // Netty's threads would keep it running.
    System.exit(0);
  }
}
