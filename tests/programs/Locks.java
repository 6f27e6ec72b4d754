import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.BooleanSupplier;

/** Threads that wait for each other for good. Each argument adds a scene. */
public class Locks {
  interface Task {
    void run() throws Exception;
  }

  static class Bank {}

  static class Account {}

  static final AtomicInteger initializing = new AtomicInteger();
  static final List<Object> kept = new ArrayList<>();
  static volatile long sink;

  static class Egg {
    static {
      meet(initializing);
      new Hen();
    }
  }

  static class Hen {
    static {
      meet(initializing);
      new Egg();
    }
  }

  static native boolean lockNatively();

  // These two never block, so that a thread's first wait is the one that the scene is about.
  static void until(BooleanSupplier condition) {
    while (!condition.getAsBoolean()) {
      Thread.yield();
    }
  }

  static void meet(AtomicInteger arrived) {
    arrived.incrementAndGet();
    while (arrived.get() < 2) {
      Thread.yield();
    }
  }

  static void rest() {
    while (true) {
      LockSupport.park();
    }
  }

  static void run(Task task) {
    try {
      task.run();
    } catch (Exception failure) {
      failure.printStackTrace();
      System.exit(1);
    }
  }

  static Thread start(String name, Task task) {
    Thread thread = new Thread(() -> run(task), name);
    thread.setDaemon(true);
    thread.start();
    return thread;
  }

  static Thread await(Thread.State state, Thread thread) {
    until(() -> thread.getState() == state);
    return thread;
  }

  static Thread waiting(String name, Task task) {
    return await(Thread.State.WAITING, start(name, task));
  }

  static void enterBoth(Object first, Object second, AtomicInteger arrived) {
    synchronized (first) {
      meet(arrived);
      synchronized (second) {
        sink++;
      }
    }
  }

  static void lockBoth(Lock first, Lock second, AtomicInteger arrived) {
    first.lock();
    meet(arrived);
    second.lock();
  }

  static void monitors() {
    Object bank = new Bank();
    Object account = new Account();
    AtomicInteger arrived = new AtomicInteger();
    Thread debit = start("debit", () -> enterBoth(bank, account, arrived));
    Thread credit = start("credit", () -> enterBoth(account, bank, arrived));
    until(() -> arrived.get() == 2);
    await(Thread.State.BLOCKED, debit);
    await(Thread.State.BLOCKED, credit);
    await(Thread.State.BLOCKED, start("audit", () -> enterBoth(bank, account, arrived)));
  }

  static void locks() {
    Lock plain = new ReentrantLock();
    ReentrantReadWriteLock shared = new ReentrantReadWriteLock();
    AtomicInteger arrived = new AtomicInteger();
    Thread writer = start("writer", () -> lockBoth(shared.writeLock(), plain, arrived));
    Thread reader = start("reader", () -> lockBoth(plain, shared.readLock(), arrived));
    await(Thread.State.WAITING, writer);
    await(Thread.State.WAITING, reader);
    await(Thread.State.TIMED_WAITING, start("patient", () -> plain.tryLock(1, TimeUnit.DAYS)));
  }

  static void upgrade() {
    ReentrantReadWriteLock lock = new ReentrantReadWriteLock();
    waiting("upgrader", () -> lockBoth(lock.readLock(), lock.writeLock(), new AtomicInteger(1)));
    waiting("late reader", () -> lock.readLock().lock());
  }

  static void notified() {
    Object bank = new Bank();
    Object account = new Account();
    waiting(
        "notified",
        () -> {
          synchronized (bank) {
            synchronized (account) {
              account.wait();
            }
          }
        });
    Task notify =
        () -> {
          synchronized (account) {
            account.notify();
            synchronized (bank) {
              sink++;
            }
          }
        };
    await(Thread.State.BLOCKED, start("notifier", notify));
  }

  static void signalled() {
    Lock outer = new ReentrantLock();
    Lock inner = new ReentrantLock();
    Condition changed = inner.newCondition();
    waiting(
        "signalled",
        () -> {
          outer.lock();
          inner.lock();
          changed.await();
        });
    waiting(
        "signaller",
        () -> {
          inner.lock();
          changed.signal();
          outer.lock();
        });
  }

  static void initializers() {
    start("egg", Egg::new);
    start("hen", Hen::new);
    until(() -> initializing.get() == 2);
  }

  static void waitOn(Object object) throws InterruptedException {
    synchronized (object) {
      while (true) {
        object.wait();
      }
    }
  }

  static void idle() {
    Thread latched = waiting("latch", new CountDownLatch(1)::await);
    waiting("joiner", latched::join);
    waiting("stayer", () -> Thread.currentThread().join());
    waiting("no joiner", () -> waitOn(latched));
    waiting("class", () -> waitOn(Bank.class));
    waiting("future", new CompletableFuture<Object>()::get);
    waiting("unbegun", new FutureTask<>(Object::new)::get);
    FutureTask<Object> begun = new FutureTask<>(new CompletableFuture<Object>()::get);
    waiting("runner", begun::run);
    waiting("asker", begun::get);
    for (int tasks = 1; tasks <= 2; tasks++) {
      CompletableFuture<Thread> worker = new CompletableFuture<>();
      String name = "one of " + tasks;
      ExecutorService pool = Executors.newFixedThreadPool(1, task -> new Thread(task, name));
      for (int i = 0; i < tasks; i++) {
        pool.execute(
            () -> {
              worker.complete(Thread.currentThread());
              new CompletableFuture<Object>().join();
            });
      }
      await(Thread.State.WAITING, worker.join());
    }
    Lock lock = new ReentrantLock();
    waiting(
        "condition",
        () -> {
          lock.lock();
          lock.newCondition().await();
        });
    // It has the Condition's lock, which the other does not want yet.
    waiting(
        "keeper",
        () -> {
          lock.lock();
          rest();
        });
  }

  static void abandoned() throws InterruptedException {
    Lock lock = new ReentrantLock();
    start("gone", lock::lock).join();
    waiting("abandoned", lock::lock);
  }

  // By reflection, since Java 8 has no virtual threads.
  static Thread startVirtual(String name, Task task) throws Exception {
    Runnable body =
        () -> {
          Thread.currentThread().setName(name);
          run(task);
        };
    return (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, body);
  }

  static void descend(int depth) throws InterruptedException {
    if (depth > 0) {
      descend(depth - 1);
    } else {
      new CountDownLatch(1).await();
    }
  }

  static void virtual() throws Exception {
    Lock first = new ReentrantLock();
    Lock second = new ReentrantLock();
    AtomicInteger arrived = new AtomicInteger();
    Thread left = startVirtual("left", () -> lockBoth(first, second, arrived));
    Thread right = startVirtual("right", () -> lockBoth(second, first, arrived));
    await(Thread.State.WAITING, left);
    await(Thread.State.WAITING, right);
    await(Thread.State.TIMED_WAITING, startVirtual("sleeper", () -> Thread.sleep(1L << 30)));
    ExecutorService executor =
        (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    kept.add(executor); // or else it is garbage, and its threads with it
    CompletableFuture<Thread> deep = new CompletableFuture<>();
    Task descent =
        () -> {
          Thread.currentThread().setName("deep");
          deep.complete(Thread.currentThread());
          descend(20);
        };
    executor.execute(() -> run(descent));
    await(Thread.State.WAITING, deep.get());
  }

  // From version 24, a virtual thread leaves its carrier to wait for a monitor.
  static void virtualMonitors() throws Exception {
    Object bank = new Bank();
    Object account = new Account();
    AtomicInteger arrived = new AtomicInteger();
    Thread debit = startVirtual("debit", () -> enterBoth(bank, account, arrived));
    Thread credit = startVirtual("credit", () -> enterBoth(account, bank, arrived));
    await(Thread.State.BLOCKED, debit);
    await(Thread.State.BLOCKED, credit);
    await(Thread.State.BLOCKED, start("audit", () -> enterBoth(bank, account, arrived)));
  }

  static void mixed() throws Exception {
    Lock first = new ReentrantLock();
    Lock second = new ReentrantLock();
    AtomicInteger arrived = new AtomicInteger();
    Thread guest = startVirtual("guest", () -> lockBoth(first, second, arrived));
    waiting("host", () -> lockBoth(second, first, arrived));
    await(Thread.State.WAITING, guest);
  }

  // Leaves each page so empty that a collection moves what is on it.
  static void litter() {
    for (int i = 0; i < 200_000; i++) {
      sink += new byte[100].length;
    }
  }

  static void jni() {
    System.load(System.getProperty("library"));
    Object bank = new Bank();
    AtomicInteger arrived = new AtomicInteger();
    Task mutexFirst =
        () -> {
          lockNatively();
          meet(arrived);
          synchronized (bank) {
            sink++;
          }
        };
    Task monitorFirst =
        () -> {
          synchronized (bank) {
            meet(arrived);
            lockNatively();
          }
        };
    Thread thread = start("mutex first", mutexFirst);
    start("monitor first", monitorFirst);
    until(() -> arrived.get() == 2);
    await(Thread.State.BLOCKED, thread);
  }

  public static void main(String[] scenes) throws Exception {
    for (String scene : scenes) {
      if (scene.equals("heap")) {
        for (int i = 0; i < 2000; i++) {
          kept.add(new byte[10_000]);
        }
      } else if (scene.equals("collect")) {
        System.gc();
      } else {
        Locks.class.getDeclaredMethod(scene).invoke(null);
      }
    }
    System.out.println("ready");
    System.in.read();
  }
}
