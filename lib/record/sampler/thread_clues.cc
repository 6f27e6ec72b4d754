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

}  // namespace hotstack
