#include "analyze/stacks/function_table.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>

namespace hotstack {

std::vector<FunctionRow> function_table(
    const Profile& profile, const Labeller& labeller,
    const std::function<bool(const Thread&, const Run&)>& keep) {
  std::unordered_map<StackId, uint64_t> samples;
  for (const Thread& thread : profile.threads) {
    for (const Run& run : thread.runs) {
      if (keep(thread, run)) samples[run.stack] += run.count;
    }
  }
  struct Counted {
    FunctionRow row;
    StackId last_stack{};
  };
  std::unordered_map<LabelId, Counted> functions;
  for (const auto& [stack, count] : samples) {
    uint64_t self = count;
    for (const FrameId frame : profile.stacks.frames(stack)) {
      const LabelId label = labeller.label(frame);
      const auto [entry, added] = functions.try_emplace(label, Counted{{label}});
      Counted& function = entry->second;
      if (added || function.last_stack != stack) function.row.total += count;
      function.last_stack = stack;
      function.row.self += self;
      self = 0;
    }
  }
  std::vector<FunctionRow> rows;
  rows.reserve(functions.size());
  for (const auto& entry : functions) rows.push_back(entry.second.row);
  std::ranges::sort(rows, [](const FunctionRow& a, const FunctionRow& b) {
    return std::tie(a.self, a.total, b.label) > std::tie(b.self, b.total, a.label);
  });
  return rows;
}

}  // namespace hotstack
