#include "watch/stall.h"

#include <algorithm>
#include <map>
#include <utility>

#include "analyze/stacks/call_paths.h"
#include "analyze/stacks/own_frames.h"
#include "analyze/words.h"

namespace hotstack {
namespace {

// A sample can arrive this long after its tick.
constexpr Nanos kLateSample = std::chrono::seconds(2);

// Where a thread is in the program's own code. What libraries do below a call, and which line of
// the innermost function runs, keep changing while a thread spins and gets nowhere.
size_t position_of(const Profile& profile, StackId stack) {
  const std::vector<FrameId> frames = profile.stacks.frames(stack);
  size_t leaf = 0;
  for (size_t i = 0; i < frames.size(); ++i) {
    if (interface_of(profile, profile.frames[frames[i]], {}) == Interface::mpi) leaf = i;
  }
  const auto is_detail = [&](const Frame& frame) {
    return frame.inlined || is_system_frame(profile, frame) || frame.function.ends_with("@plt");
  };
  while (leaf + 1 < frames.size() && is_detail(profile.frames[frames[leaf]])) ++leaf;
  size_t position = 0;
  for (size_t i = leaf; i < frames.size(); ++i) {
    const Frame& frame = profile.frames[frames[i]];
    position = hash_of(position, frame.function, i == leaf ? 0 : frame.line);
  }
  return position;
}

// The kernel's counters of I/O leave these calls out.
bool waits_on_a_socket(const Profile& profile, const Run& run) {
  const std::string& call = profile.calls[run.call].syscall;
  return run.state == ThreadState::sleeping &&
         (call.starts_with("recv") || call.starts_with("send") || call.starts_with("accept"));
}

Nanos latest_io(const Process& process) {
  const std::vector<Usage>& usage = process.facts.usage;
  for (size_t i = usage.size(); i-- > 1;) {
    if (usage[i].io != usage[i - 1].io) return usage[i].time;
  }
  return {};
}

}  // namespace

Nanos StallClock::advance(const Profile& profile) {
  const Stats& stats = profile.stats;
  const Nanos period(static_cast<int64_t>(1e9 / stats.rate));
  const Nanos since = std::exchange(seen_until_, stats.duration) - period - kLateSample;
  std::map<StackId, size_t> positions;
  const auto position = [&](const Run& run) {
    const auto [entry, fresh] = positions.try_emplace(run.stack);
    if (fresh) entry->second = position_of(profile, run.stack);
    return entry->second;
  };

  Nanos latest{};
  std::map<pid_t, Nanos> socket_cpu;
  for (const Process& process : profile.processes) latest = std::max(latest, latest_io(process));
  for (const Thread& thread : profile.threads) {
    if (thread.runs.empty()) continue;
    if (thread.runs.front().start >= since) latest = std::max(latest, thread.runs.front().start);
    const Nanos end = thread.runs.back().end();
    if (end < stats.duration - period) latest = std::max(latest, end);
    // A thread that is found in the same call again adds to the CPU time of its run if it has
    // woken.
    if (const Run& last = thread.runs.back(); waits_on_a_socket(profile, last)) {
      socket_cpu[thread.tid] = last.cpu_time;
      const auto before = socket_cpu_.find(thread.tid);
      if (before != socket_cpu_.end() && last.cpu_time > Nanos{} && last.cpu_time != before->second)
        latest = std::max(latest, end - period);
    }
    const Run* later = nullptr;
    for (size_t i = thread.runs.size(); i-- > 0;) {
      const Run& run = thread.runs[i];
      if (profile.stacks[run.stack].leaf == StackTable::NodeId::none) continue;
      if (later != nullptr && position(run) != position(*later)) {
        latest = std::max(latest, later->start);
        break;
      }
      if (run.start < std::max(since, latest)) break;
      later = &run;
    }
  }
  socket_cpu_ = std::move(socket_cpu);
  if (latest > progress_) {
    progress_ = latest;
    missed_ticks_ = stats.missed_ticks;
  }
  // While hotstack was suspended with the job, it saw nothing.
  const Nanos unseen = period * static_cast<int64_t>(stats.missed_ticks - missed_ticks_);
  return stats.duration - period - progress_ - unseen;
}

}  // namespace hotstack
