// Whether work gets anywhere: input is consumed, output is produced, or new code is reached.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "analyze/findings/suspect.h"

namespace hotstack {

// What a thread used over some of its runs.
struct Effort {
  Nanos span{};
  Nanos cpu{};
  Nanos system{};
  uint64_t samples = 0;
  uint64_t running = 0;
  uint64_t io_calls = 0;
  uint64_t bytes_read = 0;
  uint64_t bytes_written = 0;

  explicit Effort(std::span<const Run> runs);

  double cpu_percent() const;
  double kernel_percent() const;
};

struct Headway {
  std::string words;  // `reads dump.sql at 41.0 MiB a second and is 63% through`
  bool takes_input = false;
};

// Of the thread over `runs`, which are some of its own and not none.
std::optional<Headway> progress_of(const Suspect& suspect, const Thread& thread,
                                   std::span<const Run> runs);
// Of any thread that uses a CPU, or of the process as a whole.
std::optional<Headway> progress_of(const Suspect& suspect);

// The tallies of a thread that reach into the later half of its process's time.
std::vector<const CallTally*> recent_calls(const Suspect& suspect, const Thread& thread);

// Whether the call has been made again and again, for long and up to the end.
bool recurs_to_the_end(const Suspect& suspect, const CallTally& tally);

// Whether the file is always ready, so that reading or writing it uses nothing up.
bool is_bottomless(std::string_view object);

// The library in which a stack waits by polling, for a message, a barrier or a device: `MPI_Recv`.
// Empty if it does not.
std::string polled_wait(const Profile& profile, StackId stack);
// ` in step (a.c:4)`
std::string caller_of_polled_wait(const Profile& profile, StackId stack);

}  // namespace hotstack
