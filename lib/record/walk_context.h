// What it takes to turn snapshots into places, for live processes and cores alike. It belongs to
// one thread.
#pragma once

#include <memory>
#include <set>
#include <string>

#include "record/address_space.h"
#include "record/module_cache.h"
#include "record/options.h"
#include "record/outbox.h"
#include "record/places.h"
#include "record/process_runtimes.h"

namespace hotstack {

// For all processes.
class WalkContext {
 public:
  WalkContext(const RecordOptions& record_options, Outbox& to_front, Namer& namer)
      : options(record_options), outbox(to_front), places(to_front, namer) {}

  void warn(const std::string& text) { warn_once(text, text); }
  // Only the first text about `topic` is passed on.
  void warn_once(const std::string& topic, const std::string& text) {
    if (warned_.insert(topic).second) outbox.send(message::Warning{text});
  }

  const RecordOptions& options;
  Outbox& outbox;
  Places places;
  ModuleCache modules{options.debug_directories};

 private:
  std::set<std::string> warned_;
};

// For one.
struct WalkedProcess {
  WalkContext& all;
  std::shared_ptr<ProcessAccess> access;
  AddressSpace space{access, all.modules};
  ProcessRuntimes runtimes{all, access, space};
};

}  // namespace hotstack
