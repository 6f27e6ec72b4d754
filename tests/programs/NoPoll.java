/** With the Serial collector, C2 puts no safepoint poll into loops that count in an int. */
public class NoPoll {
  static long count(int rounds) {
    long sum = 1;
    for (int i = 0; i < rounds; i++) {
      for (int j = 0; j < rounds; j++) {
        sum = sum * 31 + (sum >> 7) + i;
      }
    }
    return sum;
  }

  public static void main(String[] arguments) {
    System.out.println("ready");
    new Thread(
            () -> {
              while (true) {
                System.gc();
                java.util.concurrent.locks.LockSupport.parkNanos(50_000_000);
              }
            })
        .start();
    System.out.println(count(2_000_000_000));
  }
}
