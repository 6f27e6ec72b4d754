import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;

/** `Stalled SCENE`: waits that no lock explains. */
public class Stalled {
  static final Semaphore connections = new Semaphore(1);

  static void audit() {
    connections.acquireUninterruptibly();
    System.out.println("ready");
    connections.acquireUninterruptibly();
  }

  static void convert() throws Exception {
    Process child = new ProcessBuilder("yes").start();
    System.out.println("ready");
    child.waitFor();
  }

  public static void main(String[] arguments) throws Exception {
    if (arguments[0].equals("child")) convert();
    ExecutorService pool = Executors.newFixedThreadPool(1);
    pool.submit(Stalled::audit);
  }
}
