public class Spin {
  static volatile long sink;

  static void leaf(int step) {
    for (int i = 0; i < step; i++) sink += i;
  }

  static void middle(int step) {
    leaf(step);
    sink = 1;
  }

  static void outer(int step) {
    middle(step);
    sink = 2;
  }

  public static void main(String[] arguments) {
    for (int i = 0; i < 100000; i++) outer(10);
    System.out.println("ready");
    while (true) outer(1000000);
  }
}
