// What it takes to turn snapshots into places, for live processes and cores alike. It belongs to
// one thread.
#pragma once

#include <memory>
#include <set>
#include <string>

#include "modules/address_space.h"
#include "modules/module_cache.h"
#include "runtimes/language.h"
#include "walk/events.h"
#include "walk/places.h"
#include "walk/process_runtimes.h"
#include "walk/walk_options.h"

namespace hotstack {

// For all processes.
class WalkContext {
 public:
  WalkContext(const WalkOptions& walk_options, WalkSink& events, Namer& namer)
      : options(walk_options), sink(events), places(events, namer) {}

  void warn(const std::string& text) { warn_once(text, text); }
  // Only the first text about `topic` is passed on.
  void warn_once(const std::string& topic, const std::string& text) {
    if (!places.hushed && warned_.insert(topic).second) sink.report(message::Warning{text});
  }
  // Turns warnings off, for a process that the user has not asked about.
  void hush(bool hushed) { places.hushed = hushed; }

  const WalkOptions& options;
  WalkSink& sink;
  Places places;
  ModuleCache modules{options.debug_directories, find_language_table};
  // Of those reported so far. It belongs to the namer's thread.
  const std::shared_ptr<size_t> bytes_of_values = std::make_shared<size_t>();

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
