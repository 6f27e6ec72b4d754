#include "record/sampler/thread_clues.h"

namespace hotstack {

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
    process_.watch->saw_call({.seen = {.tid = tid_, .call = {"", {walk.fault->address.value}}},
                              .fault = walk.fault->signal});
  }
  return walk;
}

void ThreadClues::tell_values(const Snapshot& snapshot, const StackWalk& walk,
                              std::optional<Schedstat> asleep) {
  if (!process_.all.options.dump || walk.frames.empty()) return;
  const auto has_not_run = [access = process_.walked.access, tid = tid_, asleep] {
    const ThreadFiles files(access, tid);
    const auto call = files.syscall();
    const auto now = files.schedstat();
    return call && !call->running && now && *now == asleep;
  };
  report_values(snapshot, walk.frames, tid_, process_.walked, {process_.index, tid_},
                asleep ? has_not_run : std::function<bool()>());
}

}  // namespace hotstack
