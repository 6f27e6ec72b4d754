// What the tests of every runtime share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "profile/profile.h"
#include "support/hotstack.h"
#include "support/temp_dir.h"

namespace hotstack::test {

// How the warning of files without symbols begins.
inline const std::string kNoSymbols = "no symbols for ";

// Successive samples of one thread that found the same thing.
struct SeenStack {
  std::string thread;  // its name
  pid_t tid = 0;
  uint64_t samples = 0;
  StackEnd end = StackEnd::root;
  std::vector<Frame> frames;  // outermost first, without the kernel's
  Note note;

  // The functions, as "outer;inner".
  std::string path() const;
  // The frames of one kind, each as "function:line".
  std::vector<std::string> lines(FrameKind kind) const;
};

// One run of hotstack, read back from the profile that it saved. Throws unless its status is 0.
struct Recorded {
  explicit Recorded(const Arguments& arguments);

  uint64_t samples() const;
  // Those that reach their thread's root.
  uint64_t complete_samples() const;
  // The commonest stack that has this function. Throws if there is none.
  const SeenStack& stack_with(const std::string& function) const;
  // All but that of files without symbols: a runtime has stripped libraries, and any sample may
  // fall into one.
  std::vector<std::string> warnings() const;

  Profile profile;
  std::vector<SeenStack> stacks;
};
std::ostream& operator<<(std::ostream& out, const Recorded& recorded);

// The stacks and warnings of as many profiles as sample_on_cpu asks for.
Recorded recorded_on_cpu(const Child& process, int ticks, const Arguments& options);

// Hands ever longer profiles to `is_enough`, the first of that many ticks, until it agrees or the
// test has failed. Reading a runtime's symbols costs each of them more than its samples do.
void record_until(const Child& process, int ticks, const Arguments& options,
                  const std::function<bool(const Recorded&)>& is_enough);

// A program in pid and mount namespaces of its own, at a path that the host lacks. It needs root.
class Contained {
 public:
  // `program` is PREFIX/bin/NAME, and all of PREFIX moves with it.
  Contained(const std::string& program, const Arguments& arguments);

  // For its input and output.
  Child& child() { return child_; }
  // The program's pid on the host.
  std::string id() const;

 private:
  TempDir folder_;
  Child child_;
};

}  // namespace hotstack::test
