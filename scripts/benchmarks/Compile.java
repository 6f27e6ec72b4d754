import java.io.PrintWriter;
import java.io.Writer;
import java.util.spi.ToolProvider;

/** Runs javac with the given arguments, over and over. */
public class Compile {
  public static void main(String[] arguments) {
    ToolProvider javac = ToolProvider.findFirst("javac").orElseThrow();
    PrintWriter nowhere = new PrintWriter(Writer.nullWriter());
    for (int round = 0; javac.run(nowhere, nowhere, arguments) == 0; round++) {
      if (round == 0) {
        System.out.println("ready");
      }
    }
  }
}
