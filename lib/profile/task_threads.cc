#include "profile/task_threads.h"

#include <algorithm>
#include <map>

namespace hotstack {
namespace {

Run waiting_run(const Profile& profile, const TaskGroup& group, Nanos end) {
  const Stats& stats = profile.stats;
  const Nanos start = std::clamp(group.since, Nanos(0), end);
  const double share = in_seconds(end - start) / std::max(in_seconds(stats.duration), 1e-9);
  const auto count = static_cast<uint32_t>(
      std::clamp(static_cast<double>(stats.ticks) * share, 1.0, double{UINT32_MAX}));
  const Nanos period = stats.rate == 0 ? Nanos(0) : (end - start) / count;
  return {
      .start = end - period * count,
      .period = period,
      .count = count,
      .stack = group.stack,
      .state = group.wait.kind == Awaited::nothing ? ThreadState::running : ThreadState::sleeping};
}

}  // namespace

std::vector<Thread> task_threads(const Profile& profile, bool all) {
  std::map<std::pair<uint32_t, uint64_t>, std::vector<Run>> sampled;
  std::vector<Nanos> ends(profile.processes.size());
  for (const Thread& thread : profile.threads) {
    if (!thread.noun.empty()) continue;
    for (const Run& run : thread.runs) {
      ends[thread.process] = std::max(ends[thread.process], run.end());
      if (run.task != 0) sampled[{thread.process, run.task}].push_back(run);
    }
  }
  std::vector<Thread> threads;
  const auto add = [&](uint32_t process, uint64_t id, std::vector<Run> runs) -> Thread& {
    const std::string& noun = profile.processes[process].facts.roll.noun;
    std::ranges::stable_sort(runs, {}, &Run::start);
    return threads.emplace_back(Thread{.process = process,
                                       .tid = task_tid(id),
                                       .runs = std::move(runs),
                                       .noun = noun.empty() ? "task" : noun});
  };
  for (uint32_t process = 0; process < profile.processes.size() && profile.calls.size() > 0;
       ++process) {
    for (const TaskGroup& group : profile.processes[process].facts.roll.tasks) {
      const Run last = waiting_run(profile, group, ends[process]);
      const bool runs_now = last.state == ThreadState::running;
      for (const uint64_t id : group.ids) {
        auto seen = sampled.extract({process, id});
        std::vector<Run> runs = seen ? std::move(seen.mapped()) : std::vector<Run>();
        const bool is_shown = !group.on_thread && !profile.stacks.frames(last.stack).empty();
        if (runs_now ? all && runs.empty() : all || is_shown) runs.push_back(last);
        if (runs.empty()) continue;
        Thread& thread = add(process, id, std::move(runs));
        thread.name = group.name;
        thread.last_ran = group.since;
      }
    }
  }
  for (auto& [key, runs] : sampled) add(key.first, key.second, std::move(runs));
  return threads;
}

Profile with_task_threads(Profile profile) {
  for (Thread& thread : task_threads(profile, false)) {
    if (thread.name.empty()) thread.name = thread.noun;
    profile.threads.push_back(std::move(thread));
  }
  return profile;
}

bool gives_way_to_tasks(const Profile& profile, const Thread& thread, const Run& run) {
  if (!thread.noun.empty()) return false;
  if (run.task != 0) return true;
  if (run.state == ThreadState::running ||
      profile.processes[thread.process].facts.roll.tasks.empty()) {
    return false;
  }
  const std::vector<FrameId> frames = profile.stacks.frames(run.stack);
  const auto role = [&](FrameId id) { return profile.frames[id].role; };
  return std::ranges::count(frames, FrameRole::scheduler, role) > 0 ||
         std::ranges::all_of(frames, [&](FrameId id) {
           return is_of_runtime(role(id)) || profile.frames[id].kind == FrameKind::kernel;
         });
}

}  // namespace hotstack
