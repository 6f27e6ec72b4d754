// Keeps the file of its argument open while it starts a program, whose process must close it.
public class Launch {
  static java.io.InputStream log;

  static void runScript() throws Exception {
    new ProcessBuilder("true").start().waitFor();
  }

  public static void main(String[] arguments) throws Exception {
    log = new java.io.FileInputStream(arguments[0]);
    System.out.println("ready");
    runScript();
  }
}
