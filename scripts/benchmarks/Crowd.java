import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** 1,000 threads that wait 20 calls deep, a quarter of them for a monitor. */
public class Crowd {
  static final Object MONITOR = new Object();
  static final CountDownLatch STARTED = new CountDownLatch(1000);

  static void descend(int depth, boolean enters) {
    if (depth > 0) {
      descend(depth - 1, enters);
      return;
    }
    STARTED.countDown();
    if (enters) {
      synchronized (MONITOR) {
        return;
      }
    }
    while (true) LockSupport.park();
  }

  public static void main(String[] arguments) throws Exception {
    synchronized (MONITOR) {
      for (int i = 0; i < 1000; ++i) {
        boolean enters = i % 4 == 0;
        new Thread(() -> descend(20, enters)).start();
      }
      STARTED.await();
      System.out.println("ready");
      System.in.read();
    }
  }
}
