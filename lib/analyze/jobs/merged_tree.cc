#include "analyze/jobs/merged_tree.h"

#include <algorithm>
#include <map>

#include "analyze/stacks/call_paths.h"
#include "analyze/words.h"

namespace hotstack {
namespace {

using ThreadsById = std::map<MemberId, ThreadList>;
using MembersByPath = std::vector<std::vector<uint32_t>>;  // by path

MembersByPath members_by_path(const ThreadsById& members, CallPaths& paths) {
  MembersByPath passing;
  uint32_t member = 0;
  for (const auto& [id, threads] : members) {
    for (const Thread* thread : threads) {
      for (const Run& run : thread->runs) {
        PathId path = paths.of(run.stack);
        passing.resize(paths.size());
        for (;; path = paths[path].parent) {
          std::vector<uint32_t>& seen = passing[index_of(path)];
          if (!seen.empty() && seen.back() == member) break;
          seen.push_back(member);
        }
      }
    }
    ++member;
  }
  return passing;
}

MergedTree merge_members(const Profile& profile, const View& view, const ThreadsById& members) {
  CallPaths paths(profile, view, CallPaths::Cut::at_chosen);
  MembersByPath passing = members_by_path(members, paths);
  std::vector<std::vector<PathId>> callees(paths.size());
  for (uint32_t i = 1; i < paths.size(); ++i) {
    callees[index_of(paths[PathId{i}].parent)].push_back(PathId{i});
  }

  MergedTree tree{.kind = members.begin()->first.kind};
  for (const auto& entry : members) tree.members.push_back(entry.first);
  struct Pending {
    PathId path;
    uint32_t parent;
    bool last;
  };
  std::map<std::vector<uint32_t>, uint32_t> sets;
  for (std::vector<Pending> pending = {{PathId::root, 0, true}}; !pending.empty();) {
    const auto [path, parent, last] = pending.back();
    pending.pop_back();
    std::vector<PathId>& below = callees[index_of(path)];
    std::ranges::sort(below, [&](PathId a, PathId b) {
      const std::vector<uint32_t>& in_a = passing[index_of(a)];
      const std::vector<uint32_t>& in_b = passing[index_of(b)];
      if (in_a.size() != in_b.size()) return in_a.size() < in_b.size();
      return in_a[0] != in_b[0] ? in_a[0] > in_b[0] : paths.label(a) > paths.label(b);
    });
    const auto index = static_cast<uint32_t>(tree.nodes.size());
    for (const PathId callee : below) pending.push_back({callee, index, callee == below[0]});
    const uint32_t set =
        sets.emplace(std::move(passing[index_of(path)]), sets.size()).first->second;
    tree.nodes.push_back({paths.label(path), parent, static_cast<uint32_t>(below.size()), set, last,
                          paths[path].interface != Interface::none, paths.is_guessed(path)});
  }
  tree.sets.resize(sets.size());
  while (!sets.empty()) {
    auto entry = sets.extract(sets.begin());
    tree.sets[entry.mapped()] = std::move(entry.key());
  }
  return tree;
}

}  // namespace

std::vector<MemberId> MergedTree::ids(uint32_t set) const {
  std::vector<MemberId> found;
  found.reserve(sets[set].size());
  for (const uint32_t member : sets[set]) found.push_back(members[member]);
  return found;
}

std::vector<MergedTree> merged_trees(const Profile& profile, const View& view) {
  const std::vector<MemberId> ids = process_ids(profile);
  const bool single = std::ranges::all_of(profile.processes, [&](const Process& process) {
    return process.pid == profile.processes[0].pid && process.host == profile.processes[0].host;
  });
  const Profile shown = apply_view(profile, view);
  std::map<IdKind, ThreadsById> kinds;
  for (const Thread& thread : shown.threads) {
    if (thread.runs.empty()) continue;
    const MemberId id = single ? MemberId{IdKind::tid, {}, thread.tid} : ids[thread.process];
    kinds[id.kind][id].push_back(&thread);
  }
  std::vector<MergedTree> trees;
  trees.reserve(kinds.size());
  for (const auto& entry : kinds) trees.push_back(merge_members(shown, view, entry.second));
  return trees;
}

}  // namespace hotstack
