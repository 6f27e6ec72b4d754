#include "os/limits/headroom.h"

#include <algorithm>
#include <span>

#include "os/keyed_text.h"

namespace hotstack {
namespace {

using HeadroomReader = std::optional<Headroom> (*)(const CgroupPlace&);

// The files that hold a limit, and its use.
struct Gauge {
  const char* most;
  const char* used;
};

void keep_tighter(std::optional<Headroom>& tightest, const std::optional<Headroom>& other) {
  if (other && (!tightest || other->left < tightest->left)) tightest = other;
}

uint64_t reclaimable_memory(const CgroupPlace& place) {
  const std::string stat = read_file(place.folder + "memory.stat").value_or("");
  // Version 1 has the sums over a subtree under other names. It does not tell what part of the
  // kernel's memory is cache, so none of that counts.
  const auto amount = [&](const std::string& v1, const std::string& v2) {
    return number_after(stat, "total_" + v1 + " ")
        .value_or(number_after(stat, v2 + " ").value_or(0));
  };
  const uint64_t files =
      amount("active_file", "active_file") + amount("inactive_file", "inactive_file");
  // Mapped files may be code in use, which would be read again at once, or data that is long cold.
  return files - std::min(files, amount("mapped_file", "file_mapped")) / 2 +
         number_after(stat, "slab_reclaimable ").value_or(0);
}

std::optional<Headroom> read_gauge(const CgroupPlace& place, Gauge gauge,
                                   uint64_t (*reclaimable)(const CgroupPlace&)) {
  const auto most = place.limit(gauge.most);
  const auto used = most ? place.number(gauge.used) : std::nullopt;
  if (!used) return std::nullopt;
  const uint64_t held = *used - std::min(*used, reclaimable(place));
  return Headroom{*most - std::min(*most, held), *most, place.name, gauge.most};
}

std::optional<Headroom> memory_headroom(const CgroupPlace& place) {
  std::optional<Headroom> tightest;
  // Above memory.high nobody is killed, but the whole cgroup is made to wait.
  for (const Gauge gauge : {Gauge{"memory.max", "memory.current"},
                            {"memory.high", "memory.current"},
                            {"memory.limit_in_bytes", "memory.usage_in_bytes"},
                            {"memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes"}}) {
    keep_tighter(tightest, read_gauge(place, gauge, reclaimable_memory));
  }
  return tightest;
}

std::optional<Headroom> task_headroom(const CgroupPlace& place) {
  return read_gauge(place, {"pids.max", "pids.current"},
                    [](const CgroupPlace&) { return uint64_t{0}; });
}

std::optional<Headroom> tightest_of(std::span<const CgroupPlace> places, HeadroomReader read) {
  std::optional<Headroom> tightest;
  for (const CgroupPlace& place : places) keep_tighter(tightest, read(place));
  return tightest;
}

}  // namespace

SharedCgroups::SharedCgroups(const Memberships& own,
                             const std::function<std::vector<Memberships>()>& others,
                             const std::vector<CgroupMount>& mounts) {
  std::optional<std::vector<Memberships>> theirs;
  const auto shared = [&](std::string_view controller, HeadroomReader read) {
    std::vector<CgroupPlace> places = cgroups_upward(own, controller, mounts);
    std::erase_if(places, [&](const CgroupPlace& place) {
      if (!read(place)) return true;
      if (!theirs) theirs = others();
      return std::ranges::none_of(*theirs, [&](const Memberships& other) {
        return std::ranges::count(cgroups_upward(other, controller, mounts), place.folder,
                                  &CgroupPlace::folder) > 0;
      });
    });
    return places;
  };
  memory_ = shared("memory", memory_headroom);
  tasks_ = shared("pids", task_headroom);
}

std::optional<Headroom> SharedCgroups::memory() const {
  return tightest_of(memory_, memory_headroom);
}

std::optional<Headroom> SharedCgroups::tasks() const { return tightest_of(tasks_, task_headroom); }

}  // namespace hotstack
