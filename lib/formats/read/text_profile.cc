#include "formats/read/text_profile.h"

#include <fmt/format.h>

#include <algorithm>

#include "os/parse.h"

namespace hotstack {
namespace {

// A process that was unknown at first and named later leaves an entry without threads.
void drop_unused_processes(Profile& profile) {
  std::map<uint32_t, uint32_t> places;
  std::vector<Process> used;
  for (Thread& thread : profile.threads) {
    const auto [place, added] = places.emplace(thread.process, used.size());
    if (added) used.push_back(profile.processes[thread.process]);
    thread.process = place->second;
  }
  profile.processes = std::move(used);
}

}  // namespace

StackTable::NodeId TextProfile::intern(std::span<const TextFrame> leaf_first) {
  StackTable::NodeId node = StackTable::NodeId::none;
  for (size_t i = leaf_first.size(); i-- > 0;) {
    const TextFrame& text = leaf_first[i];
    Frame frame{text.function, text.file, text.line, ModuleId::none, text.kind, text.inlined};
    if (!text.module.empty()) frame.module = profile_.modules.intern({text.module});
    if (frame.function.empty()) {
      const std::string_view module = text.module.empty() ? "unknown" : base_name(text.module);
      frame.function = module.starts_with('[') ? std::string(module) : fmt::format("[{}]", module);
      if (frame.kind != FrameKind::kernel) frame.kind = FrameKind::unnamed;
    }
    node = profile_.stacks.intern({profile_.frames.intern(frame), node});
  }
  return node;
}

// A file may hold many dumps of a process, and name it only at its start or its end.
size_t TextProfile::thread_of(const TextSample& sample) {
  const auto [place, added] = threads_.try_emplace({sample.tid, sample.tid == 0 ? sample.name : ""},
                                                   profile_.threads.size());
  if (!added && sample.pid != 0) {
    const pid_t known = profile_.processes[profile_.threads[place->second].process].pid;
    if (known != 0 && known != sample.pid) place->second = profile_.threads.size();
  }
  const bool fresh = place->second == profile_.threads.size();
  if (fresh) profile_.threads.push_back({.tid = sample.tid});
  if (fresh || sample.pid != 0) {
    const auto [process, first] = processes_.try_emplace(sample.pid, profile_.processes.size());
    if (first) profile_.processes.push_back({.pid = sample.pid});
    profile_.threads[place->second].process = process->second;
  }
  return place->second;
}

size_t TextProfile::add(const TextSample& sample, StackTable::NodeId leaf) {
  const size_t index = thread_of(sample);
  Thread& thread = profile_.threads[index];
  Process& process = profile_.processes[thread.process];
  if (!sample.name.empty()) thread.name = sample.name;
  if (!sample.process_name.empty()) {
    process.name = sample.process_name;
  } else if (sample.pid != 0 && sample.tid == sample.pid && !sample.name.empty()) {
    process.name = sample.name;
  }
  ++samples_;
  thread.append(
      {.count = sample.count,
       .stack = profile_.stacks.intern(StackTable::Stack{leaf, sample.end}),
       .call = profile_.calls.intern({}),
       .state = sample.state,
       .note = sample.note == Note{} ? NoteId::none : profile_.notes.intern(sample.note)});
  return index;
}

void TextProfile::check_size(size_t line, size_t pending) const {
  check_table_size(input_, profile_, line,
                   pending + samples_ * sizeof(Run) + profile_.notes.size() * sizeof(Note) +
                       profile_.modules.size() * sizeof(Module));
}

std::optional<Profile> TextProfile::finish() {
  if (profile_.frames.size() == 0) return std::nullopt;
  for (const Thread& thread : profile_.threads) {
    profile_.stats.ticks = std::max(profile_.stats.ticks, thread.samples());
  }
  drop_unused_processes(profile_);
  return std::move(profile_);
}

}  // namespace hotstack
