#include "formats/read/consistency.h"

#include <fmt/format.h>

#include <span>

#include "formats/read/input_limits.h"
#include "profile/fields.h"

namespace hotstack {
namespace {

using Fault = std::optional<std::string>;
using NodeId = StackTable::NodeId;

struct TableSize {
  std::string_view name;
  size_t size = 0;
  bool allows_none = false;
};

TableSize table_of(const Profile& p, ModuleId /*id*/) {
  return {"modules", p.modules.size(), true};
}
TableSize table_of(const Profile& p, FrameId /*id*/) { return {"frames", p.frames.size()}; }
TableSize table_of(const Profile& p, StackId /*id*/) { return {"tree.stacks", p.stacks.size()}; }
TableSize table_of(const Profile& p, CallId /*id*/) { return {"calls", p.calls.size()}; }
TableSize table_of(const Profile& p, NoteId /*id*/) { return {"notes", p.notes.size(), true}; }
TableSize table_of(const Profile& p, NodeId /*id*/) {
  return {"tree.nodes", p.stacks.nodes().size(), true};
}

template <class Table>
Fault check_ids(const Profile& profile, std::string_view name, const Table& rows) {
  Fault fault;
  size_t index = 0;
  for (const auto& row : rows) {
    for_each_id(row, [&](auto id) {
      const TableSize table = table_of(profile, id);
      if (index_of(id) < table.size || (table.allows_none && index_of(id) == UINT32_MAX)) return;
      fault = fmt::format("it is damaged: {}[{}] refers to {}[{}], which does not exist", name,
                          index, table.name, index_of(id));
    });
    if (fault) break;
    ++index;
  }
  return fault;
}

Fault check_tree(const StackTable& stacks) {
  std::vector<uint32_t> depths;
  depths.reserve(stacks.nodes().size());
  const auto depth_of = [&](NodeId node) {
    return node == NodeId::none ? 0 : depths[index_of(node)];
  };
  for (const StackTable::Node& node : stacks.nodes()) {
    if (node.caller != NodeId::none && index_of(node.caller) >= depths.size()) {
      return fmt::format("it is damaged: tree.nodes[{}] comes before its caller", depths.size());
    }
    depths.push_back(depth_of(node.caller) + 1);
  }
  uint64_t total = 0;
  for (const StackTable::Stack& stack : stacks.*StackTable::kStacks) total += depth_of(stack.leaf);
  if (total <= kMostStackFrames) return std::nullopt;
  return fmt::format("its distinct stacks hold {} frames, and the limit is {}", total,
                     kMostStackFrames);
}

// For a profile, and for what it has followed.
template <class Sampled>
Fault check_runs(const Sampled& profile) {
  // 73 years. The CPU time of all threads together stays below it, so that no sum overflows.
  constexpr Nanos kLongest = Nanos::max() / 4;
  Nanos used{};
  uint64_t samples = 0;
  for (size_t t = 0; t < profile.threads.size(); ++t) {
    const Thread& thread = profile.threads[t];
    if (thread.process >= profile.processes.size()) {
      return fmt::format("it is damaged: threads[{}] refers to processes[{}], which does not exist",
                         t, thread.process);
    }
    Nanos previous = Nanos::min();
    Nanos sampled{};
    for (size_t r = 0; r < thread.runs.size(); ++r) {
      const Run& run = thread.runs[r];
      const auto fault = [&](std::string_view what) {
        return fmt::format("it is damaged: run {} of threads[{}] {}", r, t, what);
      };
      if (run.count == 0) return fault("has no samples");
      if (run.start < previous) return fault("starts before the run ahead of it");
      if (run.period < Nanos(0) || run.period > (kLongest - sampled) / run.count) {
        return fault("has an impossible period");
      }
      for (const Nanos time : {run.cpu_time, run.system_time}) {
        used += std::chrono::abs(time);
        if (used > kLongest) return fault("has an impossible CPU time");
      }
      samples += run.count;
      if (samples > kMostSamples) return "it holds more than 2^50 samples, the limit";
      sampled += run.period * run.count;
      previous = run.start;
    }
  }
  return std::nullopt;
}

}  // namespace

Fault find_inconsistency(const Profile& profile) {
  if (Fault fault = check_ids(profile, "frames", profile.frames)) return fault;
  if (Fault fault = check_ids(profile, "tree.nodes", profile.stacks.nodes())) return fault;
  if (Fault fault = check_ids(profile, "tree.stacks", profile.stacks.*StackTable::kStacks)) {
    return fault;
  }
  if (Fault fault = check_ids(profile, "processes", profile.processes)) return fault;
  if (Fault fault = check_ids(profile, "threads", profile.threads)) return fault;
  if (Fault fault = check_ids(profile, "followed", std::span(&profile.followed, 1))) return fault;
  if (Fault fault = check_ids(profile, "probes", profile.probes)) return fault;
  if (Fault fault = check_runs(profile.followed)) return fault;
  if (Fault fault = check_tree(profile.stacks)) return fault;
  const Stats& stats = profile.stats;
  if (stats.duration < Nanos(0) || stats.rate < 0 || stats.rate > 1e9 ||
      (stats.rate != 0 && stats.rate < 1e-6)) {
    return "it is damaged: stats holds an impossible duration or rate";
  }
  return check_runs(profile);
}

}  // namespace hotstack
