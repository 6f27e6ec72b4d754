#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analyze/words.h"
#include "formats/text_outline.h"

namespace hotstack {

// The samples that the text report shows under one heading.
struct StackGroup {
  struct Path {
    Outline outline;
    uint64_t samples = 0;
  };

  ThreadState state = ThreadState::running;
  uint64_t samples = 0;
  ThreadList threads;
  std::vector<Path> paths;  // one, or under `View::reverse` all that end in the same function
  std::string wait;         // in words that follow "waiting"
  // For a thread that the kernel holds: its system call and wchan.
  std::string syscall;
  std::string wchan;
};

// Whether the kernel keeps the thread from running, rather than the thread choosing to wait.
bool is_held(ThreadState state);

// The groups of `shown`, which is `whole` under `view`: held threads first, then by samples.
// Uninterruptible and frozen threads get their kernel frames back from `whole`.
std::vector<StackGroup> group_stacks(const Profile& whole, const Profile& shown, const View& view,
                                     const Labeller& labeller);

}  // namespace hotstack
