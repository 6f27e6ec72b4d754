import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Threads that wait for good, each under another kind of frame. Run it with -Xbatch. */
public class Parked {
  static final int WARM = 20_000;
  static final Object held = new Object();
  static final List<Thread> threads = new ArrayList<>();

  interface Task {
    void run() throws Throwable;
  }

  static class Shape {
    void visit(boolean stay) {
      leaf(stay);
    }
  }

  // Loading it makes the JVM give up code that took Shape to have no subclasses.
  static class Square extends Shape {
    @Override
    void visit(boolean stay) {}
  }

  static class Slow {
    static {
      rest();
    }
  }

  static void rest() {
    while (true) {
      LockSupport.park();
    }
  }

  // Not to be inlined or compiled, so that its callers stay compiled when it takes the new branch.
  static void gate(boolean stay) {
    if (stay) {
      rest();
    }
  }

  static void leaf(boolean stay) {
    gate(stay); // in leaf
  }

  static void middle(boolean stay) {
    leaf(stay); // in middle
  }

  static void outer(boolean stay) {
    middle(stay); // in outer
  }

  static void doomed(Shape shape, boolean stay) {
    shape.visit(stay);
  }

  // Not to be compiled either.
  static void drive(Shape shape) {
    for (int i = 0; i <= WARM; i++) {
      if (shape == null) {
        outer(i == WARM);
      } else {
        doomed(shape, i == WARM);
      }
    }
  }

  static void loop() {
    for (int i = 0; ; i++) {
      gate(i / (10 * WARM) > 0);
    }
  }

  static void descend(int depth) throws InterruptedException {
    if (depth == 0) {
      new CountDownLatch(1).await();
    }
    descend(depth - 1);
  }

  static void enter() {
    synchronized (held) {
      held.notify();
    }
  }

  static synchronized void await() throws InterruptedException {
    Parked.class.wait();
  }

  static void start(String name, Task task) {
    Thread thread =
        new Thread(
            () -> {
              try {
                task.run();
              } catch (Throwable failure) {
                failure.printStackTrace();
                System.exit(1);
              }
            },
            "parked " + name);
    thread.setDaemon(true);
    thread.start();
    threads.add(thread);
  }

  public static void main(String[] arguments) throws Exception {
    synchronized (held) {
      start("in a method that was inlined", () -> drive(null));
      start("in a method that was deoptimized", () -> drive(new Shape()));
      start("in a loop that was replaced on the stack", Parked::loop);
      start("in a deep recursion", () -> descend(300));
      start("at a monitor", Parked::enter);
      start("in Object.wait", Parked::await);
      start("in Thread.sleep, caf\u00e9", () -> Thread.sleep(Long.MAX_VALUE));
      start("in an initializer, \u65e5\u672c \ud83d\ude34", Slow::new);
      start("by reflection", () -> Parked.class.getDeclaredMethod("rest").invoke(null));
      MethodType type = MethodType.methodType(void.class);
      start("by a handle", () -> MethodHandles.lookup().findStatic(Parked.class, "rest", type).invoke());
      for (Thread thread : threads) {
        while (thread.getState() == Thread.State.RUNNABLE) {
          Thread.sleep(5);
        }
      }
      Class.forName("Parked$Square");
      System.gc();
      System.out.println("ready");
      System.in.read();
    }
  }
}
