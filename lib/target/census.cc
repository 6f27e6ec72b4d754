#include "target/census.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>
#include <thread>

namespace hotstack {

Residents take_census() {
  Residents residents;
  for (const pid_t pid : list_processes()) {
    const auto dir = ProcDir::open(pid);
    if (!dir || pid == getpid()) continue;
    auto status = dir->status();
    if (status && (status->has_memory || status->threads > 1))
      residents.push_back({pid, std::move(*status)});
  }
  return residents;
}

std::vector<pid_t> with_descendants(const Residents& among, std::vector<pid_t> pids) {
  std::multimap<pid_t, pid_t> children;
  for (const Resident& resident : among) children.emplace(resident.status.parent, resident.pid);
  std::set<pid_t> seen(pids.begin(), pids.end());
  for (size_t next = 0; next < pids.size(); ++next) {
    for (auto [child, end] = children.equal_range(pids[next]); child != end; ++child) {
      if (seen.insert(child->second).second) pids.push_back(child->second);
    }
  }
  return pids;
}

pid_t find_hottest(const std::vector<pid_t>& pids, std::vector<std::string>& warnings) {
  if (pids.size() == 1) return pids.front();
  std::map<pid_t, Nanos> before;
  for (const pid_t pid : pids) {
    if (const auto time = process_cpu_time(pid)) before.emplace(pid, *time);
  }
  // An interval spans several periods of a CPU quota (100 ms), in part of which a busy container
  // stands still. It goes on for longer while nothing stands out.
  constexpr auto kInterval = std::chrono::milliseconds(300);
  constexpr int kMostIntervals = 3;
  for (int intervals = 1;; ++intervals) {
    std::this_thread::sleep_for(kInterval);
    std::pair<Nanos, pid_t> now{};
    std::pair<Nanos, pid_t> ever{};
    for (const auto& [pid, start] : before) {
      const auto time = process_cpu_time(pid);
      if (!time) continue;
      now = std::max(now, {*time - start, pid});
      ever = std::max(ever, {*time, pid});
    }
    if (ever.second == 0) throw Error("--hottest: every selected process has exited");
    if (now.first >= intervals * kInterval / 10) return now.second;
    if (intervals < kMostIntervals) continue;
    if (now.first > Nanos(0)) return now.second;
    warnings.push_back(
        fmt::format("--hottest: none of the {} processes is using CPU now; taking {}, which has "
                    "used most so far",
                    before.size(), ever.second));
    return ever.second;
  }
}

}  // namespace hotstack
