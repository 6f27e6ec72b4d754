#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "modules/file_hazards.h"
#include "symbolize/module_source.h"
#include "walk/events.h"
#include "walk/walk_options.h"

namespace hotstack {

class ModuleNamer;

inline constexpr Nanos kNamingPatience = std::chrono::milliseconds(700);

// Why a call that was to read something was given up.
inline const char* describe_trip(const Hazard& hazard) {
  return hazard.crashed() ? "it is damaged" : "reading it did not return";
}

// Changes what a file says of a place; see MixedFrame.
using Renamer = void (*)(std::vector<Frame>&);

struct FilePlace {
  uint32_t place = 0;
  std::shared_ptr<const ModuleSource> module;
  uint64_t device = 0;
  uint64_t address = 0;
  std::string build_id;
  Renamer rename = nullptr;
  bool variable = false;  // and not code
  bool hushed = false;    // nobody is to be warned if it stays without a name
};

// A module that no process has mapped any more.
struct UnusedFile {
  std::shared_ptr<const ModuleSource> module;
  uint64_t device = 0;
  std::shared_ptr<const void> remains;  // all else that keeps it open
};

// Names the places in modules. It belongs to the namer's thread.
class FileNamer {
 public:
  FileNamer(WalkSink& sink, const WalkOptions& options) : sink_(sink), options_(options) {}

  void name(const FilePlace& place);
  // Calls `read`, guarded, for a module in which a place has been named. False if it cannot be read.
  bool consult(const std::shared_ptr<const ModuleSource>& source,
               const std::function<void(ModuleNamer&)>& read);
  // Closing a file can block, like reading it.
  void close(UnusedFile file);
  // After the sampling: asks debuginfod, if it may, and says what stayed without names.
  void finish();
  // Frees the tables of all modules. They are read again as far as memory then allows.
  void drop_caches();

 private:
  struct NamedModule;

  void name_in(const std::shared_ptr<NamedModule>& module, const FilePlace& place);
  void name_again_with_downloads(const std::shared_ptr<NamedModule>& module);
  void pass_on_warnings(NamedModule& module);
  void note_missing_symbols(const NamedModule& module);
  void report_missing_symbols();

  WalkSink& sink_;
  const WalkOptions& options_;
  std::map<std::shared_ptr<const ModuleSource>, std::shared_ptr<NamedModule>> modules_;
  std::map<uint64_t, FileHazards> filesystems_;
  std::deque<FilePlace> postponed_;  // those that met a stall
  std::set<std::string> without_symbols_;
  std::optional<Instant> download_deadline_;
};

}  // namespace hotstack
