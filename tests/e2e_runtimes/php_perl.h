// What the tests of PHP and Perl share. Each has a program `parked`, which says which calls its
// interpreter sees, and a program `spins`, whose loop is in lines 7 to 9 of Catalog::find_root.
#pragma once

#include <gmock/gmock.h>

#include <set>
#include <string>

#include "e2e_runtimes/recorded.h"
#include "support/compiled.h"
#include "support/require.h"

namespace hotstack::test::php_perl {

// Outermost first, as "function (file:line);...".
inline std::string calls_of(const SeenStack& stack) {
  std::string calls;
  for (const Frame& frame : stack.frames) {
    if (!is_language(frame.kind)) continue;
    calls += (calls.empty() ? "" : ";") + frame.function + " (" + frame.file + ":" +
             std::to_string(frame.line) + ")";
  }
  return calls;
}

// The interpreter on PATH for "debian", or else that of an environment.
inline std::string interpreter(const std::string& name, const std::string& version) {
  return version == "debian" ? find_program(name) : runtime_program(name + "-" + version, name);
}

inline std::string version_name(const testing::TestParamInfo<std::string>& test) {
  std::string name = test.param;
  std::erase(name, '.');
  return name;
}

class Parked : public Child {
 public:
  explicit Parked(const Arguments& command) : Child(command), told(read_line()) { await(); }

  const std::string told;
};

// Samples `spins` until it has been seen in each of `lines`, 0 standing for none. No sample may
// have other calls, or a line outside the loop.
inline void expect_in_loop(const Child& process, const Arguments& options,
                           std::set<uint32_t> lines) {
  record_until(process, 20, options, [&](const Recorded& recorded) {
    for (const SeenStack& stack : recorded.stacks) {
      const std::string calls = calls_of(stack);
      if (calls.empty()) continue;
      EXPECT_THAT(calls,
                  testing::MatchesRegex(
                      "[{<]main[>}] [^;]*:1[45]\\);Catalog::find_root [^;]*spins[^;]*:[06-9]\\)"));
      for (const Frame& frame : stack.frames) {
        if (frame.function == "Catalog::find_root") lines.erase(frame.line);
      }
    }
    return lines.empty();
  });
}

inline void expect_unknown_version(const Child& process, const std::string& warning,
                                   const std::string& loop) {
  const Recorded dump({"dump", process.id()});
  EXPECT_THAT(dump.warnings(), testing::ElementsAre(testing::ContainsRegex(warning)));
  EXPECT_EQ(calls_of(dump.stack_with(loop)), "");
  EXPECT_THAT(run_hotstack({"doctor", process.id()}).out,
              testing::ContainsRegex("Language frames: .*" + warning));
}

inline Recorded dump_of_core(const Child& process) {
  const TempDir folder;
  shell(folder, "gcore -o core " + process.id());
  return Recorded({"dump", "--core", folder / ("core." + process.id())});
}

}  // namespace hotstack::test::php_perl
