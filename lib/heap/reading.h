#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "heap/examine.h"
#include "os/fd.h"
#include "target/target.h"

namespace hotstack::heap {

// The examination of a live process, by a child of ours that is left behind if a read blocks for
// good. No call waits. Make it before the process has a second thread.
class Reading {
 public:
  Reading(const Target& target, const Request& request);
  // Of a process that we have opened ourselves.
  Reading(const std::unique_ptr<Subject>& subject, const Request& request);
  Reading(const Reading&) = delete;
  ~Reading();

  // Call `pump` when this can be read, and a few times a second in any case.
  int fd() const { return pipe_.get(); }
  // Returns whether it is over.
  bool pump();

  const std::string& progress() const { return progress_; }
  // The latest. If there is a failure too, it is of the time before that.
  const std::optional<Report>& report() const { return report_; }
  const std::string& failure() const { return failure_; }

 private:
  void start(const std::function<void(const Observer&)>& work, std::set<int> kept);
  void take_messages();
  void check_for_stall();
  void end(const std::string& failure);

  pid_t child_ = 0;
  Fd pipe_;
  std::string received_;
  std::string progress_;
  std::optional<Report> report_;
  std::string failure_;
  Instant last_sign_ = Clock::now();
  Nanos cpu_time_{};
};

}  // namespace hotstack::heap
