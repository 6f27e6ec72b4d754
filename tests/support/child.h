#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/clock.h"
#include "os/fd.h"
#include "support/processes.h"

namespace hotstack::test {

using Arguments = std::vector<std::string>;

// Generous, so that a loaded machine passes: only a hang reaches it.
inline constexpr Nanos kDeadline = std::chrono::seconds(60);

// Waits for `condition`, and returns whether it came true in time.
bool eventually(const std::function<bool()>& condition, Nanos deadline = kDeadline);

struct Outcome {
  int status = 0;  // as a shell gives it: 128 + the signal for a death by signal
  std::string out;
  std::string err;
};

// A program that a test started, in a process group of its own, which is killed with this object.
class Child {
 public:
  // `prepare` runs in the new process before exec.
  explicit Child(const Arguments& arguments, const std::function<void()>& prepare = {});
  Child(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }
  std::string id() const { return std::to_string(pid_); }
  void signal(int number) const;
  void send(std::string_view input) const;
  void close_input() { input_.reset(); }

  // The next line of its standard output. Throws if none comes.
  std::string read_line();
  // Reads up to the line that begins with `word`, and returns the rest of that line.
  std::string await(std::string_view word);
  // The same for "ready", and then waits until its threads have settled.
  std::string await();
  // Reads its output to the end, and waits for its exit. Throws if that does not come.
  Outcome finish(Nanos deadline = kDeadline);

 private:
  bool read_some(Instant deadline);

  std::string name_;
  pid_t pid_ = 0;
  bool reaped_ = false;
  Fd input_;
  Fd out_;
  Fd err_;
  Outcome outcome_;
};

// Runs a program to its end, with `input` on its standard input.
Outcome run(const Arguments& arguments, std::string_view input = "");

}  // namespace hotstack::test
