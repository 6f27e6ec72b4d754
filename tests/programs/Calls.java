/**
 * Spends its time in calls, so that samples land in prologues, epilogues, adapters and stubs. Each
 * method has one caller, which its name tells: a calls ab, which calls aba. With an argument,
 * it runs in a virtual thread.
 */
public class Calls {
  interface Step {
    long ab(long x);
  }

  static class First implements Step {
    public long ab(long x) {
      return aba(x, 1, 2, 3, 4, 5, 6, 7) + 1;
    }
  }

  static class Second implements Step {
    public long ab(long x) {
      return abb(x) + 2;
    }
  }

  static class Third implements Step {
    public synchronized long ab(long x) {
      try {
        return abc(x);
      } catch (IllegalStateException thrown) {
        return x;
      }
    }
  }

  static final Step[] steps = {new First(), new Second(), new Third()};
  static final IllegalStateException failure = new IllegalStateException();
  static final long[] from = new long[64];
  static final long[] to = new long[64];
  static volatile long sink;

  // Some of its arguments go on the stack.
  static long aba(long x, long b, long c, long d, long e, long f, long g, long h) {
    return abaa(x) + b + c + d + e + f + g + h;
  }

  static long abaa(long x) {
    return x * 31;
  }

  static long abb(long x) {
    System.arraycopy(from, 0, to, 0, (int) (x & 63));
    return (x & 7) == 0 ? (long) Math.exp(x & 15) + System.nanoTime() : x;
  }

  static long abc(long x) {
    if ((x & 255) == 0) {
      throw failure;
    }
    return x + 1;
  }

  static long a(long x) {
    long sum = 0;
    for (int i = 0; i < 999; i++) {
      sum += steps[i % 3].ab(x + i);
    }
    return sum;
  }

  public static void main(String[] arguments) throws Exception {
    if (arguments.length == 0) {
      repeat(false);
    }
    // By reflection, since Java 17 has no virtual threads.
    Runnable task = () -> repeat(true);
    ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
  }

  static void repeat(boolean yielding) {
    for (long round = 0; ; round++) {
      sink = a(round);
      if (yielding) {
        Thread.yield();
      }
      if (round == 100) {
        System.out.println("ready");
      }
    }
  }
}
