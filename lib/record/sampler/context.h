// What the parts of the sampler are given. All of it belongs to the sampler's thread.
#pragma once

#include <memory>

#include "capture/ptrace/stopper.h"
#include "record/options.h"
#include "record/sampler/risks.h"
#include "record/sampler/ticker.h"
#include "record/worker/fact_gatherer.h"
#include "walk/walk_context.h"

namespace hotstack {

// The latest tick. Only the Sampler writes it.
struct Tick {
  uint64_t number = 0;
  Instant stop_at{};       // when its stops are made
  bool under_way = false;  // its threads are still being sampled
  bool thorough = false;   // it passes over no thread, however quiet
};

// Gives processes and threads the numbers by which messages speak of them.
class Numbering {
 public:
  uint32_t add_process() { return processes_++; }
  uint32_t add_thread() { return threads_++; }
  void end_process() { ++ended_processes_; }
  uint32_t live_processes() const { return processes_ - ended_processes_; }

 private:
  uint32_t processes_ = 0;
  uint32_t ended_processes_ = 0;
  uint32_t threads_ = 0;
};

struct SamplerContext {
  const RecordOptions& options;
  const Tick& tick;
  Outbox& outbox;
  WalkContext& walk;
  Stopper& stopper;
  Ticker& ticker;
  FactGatherer& facts;
  Numbering& numbering;
  bool followed = false;  // its processes are no targets
};

// For the threads of one process. Only its SampledProcess writes the plain values.
struct ProcessContext {
  const SamplerContext& all;
  WalkedProcess walked;
  ProcessRisks risks{walked};
  std::shared_ptr<ProcessWatch> watch;
  uint32_t index = 0;  // in messages
  bool in_pid_namespace = false;
  bool frozen = false;
  bool refused = false;  // some access to one of its threads was

  std::vector<uint64_t> sought_locks;  // whose holders are not known
  uint32_t hunts = 0;                  // how often those have changed

  pid_t pid() const { return walked.access->pid(); }
  void send(const Message& message) const {
    if (!all.followed || !std::holds_alternative<message::Failure>(message))
      all.outbox.send(message);
  }
};

}  // namespace hotstack
