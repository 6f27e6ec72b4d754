#include "walk/generated_namer.h"

#include <fmt/format.h>

#include <algorithm>

#include "elf/symbol_table.h"
#include "os/verbose.h"
#include "symbolize/jit/gdb_jit_list.h"
#include "symbolize/jit/jit_dump.h"
#include "symbolize/jit/perf_map.h"
#include "symbolize/jit/stdio_buffer.h"

namespace hotstack {
namespace {

constexpr size_t kMostRetried = 100'000;

// Where the variable `name` of a mapped file is in the process.
std::optional<Address> locate_variable(const MappedFile& mapped, const ElfFile& file,
                                       std::string_view name) {
  const auto variable = find_variable(file, name);
  for (const Section& section : file.sections()) {
    if (!variable || !section.executable() || section.bytes.empty()) continue;
    const uint64_t into = section.bytes.data() - file.contents().data() - mapped.code.offset;
    if (into < mapped.code.range.size()) {
      return mapped.code.range.start + into - section.range.start + *variable;
    }
  }
  return std::nullopt;
}

}  // namespace

MemoryReader GeneratedNamer::memory() const {
  return [this](Address at, size_t size) {
    return clues_->process->read_bytes(clues_->tid, {at, at + size});
  };
}

std::string GeneratedNamer::unflushed_of(const std::string& path) const {
  if (!stream_list_) return "";
  return unflushed_bytes(*stream_list_, memory(), [&](int descriptor) {
    const std::string link = task_path(clues_->tid, fmt::format("fd/{}", descriptor));
    return clues_->process->dir().read_link(link).value_or("").starts_with(path);
  });
}

void GeneratedNamer::add_files() {
  for (const auto& [path, file] : clues_->dumps) {
    if (!examined_.insert(path).second) continue;
    const auto unflushed = [this, dump = path] { return unflushed_of(dump); };
    if (file) sources_.emplace(Rank::jitdump, std::make_unique<JitDump>(path, file, unflushed));
    verbose("jitdump {}: {}", path, file ? "taken" : "cannot be opened");
    if (!file) refusal_ = path + " cannot be opened";
  }
  if (sources_.contains(Rank::perf_map)) return;
  const auto map = clues_->perf_map ? PerfMapHome::Opened{clues_->perf_map} : clues_->home.open();
  if (!map.refusal.empty()) refusal_ = map.refusal;
  if (examined_.insert(clues_->home.path()).second || map.file) {
    verbose("perf map {}: {}", clues_->home.path(),
            map.file              ? "taken"
            : map.refusal.empty() ? "there is none"
                                  : map.refusal);
  }
  if (map.file) {
    sources_.emplace(Rank::perf_map,
                     std::make_unique<PerfMap>(clues_->home.path(), map.file, memory()));
  }
}

// Any module may hold a list for debuggers, and need not be on any stack.
void GeneratedNamer::examine_modules() {
  for (const MappedFile& mapped : clues_->modules) {
    if (JitDump::is_dump_path(mapped.code.path) || !examined_.insert(mapped.code.path).second)
      continue;
    const auto file = open_mapped_elf(mapped);
    if (!file) continue;
    if (const auto list = locate_variable(mapped, *file, GdbJitList::kDescriptor)) {
      verbose("{}: has a list of generated code for debuggers", mapped.code.path);
      sources_.emplace(Rank::gdb_list, std::make_unique<GdbJitList>(*list, memory()));
    }
    if (!stream_list_) stream_list_ = locate_variable(mapped, *file, kStreamList);
  }
}

void GeneratedNamer::update() {
  updated_ = Clock::now();
  add_files();
  examine_modules();
  for (const auto& [rank, source] : sources_) source->update();
}

std::vector<Frame> GeneratedNamer::look_up(const Asked& asked) {
  for (const auto& [rank, source] : sources_) {
    std::vector<Frame> frames = source->name(asked.address, asked.moment);
    named_any_ = named_any_ || !frames.empty();
    if (!frames.empty()) return frames;
  }
  return {};
}

GeneratedNamer::Answers GeneratedNamer::name(const GeneratedPlace& place) {
  clues_ = place.clues;
  explained_ = explained_ || place.explained;
  if (updated_ < place.moment.time) update();
  const Asked asked{place.place, place.address, place.moment};
  std::vector<Frame> frames = look_up(asked);
  std::vector<Asked>& later = frames.empty() ? unnamed_ : provisional_;
  if ((frames.empty() || sources_.contains(Rank::jitdump)) && later.size() < kMostRetried) {
    later.push_back(asked);
  }
  if (frames.empty()) return {};
  return {{place.place, std::move(frames)}};
}

GeneratedNamer::Answers GeneratedNamer::retry(Try which) {
  if (which == Try::again && unnamed_.empty()) return {};
  update();
  Answers answers;
  const auto answer = [&](const Asked& asked) {
    std::vector<Frame> frames = look_up(asked);
    if (frames.empty()) return false;
    answers.push_back({asked.place, std::move(frames)});
    return true;
  };
  std::erase_if(unnamed_, answer);
  if (which == Try::last) std::erase_if(provisional_, answer);
  return answers;
}

std::vector<std::string> GeneratedNamer::warnings() const {
  std::vector<std::string> warnings;
  for (const auto& [rank, source] : sources_) {
    if (!source->problem().empty()) warnings.push_back(source->problem());
  }
  if (named_any_ || !warnings.empty()) return warnings;
  if (!refusal_.empty()) return {refusal_ + ", so generated code lacks names"};
  if (explained_) return {};
  return {"generated code lacks names; have its runtime write a perf map or a jitdump"};
}

}  // namespace hotstack
