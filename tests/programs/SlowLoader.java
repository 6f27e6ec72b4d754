// As the system class loader, it is made while the JVM is still starting, and takes a second.
public class SlowLoader extends ClassLoader {
  public SlowLoader(ClassLoader parent) throws InterruptedException {
    super(parent);
    Thread.sleep(1000);
  }
}
