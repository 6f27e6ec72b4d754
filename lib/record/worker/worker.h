#pragma once

#include <sys/types.h>

#include <vector>

#include "os/fd.h"
#include "record/guest/share.h"
#include "record/options.h"
#include "record/sampler/sampler.h"
#include "target/target.h"

namespace hotstack {

struct Front {
  pid_t pid = 0;
  bool controls_job = false;  // it has a JobControl for the command that is to be started
};

// The whole life of the capture worker, a child of `front` that has just been forked. It samples,
// and sends messages on `socket`. It ends sampling when the front shuts down its side, and exits
// as soon as it holds no thread when the front is gone.
[[noreturn]] void run_worker(Front front, Fd socket, std::vector<Target> targets,
                             const RecordOptions& options, const Share& share,
                             const Outset& outset);

}  // namespace hotstack
