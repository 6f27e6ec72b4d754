#pragma once

#include <memory>
#include <set>
#include <string>

#include "capture/stopper.h"
#include "record/address_space.h"
#include "record/fact_gatherer.h"
#include "record/module_cache.h"
#include "record/options.h"
#include "record/outbox.h"
#include "record/places.h"
#include "record/process_runtimes.h"
#include "record/ticker.h"

namespace hotstack {

// What all sampled processes share. It belongs to the sampler's thread.
struct Sampling {
  const RecordOptions& options;
  Outbox& outbox;
  Stopper& stopper;
  FactGatherer& facts;
  Places places;
  Ticker ticker;
  ModuleCache modules{options.debug_directories};

  uint64_t tick = 0;      // the number of the latest
  bool in_tick = false;   // its threads are still being visited
  Instant stop_at{};      // when its stops are made
  bool hurry = false;     // a sample that is owed may need a second try
  bool thorough = false;  // the tick passes over no thread, however quiet
  uint32_t processes_announced = 0;
  uint32_t threads_announced = 0;
  uint32_t running_threads = 0;  // found at the latest tick
  int file_stalls_passed = 0;    // as of this tick
  uint32_t fault_streams = 0;
  bool perf_sees_kernel = true;  // until it proves not to
  std::set<std::string> warned;

  void warn(const std::string& text) {
    if (warned.insert(text).second) outbox.send(message::Warning{text});
  }
};

// What the threads of one process share.
struct ProcessSampling {
  Sampling& all;
  std::shared_ptr<ProcessAccess> access;
  AddressSpace space;
  std::shared_ptr<ProcessWatch> watch;
  uint32_t index = 0;  // in messages
  bool in_pid_namespace = false;
  bool frozen = false;
  bool refused = false;  // some access was
  ProcessRuntimes runtimes{all, access, space};
};

}  // namespace hotstack
