#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <string>

#include "support/compiled.h"
#include "support/hotstack.h"
#include "support/require.h"

namespace hotstack::test {

using ::testing::HasSubstr;
using ::testing::Not;

// Builds a program of tests/programs, runs it and profiles it.
class BuiltTarget : public testing::Test {
 protected:
  void build(const std::string& commands) const { shell(folder_, commands); }
  // `command` runs in the folder of the build.
  void start(const std::string& command = "./app") {
    target_ = std::make_unique<Child>(
        Arguments{"env", "-C", folder_.path(), "sh", "-c", "exec " + command});
    target_->await();
  }

  Outcome record(const Arguments& options = {}, const Arguments& wrapper = {}) const {
    Outcome outcome =
        run(wrapper + Arguments{kHotstack, "-n", "5", "-f", "folded", target_->id()} + options);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome;
  }
  // The first profile with those frames in a row. A JIT compiler may take its time, and a starved
  // thread may stand elsewhere for a whole profile.
  Outcome record_until(const std::string& frames, const Arguments& options = {}) const {
    return first_record(frames, options,
                        [&](const std::string& out) { return Folded(out).count(frames) > 0; });
  }
  // The same for any text.
  Outcome record_showing(const std::string& text, const Arguments& options) const {
    return first_record(text, options,
                        [&](const std::string& out) { return out.find(text) != out.npos; });
  }

  TempDir folder_;
  std::unique_ptr<Child> target_;

 private:
  Outcome first_record(const std::string& wanted, const Arguments& options,
                       const std::function<bool(const std::string&)>& has_it) const {
    Outcome outcome;
    EXPECT_TRUE(eventually([&] { return has_it((outcome = record(options)).out); }))
        << wanted << " is not in\n"
        << outcome.out << outcome.err;
    return outcome;
  }
};

}  // namespace hotstack::test
