#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analyze/words.h"
#include "formats/text/outline.h"

namespace hotstack {

// The samples that the text report shows under one heading. It points into their profile.
struct StackGroup {
  // Outlines are large and few are printed, so a path keeps only what its outline is made from.
  struct Path {
    struct Source {
      StackId stack{};
      std::optional<StackId> kernel_from;  // a stack of the whole profile
    };
    std::vector<Source> sources;
    uint64_t samples = 0;
  };

  ThreadState state = ThreadState::running;
  uint64_t samples = 0;
  ThreadList threads;
  std::vector<Path> paths;       // one, or under `View::reverse` all that end in the same function
  std::string wait;              // in words that follow "waiting"
  std::string_view named_state;  // Note::state
  bool on_lock = false;
  bool idles = true;  // it waits as threads do that have no work
  // For a thread that the kernel holds: its system call and wchan.
  std::string_view syscall;
  std::string_view wchan;
};

// Whether the kernel keeps the thread from running, rather than the thread choosing to wait.
bool is_held(ThreadState state);

// The run that `kept` was before a view was applied. It is at `next` or later, and `next` moves
// past it.
const Run& next_original(std::vector<Run>::const_iterator& next, const Run& kept);

// What a group waits for, and for a held one what holds it.
TextSpan state_words(const StackGroup& group);

// `, 81% of the time`, to follow state_words(); empty for a wait that lasts all the time.
std::string time_share_words(const Profile& whole, const Profile& shown, const StackGroup& group);

// The groups of `shown`, which is `whole` under `view`: threads that are held or wait for a lock
// first, unless that is brief, then by samples.
// Uninterruptible and frozen threads get their kernel frames back from `whole`.
// A `view` of waiting samples gives only their groups, whatever else `shown` has.
std::vector<StackGroup> group_stacks(const Profile& whole, const Profile& shown, const View& view,
                                     const Labeller& labeller);

Outline outline_of(const Profile& whole, const Profile& shown, const Labeller& labeller,
                   const StackGroup::Path& path);

}  // namespace hotstack
