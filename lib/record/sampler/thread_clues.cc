#include "record/sampler/thread_clues.h"

#include <csignal>

#include "os/verbose.h"

namespace hotstack {

// A signal's frame tells only of a page fault. Where the mapping is readable and the page is not,
// as past the end of a file, the signal was SIGBUS.
bool ThreadClues::lacks_page(Address address) {
  AddressSpace& space = process_.walked.space;
  if (!space.is_readable(address) ||
      !process_.walked.access->read_bytes(tid_, {address, address + 1}).empty())
    return false;
  if (std::exchange(lacking_page_, address.page()) != address.page()) space.refresh(tid_);
  return space.is_readable(address);
}

StackWalk ThreadClues::walk(const Snapshot& snapshot, CopyPlan& plan) {
  // What it was found to hold is out of date once it has run.
  const bool searches = hunt_ != process_.hunts || has_mentions_;
  StackWalk walk = walk_stack(snapshot, tid_, process_.walked, plan, Occasion::tick,
                              searches ? process_.sought_locks : std::span<const uint64_t>());
  if (searches && !walk.lacked_memory) {
    hunt_ = process_.hunts;
    has_mentions_ = !walk.mentions.empty();
    process_.watch->saw_mentions(tid_, std::move(walk.mentions));
  }
  if (walk.call) {
    process_.watch->saw_call({{.tid = tid_, .call = walk.call->call}, walk.call->result});
  }
  if (walk.fault) {
    const Address address = walk.fault->address;
    const bool is_bus_error = walk.fault->signal == SIGSEGV && lacks_page(address);
    process_.watch->saw_call({.seen = {.tid = tid_, .call = {"", {address.value}}},
                              .fault = is_bus_error ? SIGBUS : walk.fault->signal});
  }
  return walk;
}

void ThreadClues::tell_values(const Snapshot& snapshot, const StackWalk& walk,
                              std::optional<Schedstat> asleep) {
  if (!process_.all.options.dump || process_.all.followed || walk.frames.empty()) return;
  const bool stopped = snapshot.state == ThreadState::stopped;
  const auto stands_still = [access = process_.walked.access, tid = tid_, asleep,
                             registers = snapshot.registers] {
    const ThreadFiles files(access, tid);
    const auto call = files.syscall();
    bool still = call && !call->running && call->sp == registers.sp() && call->pc == registers.pc();
    if (asleep) {
      const auto now = files.schedstat();
      still = still && now && *now == *asleep;
    } else {
      // Our own attaching has made a stopped thread run, though only in the kernel.
      still = still && files.status().value_or(ProcStatus{}).state == 'T';
    }
    if (!still) verbose("thread {} has run since its snapshot, so some values are read later", tid);
    return still;
  };
  report_values(snapshot, walk.frames, tid_, process_.walked, {process_.index, tid_},
                asleep || stopped ? stands_still : std::function<bool()>());
}

}  // namespace hotstack
