// Running the binary, and reading what it prints.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <map>
#include <ostream>
#include <string>
#include <string_view>

#include "support/child.h"

namespace hotstack::test {

// scripts/sanitize names another build of it.
inline const std::string kHotstack = [] {
  const char* other = std::getenv("HOTSTACK_BINARY");
  return other != nullptr ? other : HOTSTACK_BUILD_DIR "/hotstack";
}();

// The path of a program that hotstack_target built.
inline std::string target_path(const std::string& name) {
  return HOTSTACK_BUILD_DIR "/targets/" + name;
}

// A program of tests/targets, once it has said "ready" and settled.
class RunningTarget : public Child {
 public:
  explicit RunningTarget(const std::string& name, const Arguments& arguments = {});

  // What followed "ready" on its line.
  const std::string& greeting() const { return greeting_; }
  // Waits until the thread is in one of `states`, as /proc spells them. 0 is the main thread.
  void await_state(std::string_view states, pid_t tid = 0) const;

 private:
  std::string greeting_;
};

Arguments operator+(Arguments first, const Arguments& second);

Outcome run_hotstack(const Arguments& arguments);

// Folded stacks.
struct Folded {
  explicit Folded(std::string_view text);

  uint64_t total() const;
  // The samples whose stack has these frames in a row: "caller;callee".
  uint64_t count(std::string_view frames) const;
  double share(std::string_view frames) const;
  // The samples by their innermost frame.
  std::map<std::string, uint64_t> leaves() const;

  std::map<std::string, uint64_t> stacks;
};
std::ostream& operator<<(std::ostream& out, const Folded& folded);

// Runs hotstack with `-f folded`. Throws unless its status is 0.
Folded folded_profile(const Arguments& arguments);

}  // namespace hotstack::test
