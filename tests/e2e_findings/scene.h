#pragma once

#include <string>
#include <vector>

#include "support/hotstack.h"

namespace hotstack::test {

inline const std::string kTroubled = HOTSTACK_BUILD_DIR "/tests/e2e_findings/troubled";

// A scene of troubled.c, under way.
class Scene : public Child {
 public:
  explicit Scene(const std::string& name, const std::string& argument = "",
                 const std::function<void()>& prepare = {})
      : Child({kTroubled, name, argument}, prepare), detail(await_detail(*this)) {}

  // What followed "ready": the pid of a child, or a port.
  const std::string detail;

  static std::string await_detail(Child& child);
};

// Waits until at least `count` threads of `pid` sleep in system call `number`.
bool await_sleepers(const std::string& pid, long number, size_t count);

// What hotstack prints; the test fails if it does.
std::string report_of(const Arguments& arguments);
// Its findings, a line each, of a profile of 1.2 s.
std::string findings_of(const Arguments& targets);
// The same of a profile that is long enough for a busy process to have had 0.3 s of CPU time.
std::string findings_of_busy(const Child& process);
std::string findings_in(const std::string& report);
std::string verdict_in(const std::string& report);

}  // namespace hotstack::test
