// name_addresses FILE [DEBUG_DIR...] < ADDRESSES
// hotstack's naming without its sampling, to compare with other symbolizers. Each hexadecimal
// address gets a line `function TAB file TAB line` for each frame, and then an empty line.

#include <fmt/format.h>
#include <unistd.h>

#include "os/parse.h"
#include "runtimes/language.h"
#include "symbolize/module_namer.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace hotstack;
  auto file = Fd::open(argc > 1 ? argv[1] : "");
  if (!file) {
    fmt::print(stderr, "cannot open the file to name addresses in: {}\n", file.error().text());
    return 1;
  }
  ModuleNamer namer({.path = argv[1],
                     .file = std::make_shared<const Fd>(std::move(*file)),
                     .find_table = find_language_table},
                    {.directories = {argv + 2, argv + argc}});
  const std::string input = read_all(STDIN_FILENO).value_or("");
  for (std::string_view rest = input;
       const auto address = parse_integer<uint64_t>(take_word(rest), 16);) {
    for (const Frame& frame : namer.name(*address)) {
      fmt::print("{}\t{}\t{}\n", frame.function, frame.file, frame.line);
    }
    fmt::print("\n");
  }
  for (const std::string& warning : namer.take_warnings()) fmt::print(stderr, "{}\n", warning);
}
