#include "modules/generated_code.h"

#include <algorithm>
#include <utility>

#include "os/fd.h"
#include "os/parse.h"
#include "symbolize/jit/jit_dump.h"
#include "symbolize/jit/perf_map.h"

namespace hotstack {
namespace {

constexpr Nanos kClueInterval = std::chrono::milliseconds(250);
// More of a perf map than this is left to the namer, and all addresses count as reused.
constexpr uint64_t kMostNewLines = 64 << 10;

}  // namespace

struct GeneratedCode::Growth {
  uint64_t map_size = 0;
  std::optional<std::string> new_lines;
  uint64_t dump_sizes = 0;
};

GeneratedCode::Growth GeneratedCode::measure(const JitClues& clues, uint64_t map_read_to) {
  Growth growth{.map_size = clues.perf_map ? size_of(*clues.perf_map) : 0};
  if (growth.map_size == map_read_to) {
    growth.new_lines = "";
  } else if (growth.map_size - map_read_to <= kMostNewLines) {
    std::string lines = read_at(*clues.perf_map, map_read_to, growth.map_size - map_read_to);
    lines.resize(lines.rfind('\n') + 1);
    growth.map_size = map_read_to + lines.size();
    growth.new_lines = std::move(lines);
  }
  for (const auto& [path, dump] : clues.dumps) growth.dump_sizes += dump ? size_of(*dump) : 0;
  return growth;
}

bool GeneratedCode::wants_clues(Instant now) const {
  return now - searched_ >= kClueInterval && !hazard_->stuck();
}

void GeneratedCode::find_clues(std::shared_ptr<ProcessAccess> process, pid_t tid,
                               std::vector<MappedFile> modules, Instant now) {
  searched_ = now;
  JitClues clues{.process = std::move(process), .tid = tid, .modules = std::move(modules)};
  if (clues_) {
    clues.home = clues_->home;
    clues.perf_map = clues_->perf_map;
    clues.dumps = clues_->dumps;
  }
  clues_ = std::make_shared<const JitClues>(guarded(hazard_, *hazard_, [&](Hazard&) {
    if (!clues.home.root()) clues.home = PerfMapHome(clues.process->dir(), tid);
    if (!clues.perf_map) clues.perf_map = clues.home.open().file;
    for (const MappedFile& mapped : clues.modules) {
      const std::string& path = mapped.code.path;
      if (!JitDump::is_dump_path(path) || clues.dumps.contains(path)) continue;
      auto file = open_mapping(mapped);
      if (!file && clues.home.root()) file = clues.home.root()->open_regular(path);
      clues.dumps[path] = file ? std::make_shared<const Fd>(std::move(*file)) : nullptr;
    }
    return std::move(clues);
  }));
}

void GeneratedCode::catch_up(Instant taken) {
  moment_.time = taken;
  if (hazard_->stuck() || !clues_ || (!clues_->perf_map && clues_->dumps.empty())) return;

  const Growth growth = guarded(
      hazard_, *hazard_,
      [clues = clues_, to = moment_.perf_map_size](Hazard&) { return measure(*clues, to); });
  moment_.perf_map_size = growth.map_size;
  if (std::exchange(dump_sizes_, growth.dump_sizes) != growth.dump_sizes || !growth.new_lines) {
    return known_.clear();
  }
  for (std::string_view lines = *growth.new_lines; !lines.empty();) {
    std::string_view line = take_until(lines, '\n');
    if (const auto range = PerfMap::take_range(line)) {
      known_.erase(known_.lower_bound(range->start), known_.lower_bound(range->end));
    }
  }
}

std::optional<uint32_t>& GeneratedCode::place_at(Address address, const std::string& code) {
  Known& known = known_[address];
  if (known.code != code && !code.empty()) known = {code};
  return known.place;
}

}  // namespace hotstack
