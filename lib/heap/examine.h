#pragma once

#include <functional>
#include <string>

#include "heap/report.h"
#include "heap/subject/subject.h"

namespace hotstack::heap {

struct Request {
  enum class Scope : uint8_t {
    census,
    damage,  // after a crash; only if that is in the file that has malloc
    all,
  };

  Scope scope = Scope::all;
  pid_t crashed_thread = 0;  // unless a core tells its own
  bool crashed_in_malloc = false;
  uint64_t most_memory = UINT64_MAX;
  std::string out_of_memory;  // the error, if that is too little
};

struct Observer {
  // Called often. It may throw, to end the examination.
  std::function<void(const std::string&)> progress;
  // What is known before the checks are done.
  std::function<void(const Report&)> interim;
};

// Throws Error if there is no heap of glibc's, or the process ends.
Report examine(Subject& subject, const Request& request, const Observer& observer);

}  // namespace hotstack::heap
