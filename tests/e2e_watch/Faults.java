// A JVM finds a null reference by taking SIGSEGV. At the end of its input, this really crashes.
public class Faults {
  static int hash(Object object) {
    try {
      return object.hashCode();
    } catch (NullPointerException expected) {
      return 0;
    }
  }

  public static void main(String[] arguments) throws Exception {
    for (int i = 0; i < 100000; i++) hash(i % 1000 == 0 ? null : "x");
    System.out.println("survived");
    System.in.read();
    var field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
    field.setAccessible(true);
    ((sun.misc.Unsafe) field.get(null)).putLong(16, 1);
  }
}
