#pragma once

#include <string>

#include "capture/copy_plan.h"
#include "capture/snapshot.h"
#include "walk/clues.h"
#include "walk/events.h"
#include "walk/stack_values.h"
#include "walk/walk_context.h"

namespace hotstack {

struct StackWalk {
  message::Sample sample;   // its stack, end, state, call and note
  std::string thread_name;  // if a runtime knows it
  // Another snapshot, by the plan as it is now, would do better.
  bool lacked_memory = false;
  bool doubted_code = false;
  bool runtime_fell_short = false;  // one reason for that

  std::optional<CallAtHand> call;
  std::optional<MachineFault> fault;
  std::vector<LockMention> mentions;
  std::vector<WalkedFrame> frames;  // for `read_values`; none unless values are wanted
};

enum class Occasion { tick, growth, probe };

// Turns a snapshot into places, and teaches `plan` what the next one should hold.
StackWalk walk_stack(const Snapshot& snapshot, pid_t tid, WalkedProcess& process, CopyPlan& plan,
                     Occasion occasion = Occasion::tick,
                     std::span<const uint64_t> sought_locks = {});

// The place of the global variable there, if there is one.
std::optional<uint32_t> variable_at(Address address, pid_t tid, WalkedProcess& process);

// The warning for a stack that is walked from `before_call`.
std::string stray_jump_words(pid_t tid, Address pc);

}  // namespace hotstack
