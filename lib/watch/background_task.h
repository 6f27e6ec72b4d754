#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "os/clock.h"
#include "os/fd.h"
#include "profile/process_facts.h"

namespace hotstack {

// Work that may block or run long, done by a child process so that the watch goes on meanwhile.
// The child has a process group of its own, and reads nothing of the job's input.
class BackgroundTask {
 public:
  // What `work` returns becomes the output. Our signals stay blocked in it.
  static BackgroundTask of(const std::function<std::string()>& work);
  // What becomes of its standard output and error. They are shown on our standard error.
  enum class Output { collected, shown };
  static BackgroundTask run(const std::vector<std::string>& arguments,
                            const std::vector<Variable>& variables, Output where,
                            const std::string& folder = ".");

  pid_t pid() const { return pid_; }
  // To poll; -1 when there is no more to read.
  int fd() const { return pipe_.get(); }
  Nanos age() const { return Clock::now() - started_; }
  // Takes in its output, and returns whether it has ended.
  bool ended();
  // As a shell gives it. 0 if somebody else has reaped it.
  int status() const { return status_.value_or(0); }
  // Its start, if there was much.
  const std::string& output() const { return output_; }
  // Signals its group, unless it has ended.
  void signal(int number) const;

 private:
  explicit BackgroundTask(const std::function<void(int output)>& child);
  void read_output();

  pid_t pid_ = 0;
  Instant started_ = Clock::now();
  Fd pipe_;
  std::string output_;
  std::optional<int> status_;
};

}  // namespace hotstack
