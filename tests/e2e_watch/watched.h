// A run of `hotstack watch`, and the incidents that it leaves.
#pragma once

#include <gmock/gmock.h>

#include <csignal>
#include <string>
#include <vector>

#include "profile/profile.h"
#include "support/hotstack.h"
#include "support/require.h"
#include "support/temp_dir.h"

namespace hotstack::test {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

inline const std::string kMishap = target_path("mishap");

// The paths in a folder, in order. Hidden ones are left out unless they are asked for.
enum class Hidden { left_out, included };
std::vector<std::string> entries_of(const std::string& folder, Hidden hidden = Hidden::left_out);
std::string report_of(const std::string& incident);
Profile profile_of(const std::string& incident);
// The tracer of a process's main thread, or 0.
pid_t tracer_of(pid_t pid);

// `hotstack watch --dir FOLDER/incidents ARGUMENTS`, started through `wrapper`. Its standard error
// goes to a file, so that it can be read while the watch goes on.
class Watched {
 public:
  explicit Watched(const Arguments& arguments, const Arguments& wrapper = {});

  Child* operator->() { return &child_; }
  // Waits until `mishap` is ready, and returns its pid.
  pid_t await_job();
  // Waits until it has one.
  pid_t worker() const;
  std::string said() const { return folder.read("said"); }
  void await_saying(const std::string& words) const;
  std::vector<std::string> incidents() const { return entries_of(folder / "incidents"); }
  // Waits until there are that many, and returns the one whose name sorts last.
  std::string await_incidents(size_t count = 1) const;
  // Ends the job's input, and returns the exit status.
  int finish();

  const TempDir folder;

 private:
  Child child_;
};

}  // namespace hotstack::test
