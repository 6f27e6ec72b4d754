// What a process runs on and with: the things that `explain` compares.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "profile/frame.h"

namespace hotstack {

// Soft limits, in the units of setrlimit.
struct Rlimits {
  static constexpr int64_t kUnlimited = -1;

  int64_t open_files = 0;
  int64_t processes = 0;
  int64_t stack = 0;
  int64_t data = 0;
  int64_t address_space = 0;
  int64_t locked_memory = 0;
  int64_t file_size = 0;
  int64_t cpu_time = 0;

  bool operator==(const Rlimits&) const = default;
};

// As of the latest reading. An empty string or a count of 0 stands for what could not be read.
struct Setup {
  std::string kernel;
  std::string system;  // the distribution at the process's root: the host's, or its container's
  std::string cpu;     // the model
  uint32_t cpus = 0;
  uint32_t allowed_cpus = 0;
  uint64_t memory = 0;  // of the host
  uint64_t available_memory = 0;
  uint64_t temp_size = 0;  // of the filesystem that holds the process's $TMPDIR or /tmp
  uint64_t temp_free = 0;
  uint32_t user = 0;
  uint64_t start_ticks = 0;  // with the host and the pid, it tells a process from a later one
  Rlimits rlimits;
  std::vector<ModuleId> modules;  // the program and its libraries

  bool operator==(const Setup&) const = default;
  // If not, no member means anything.
  bool known() const { return !kernel.empty(); }
};

}  // namespace hotstack
