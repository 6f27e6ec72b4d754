#pragma once

#include <gtest/gtest.h>

#include <string>

#include "os/parse.h"
#include "scene.h"
#include "support/require.h"
#include "support/temp_dir.h"

namespace hotstack::test {

// A command as pid 1 of pid and network namespaces of its own, where hotstack sees nothing else.
// As in production, no debug symbols are installed there.
class Apart {
 public:
  explicit Apart(const Arguments& command)
      : child_(Arguments{"unshare", "--pid", "--net", "--fork", "--mount-proc", "sh", "-c", kSetUp,
                         folder_.path()} +
               command) {
    child_.await();
    pid_ =
        trim(read_file("/proc/" + child_.id() + "/task/" + child_.id() + "/children").value_or(""));
  }

  // Its pid outside.
  const std::string& id() const { return pid_; }
  const TempDir& folder() const { return folder_; }

  Outcome hotstack(const Arguments& arguments) const {
    return run(Arguments{"nsenter", "-t", pid_, "--pid", "--mount", "--net", kHotstack} +
               arguments);
  }
  std::string verdict(const Arguments& options = {"-d", is_emulated() ? "6" : "2"}) const {
    const Outcome outcome = hotstack(options + Arguments{"1"});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return verdict_in(outcome.out);
  }

 private:
  static constexpr const char* kSetUp = R"(mount -t tmpfs none /usr/lib/debug &&
    ip link set lo up && cd "$0" && exec "$@" </dev/null)";

  TempDir folder_;
  Child child_;
  std::string pid_;
};

}  // namespace hotstack::test
