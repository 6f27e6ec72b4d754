import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.CountDownLatch;
import java.util.function.IntUnaryOperator;

/**
 * Loads classes, has them compiled and deoptimized, and drops them, so that the JVM keeps reusing
 * the memory of methods and code. Each thread runs only classes of its own colour. Run it with
 * -Xbatch.
 */
public class Churn {
  static final CountDownLatch started = new CountDownLatch(2);
  static volatile Object sink;

  // Copies of it have a colour in place of each XXXX, and a number in place of each 00000.
  public static class XXXX00000 implements IntUnaryOperator {
    static int innerXXXX00000(int x) {
      // The compiler leaves out a branch that was never taken.
      return x < 0 ? Integer.toString(x).length() : new int[x & 63].length;
    }

    static int outerXXXX00000(int x) {
      int sum = 0;
      for (int i = 0; i < 20; i++) {
        sum += innerXXXX00000(x + i);
      }
      return sum;
    }

    public int applyAsInt(int x) {
      return outerXXXX00000(x);
    }
  }

  static class Loader extends ClassLoader {
    IntUnaryOperator make(String text) throws ReflectiveOperationException {
      byte[] bytes = text.getBytes(StandardCharsets.ISO_8859_1);
      return (IntUnaryOperator) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
    }
  }

  static void churn(String template, String colour) {
    for (int round = 0; ; round++) {
      String name = colour + (10000 + round % 90000);
      try {
        IntUnaryOperator work = new Loader().make(template.replace("XXXX00000", name));
        for (int i = 0; i < 20_000; i++) {
          sink = new int[work.applyAsInt(i % 8000 == 7999 ? -i : i) & 15];
        }
      } catch (ReflectiveOperationException failure) {
        throw new IllegalStateException(failure);
      }
      if (round % 3 == 2) {
        System.gc();
        started.countDown();
      }
    }
  }

  public static void main(String[] arguments) throws Exception {
    byte[] bytes = Files.readAllBytes(Paths.get(Churn.class.getResource("Churn$XXXX00000.class").toURI()));
    String template = new String(bytes, StandardCharsets.ISO_8859_1);
    for (String colour : new String[] {"Pink", "Blue"}) {
      new Thread(() -> churn(template, colour), colour + " classes come and go").start();
    }
    started.await();
    System.out.println("ready");
  }
}
