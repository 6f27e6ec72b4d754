#include "support/compiled.h"

#include <algorithm>
#include <stdexcept>

#include "os/fd.h"
#include "support/child.h"

namespace hotstack::test {

std::string program_source(const std::string& name) {
  return HOTSTACK_SOURCE_DIR "/tests/programs/" + name;
}

std::string shell(const TempDir& folder, const std::string& commands) {
  const std::string programs = "PROGRAMS=" HOTSTACK_SOURCE_DIR "/tests/programs";
  const std::string cache = "GOCACHE=" HOTSTACK_BUILD_DIR "/go-cache";
  const Outcome outcome = Child({"env", "-C", folder.path(), programs, cache,
                                 "GOFLAGS=-buildvcs=false", "sh", "-ec", commands})
                              .finish(std::chrono::seconds(150));
  if (outcome.status != 0) throw std::runtime_error(commands + "\nfailed: " + outcome.err);
  return outcome.out;
}

unsigned marked_line(const std::string& source, const std::string& function) {
  const std::string text = read_file(program_source(source)).value_or("");
  const size_t mark = text.find(" in " + function + "\n");
  if (mark == std::string::npos) throw std::runtime_error(source + " has no mark for " + function);
  return 1 + std::count(text.begin(), text.begin() + mark, '\n');
}

}  // namespace hotstack::test
