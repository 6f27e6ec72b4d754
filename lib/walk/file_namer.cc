#include "walk/file_namer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "os/limits/spare_memory.h"
#include "os/parse.h"
#include "os/verbose.h"
#include "symbolize/debuginfod.h"
#include "symbolize/module_namer.h"

namespace hotstack {

struct FileNamer::NamedModule {
  std::shared_ptr<const ModuleSource> source;
  std::string build_id;
  std::shared_ptr<Hazard> hazard;
  DebugSearch search;
  std::optional<ModuleNamer> namer;
  std::vector<FilePlace> to_name_again;
  std::string download_problem;
  bool matters = false;  // a target has a frame in it

  bool usable() const { return namer && !hazard->stuck(); }
};

void FileNamer::name(const FilePlace& place) {
  FileHazards& filesystem = filesystems_.try_emplace(place.device, kNamingPatience).first->second;
  std::shared_ptr<NamedModule>& module = modules_[place.module];
  if (!module) {
    module.reset(new NamedModule{
        place.module, place.build_id, filesystem.add_file(), {options_.debug_directories}});
  }
  module->matters = module->matters || !place.hushed;
  // The call may be this thread's last.
  postponed_.push_back(place);
  if (module->hazard->stuck() || filesystem.stalled()) return;
  name_in(module, place);
  postponed_.pop_back();
  if (!module->matters) return;
  if (options_.debuginfod && !place.build_id.empty() && module->namer->lacks_debug_file()) {
    module->to_name_again.push_back(place);
  } else {
    pass_on_warnings(*module);
  }
}

void FileNamer::name_in(const std::shared_ptr<NamedModule>& module, const FilePlace& place) {
  std::vector<Frame> frames =
      guarded(module, *module->hazard,
              [address = place.address, variable = place.variable](NamedModule& named) {
                if (!named.namer) named.namer.emplace(*named.source, named.search);
                return variable ? named.namer->name_variable(address) : named.namer->name(address);
              });
  if (place.rename != nullptr) place.rename(frames);
  sink_.report(message::PlaceNamed{place.place, std::move(frames)});
}

bool FileNamer::consult(const std::shared_ptr<const ModuleSource>& source,
                        const std::function<void(ModuleNamer&)>& read) {
  const auto known = modules_.find(source);
  if (known == modules_.end()) return false;
  const std::shared_ptr<NamedModule> module = known->second;
  name_again_with_downloads(module);
  return module->usable() && guarded(module, *module->hazard, [&](NamedModule& named) {
           read(*named.namer);
           return true;
         });
}

void FileNamer::close(UnusedFile file) {
  struct Closing {
    UnusedFile file;
    std::shared_ptr<Hazard> hazard;
    std::shared_ptr<NamedModule> named;
  };
  FileHazards& filesystem = filesystems_.try_emplace(file.device, kNamingPatience).first->second;
  const std::shared_ptr<Closing> closing(new Closing{std::move(file), filesystem.add_file()});
  const auto known = modules_.find(closing->file.module);
  if (known != modules_.end() && known->second->usable() && known->second->to_name_again.empty()) {
    note_missing_symbols(*known->second);
    closing->named = std::move(modules_.extract(known).mapped());
  }
  guarded(closing, *closing->hazard, [](Closing& all) {
    all.named.reset();
    all.file = {};
    return true;
  });
}

void FileNamer::pass_on_warnings(NamedModule& module) {
  for (std::string& text : module.namer->take_warnings()) {
    sink_.report(message::Warning{std::move(text), module.source->path});
  }
}

void FileNamer::name_again_with_downloads(const std::shared_ptr<NamedModule>& module) {
  const auto places = std::exchange(module->to_name_again, {});
  // For the client, and the least that is worth reading of what it brings.
  constexpr uint64_t kDownloadMemory = 16 << 20;
  if (places.empty() || !module->usable() || !may_spend_memory(kDownloadMemory)) return;
  if (!download_deadline_) {
    const Nanos limit = options_.debuginfod_timeout;
    download_deadline_ = limit > Nanos{} ? Clock::now() + limit : Instant::max();
  }

  // The wait wakes ten times a second, so the guard does not take it for stuck.
  module->search.download = [&sink = sink_, &named = *module, deadline = *download_deadline_](
                                const std::string& build_id) -> std::optional<std::string> {
    const Download download = download_debug_file(build_id, deadline, [&](uint64_t bytes) {
      sink.report(message::Progress{fmt::format("Downloading debug information for {}: {:.1f} MB",
                                                base_name(named.source->path), bytes / 1e6)});
    });
    sink.report(message::Progress{});
    verbose("debuginfod, for {}: {}", build_id,
            !download.path.empty()     ? download.path
            : download.problem.empty() ? "no server has it"
                                       : download.problem);
    if (!download.problem.empty()) named.download_problem = download.problem;
    return download.path.empty() ? std::nullopt : std::optional(download.path);
  };
  module->namer.reset();
  for (const FilePlace& place : places) name_in(module, place);
  pass_on_warnings(*module);
}

void FileNamer::finish() {
  for (size_t left = postponed_.size(); left > 0; --left) {
    const FilePlace place = std::move(postponed_.front());
    postponed_.pop_front();
    name(place);
  }
  for (const auto& [source, module] : modules_) name_again_with_downloads(module);
  for (const auto& [source, module] : modules_) {
    if (!module->matters) continue;
    if (module->hazard->stuck() || std::ranges::count(postponed_, source, &FilePlace::module) > 0) {
      sink_.report(message::Warning{
          fmt::format("{} lacks names: {}", source->path, describe_trip(*module->hazard)),
          source->path});
    } else if (!module->download_problem.empty()) {
      sink_.report(message::Warning{"some debug information could not be downloaded: " +
                                    module->download_problem});
    }
  }
  report_missing_symbols();
}

void FileNamer::drop_caches() {
  for (const auto& [source, module] : modules_) {
    if (module->usable()) module->namer->drop_tables();
  }
}

void FileNamer::note_missing_symbols(const NamedModule& module) {
  // The vdso is the kernel's, and no package has its symbols.
  if (module.matters && module.usable() && module.namer->lacked_symbols() &&
      module.source->path != "[vdso]") {
    without_symbols_.insert(module.source->path);
  }
}

void FileNamer::report_missing_symbols() {
  for (const auto& [source, module] : modules_) note_missing_symbols(*module);
  const std::set<std::string> paths = std::exchange(without_symbols_, {});
  if (paths.empty()) return;
  sink_.report(message::Warning{fmt::format(
      "no symbols for {}; to name {} frames, install the debug package{} (-dbgsym, -debuginfo or "
      "-dbg), {}",
      fmt::join(paths, ", "), paths.size() == 1 ? "its" : "their", paths.size() == 1 ? "" : "s",
      options_.debuginfod ? "or use --debug-dir" : "or use --debug-dir or --debuginfod")});
}

}  // namespace hotstack
