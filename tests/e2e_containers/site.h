#pragma once

#include <gmock/gmock.h>

#include <map>
#include <string>
#include <vector>

#include "support/hotstack.h"
#include "support/require.h"
#include "support/temp_dir.h"

namespace hotstack::test {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::UnorderedElementsAre;

inline constexpr const char* kStaticBinary = HOTSTACK_BUILD_DIR "/packaging/hotstack";
// The stack of the job's main thread, as folded output has it.
inline constexpr const char* kJobStack = "main;job_loop;work;job_spin";

enum class User { root, ordinary };
enum class Libc { glibc, musl };

// `command`, run by that user. For the ordinary one the caller must be root.
Arguments as_user(User user, const Arguments& command);

// One test's own small world: a folder that every user can enter, with hotstack in it, and an
// environment in which no engine or storage but the test's own can be reached.
class Site {
 public:
  Site();

  const TempDir& folder() const { return folder_; }
  std::string operator/(const std::string& name) const { return folder_ / name; }
  // A name that no other test has.
  std::string unique(const std::string& word) const;
  std::string shell(const std::string& commands) const;

  void set(const std::string& variable, const std::string& value) {
    environment_[variable] = value;
  }
  // `command` in the site's environment, whose PATH is the site's folder `bin`.
  Arguments isolated(const Arguments& command) const;
  Arguments hotstack_command(const Arguments& arguments) const;
  Outcome hotstack(const Arguments& arguments, User user = User::root) const;
  // The folded stacks of a short profile, which must succeed.
  std::string stacks(const Arguments& selection, User user = User::root) const;
  // The pids that `hotstack doctor` looks at.
  std::vector<pid_t> selected(const Arguments& selection) const;

  // Builds the job as `folder`/job and `folder`/libjob.so, and returns the program's path. Its
  // functions are named PREFIX_loop and PREFIX_spin.
  std::string build_job(const std::string& folder, const std::string& prefix = "job",
                        const std::string& compiler = "gcc") const;
  // Makes the folder `image` a root filesystem with nothing but the job and its C library. The job
  // is at job_path(), a path that the host can have too.
  void build_image(Libc libc = Libc::glibc) const;
  std::string job_path() const { return folder_ / "app/job"; }

 private:
  TempDir folder_;
  std::map<std::string, std::string> environment_;
};

std::vector<pid_t> pids_in_checkup(const std::string& text);
// The id of the job's second thread.
pid_t reader_thread(pid_t job);

}  // namespace hotstack::test
