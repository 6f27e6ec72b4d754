#include "facts/resources.h"

#include <unistd.h>

#include <algorithm>

#include "os/keyed_text.h"
#include "os/parse.h"
#include "os/proc/foreign_cgroups.h"
#include "os/proc/proc_dir.h"
#include "os/proc/recent_answer.h"

namespace hotstack {
namespace {

std::optional<Limit> memory_limit(const CgroupPlace& place) {
  const auto most_v1 = place.limit("memory.limit_in_bytes");
  const auto most = most_v1 ? most_v1 : place.limit("memory.max");
  if (!most) return std::nullopt;
  const auto used = place.number(most_v1 ? "memory.usage_in_bytes" : "memory.current");
  const auto stat = read_file(place.folder + "memory.stat");
  if (!used || !stat) return std::nullopt;
  // Caches fill whatever room there is, and give it up when it is needed.
  const std::string prefix = most_v1 ? "total_" : "";
  uint64_t cached = 0;
  for (const char* key : {"active_file ", "inactive_file ", "slab_reclaimable "}) {
    cached += number_after(*stat, prefix + key).value_or(0);
  }
  // Version 1 does not tell what part of the kernel's memory is cache.
  if (most_v1) cached += place.number("memory.kmem.usage_in_bytes").value_or(0);
  return Limit{
      .resource = Resource::memory, .used = *used - std::min(*used, cached), .most = *most};
}

// In thousandths of a CPU.
std::optional<uint64_t> cpu_quota(const CgroupPlace& place) {
  const std::string both = read_file(place.folder + "cpu.max").value_or("");
  std::string_view words = both;
  const auto quota =
      both.empty() ? place.number("cpu.cfs_quota_us") : parse_integer<uint64_t>(take_word(words));
  if (!quota) return std::nullopt;
  const auto period =
      both.empty() ? place.number("cpu.cfs_period_us") : parse_integer<uint64_t>(take_word(words));
  if (period.value_or(0) == 0) return std::nullopt;
  return *quota * 1000 / *period;
}

void add_own_limits(std::optional<uint64_t> open, std::string_view status, std::string_view text,
                    std::vector<Limit>& limits) {
  const auto add = [&](Resource resource, std::string_view key, std::optional<uint64_t> used) {
    const auto most = number_after(text, key);
    if (most && used) limits.push_back({.resource = resource, .used = *used, .most = *most});
  };
  add(Resource::open_files, "Max open files", open);
  add(Resource::address_space, "Max address space",
      number_after(status, "VmSize:").value_or(0) << 10);
  add(Resource::memory, "Max data size", number_after(status, "VmData:").value_or(0) << 10);
  // This one counts all the threads of a user, so the process's own are the least that it can be.
  // It does not bind root.
  if (number_after(status, "Uid:") != 0) {
    add(Resource::threads, "Max processes", number_after(status, "Threads:"));
  }
}

// Run inside a container, hotstack's two processes count against its limits too.
void take_out_own_use(std::vector<Limit>& limits) {
  if (limits.empty()) return;
  static const std::vector<Limit> shared =
      read_cgroup_limits(parse_cgroups(read_file("/proc/self/cgroup").value_or(""))).limits;
  for (Limit& limit : limits) {
    const auto same = [&](const Limit& own) {
      return own.resource == limit.resource && own.cgroup == limit.cgroup;
    };
    if (limit.resource == Resource::cpu || std::ranges::none_of(shared, same)) continue;
    for (const pid_t pid : {getpid(), getppid()}) {
      const std::string status = read_proc_file(pid, "status");
      const uint64_t own = limit.resource == Resource::threads
                               ? number_after(status, "Threads:").value_or(0)
                               : number_after(status, "RssAnon:").value_or(0) << 10;
      limit.used -= std::min(limit.used, own);
    }
  }
}

CgroupLimits limits_for_others(const ProcDir& thread) {
  const std::string memberships = thread.read("cgroup").value_or("");
  thread_local RecentAnswer<std::string, CgroupLimits> recent(std::chrono::milliseconds(100));
  return recent.to(memberships, [&] {
    CgroupLimits found =
        read_cgroup_limits(parse_cgroups(memberships), cgroup_mounts_for(thread, memberships));
    take_out_own_use(found.limits);
    return found;
  });
}

}  // namespace

CgroupLimits read_cgroup_limits(const std::vector<CgroupMembership>& memberships,
                                const std::vector<CgroupMount>& mounts) {
  CgroupLimits found;
  for (const CgroupPlace& place : cgroups_upward(memberships, "memory", mounts)) {
    if (auto limit = memory_limit(place)) found.limits.emplace_back(*limit).cgroup = place.name;
  }
  for (const CgroupPlace& place : cgroups_upward(memberships, "pids", mounts)) {
    const auto most = place.limit("pids.max");
    const auto used = most ? place.number("pids.current") : std::nullopt;
    if (used) found.limits.push_back({Resource::threads, {}, *used, *most, place.name});
  }
  std::optional<Limit> tightest;
  for (const CgroupPlace& place : cgroups_upward(memberships, "cpu", mounts)) {
    const auto quota = cpu_quota(place);
    // Of equal quotas the outer one, which others share, runs out first.
    if (!quota || (tightest && tightest->most < *quota)) continue;
    tightest = {Resource::cpu, {}, 0, *quota, place.name};
    found.cpu_stat = place.folder + "cpu.stat";
  }
  if (tightest) found.limits.push_back(*tightest);
  return found;
}

void ResourceMeter::read(const ProcDir& thread, Nanos now, bool with_limits, ProcessFacts& facts,
                         FreshReadings& fresh) {
  const std::string& status = fresh.status = thread.read("status").value_or("");
  const auto anonymous = number_after(status, "RssAnon:");
  if (!anonymous) return;
  // Before Linux 6.2, counting them is listing them.
  constexpr uint64_t kManyFiles = 4096;
  if (with_limits || open_files_ < kManyFiles) {
    const auto count = thread.open_file_count();
    open_files_ = count ? std::optional(*count) : std::nullopt;
  }
  if (with_limits) {
    CgroupLimits cgroups = limits_for_others(thread);
    cpu_stat_ = std::move(cgroups.cpu_stat);
    facts.limits = std::move(cgroups.limits);
    fresh.limits = thread.read("limits").value_or("");
    add_own_limits(open_files_, status, fresh.limits, facts.limits);
    for (Limit& limit : facts.limits) limit.time = now;
  }
  const std::string cpu = cpu_stat_.empty() ? "" : read_file(cpu_stat_).value_or("");
  const std::string io = thread.read("io").value_or("");
  uint64_t moved = 0;
  for (const char* key : {"rchar:", "wchar:", "read_bytes:", "write_bytes:"}) {
    moved += number_after(io, key).value_or(0);
  }
  const auto cpu_time = process_cpu_time(number_after(status, "Tgid:").value_or(0));
  facts.usage.push_back({now, (*anonymous + number_after(status, "VmSwap:").value_or(0)) << 10,
                         number_after(cpu, "nr_periods ").value_or(0),
                         number_after(cpu, "nr_throttled ").value_or(0),
                         number_after(status, "VmRSS:").value_or(0) << 10, moved,
                         cpu_time.value_or(Nanos{}), static_cast<uint32_t>(open_files_.value_or(0)),
                         number_after<uint32_t>(status, "Threads:").value_or(0),
                         number_after(status, "VmSize:").value_or(0) << 10});
}

}  // namespace hotstack
