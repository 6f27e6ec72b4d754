#include <fmt/format.h>

#include <optional>
#include <set>

#include "analyze/findings/detectors.h"

namespace hotstack {
namespace {

constexpr double kNearPercent = 90;
constexpr double kThrottledPercent = 20;

std::optional<Finding> throttle_finding(const Suspect& suspect, const Limit& limit) {
  const std::vector<Usage>& usage = suspect.process.facts.usage;
  if (usage.empty() || usage.back().periods < usage[0].periods ||
      usage.back().throttled_periods < usage[0].throttled_periods) {
    return std::nullopt;
  }
  const uint64_t periods = usage.back().periods - usage[0].periods;
  const uint64_t throttled = usage.back().throttled_periods - usage[0].throttled_periods;
  const double percent = percent_of(static_cast<double>(throttled), static_cast<double>(periods));
  if (throttled < 3 || percent < kThrottledPercent) return std::nullopt;
  const double cpus = static_cast<double>(limit.most) / 1000;
  Finding finding = suspect.finding(FindingKind::limit, {});
  finding.text = fmt::format(
      "Throttled: the cgroup of {}, {}, used up its quota of {:g} CPU{} and was held back in {} of "
      "{} periods.",
      process_words(suspect.process), limit.cgroup, cpus, cpus > 1 ? "s" : "", throttled, periods);
  finding.facts = {{"resource", "cpu"}, {"quota_cpus", cpus}, {"throttled_percent", percent}};
  return finding;
}

std::optional<Finding> near_limit_finding(const Suspect& suspect, const Limit& limit) {
  const double percent =
      percent_of(static_cast<double>(limit.used), static_cast<double>(limit.most));
  if (percent < kNearPercent) return std::nullopt;
  struct Wording {
    const char* resource;
    std::string_view noun;
    std::string_view ulimit;
  };
  constexpr Wording kWordings[] = {{"open-files", "open files", "-n"},
                                   {"threads", "threads", "-u"},
                                   {"memory", "of memory", "-d"},
                                   {"address-space", "of address space", "-v"}};
  const Wording& wording = kWordings[index_of(limit.resource)];
  const auto amount = [&](uint64_t value) {
    return limit.resource >= Resource::memory ? size_words(value) : std::to_string(value);
  };
  const std::string process = process_words(suspect.process);
  Finding finding = suspect.finding(FindingKind::limit, {});
  finding.text =
      fmt::format("{} a limit: {} has {} {}, of the {} that {} allows.",
                  limit.used >= limit.most ? "At" : "Near",
                  limit.cgroup.empty() ? process : "the cgroup of " + process, amount(limit.used),
                  wording.noun, amount(limit.most),
                  limit.cgroup.empty() ? fmt::format("ulimit {}", wording.ulimit) : limit.cgroup);
  if (limit.resource == Resource::open_files)
    finding.text += pile_words(suspect.process.facts.census, false);
  finding.facts = {{"resource", wording.resource},
                   {"used", static_cast<int64_t>(limit.used)},
                   {"limit", static_cast<int64_t>(limit.most)}};
  return finding;
}

}  // namespace

void find_limits(const std::vector<Suspect>& suspects, Findings& findings) {
  // A cgroup's limit is told once, however many of its processes were sampled.
  std::set<std::tuple<std::string_view, std::string_view, Resource>> told;
  for (const Suspect& suspect : suspects) {
    for (const Limit& limit : suspect.process.facts.limits) {
      auto finding = limit.resource == Resource::cpu ? throttle_finding(suspect, limit)
                                                     : near_limit_finding(suspect, limit);
      if (!finding) continue;
      if (!limit.cgroup.empty()) {
        if (!told.insert({suspect.process.host, limit.cgroup, limit.resource}).second) continue;
        finding->facts.push_back({"cgroup", limit.cgroup});
      }
      findings.push_back(std::move(*finding));
    }
  }
}

}  // namespace hotstack
