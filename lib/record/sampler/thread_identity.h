#pragma once

#include <optional>
#include <string>

#include "record/sampler/context.h"

namespace hotstack {

// Keeps the front up to date on who one thread is.
class ThreadIdentity {
 public:
  ThreadIdentity(const ProcessContext& process, const ThreadFiles& files)
      : process_(process), files_(files) {}

  // The first call announces the thread.
  void set_name(const std::string& name);
  // It is shown instead, until the kernel's name changes.
  void set_runtime_name(const std::string& name);

  bool announced() const { return index_.has_value(); }
  // In messages, once it is announced.
  uint32_t index() const { return *index_; }
  const std::string& name() const { return name_; }
  pid_t inner_tid() const { return inner_tid_; }

 private:
  void send() const;

  const ProcessContext& process_;
  const ThreadFiles& files_;
  std::optional<uint32_t> index_;
  std::string name_;
  std::string runtime_name_;
  pid_t inner_tid_ = 0;
};

}  // namespace hotstack
