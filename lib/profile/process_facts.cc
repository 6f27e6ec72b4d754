#include "profile/process_facts.h"

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>

namespace hotstack {
namespace {

constexpr size_t kMostReadings = 512;
constexpr size_t kMostObjects = 16384;

// When the series is full, it is thinned to half of that at most, evenly over its time.
template <class Entry>
void extend_series(std::vector<Entry>& series, const std::vector<Entry>& later) {
  series.insert(series.end(), later.begin(), later.end());
  if (series.size() <= kMostReadings) return;
  const Nanos first = series.front().time;
  // As powers of two, the steps of one thinning are whole steps of those before.
  const auto span = static_cast<uint64_t>((series.back().time - first).count());
  const Nanos step(std::bit_ceil(span / (kMostReadings / 2) + 1));
  const Entry last = series.back();
  const auto same_step = [&](const Entry& a, const Entry& b) {
    return (a.time - first) / step == (b.time - first) / step;
  };
  series.erase(std::unique(series.begin(), series.end() - 1, same_step), series.end());
  series.push_back(last);
}

void keep_closest(std::vector<Limit>& limits, const Limit& later) {
  const auto known = std::ranges::find_if(limits, [&](const Limit& limit) {
    return limit.resource == later.resource && limit.cgroup == later.cgroup;
  });
  if (known == limits.end()) {
    limits.push_back(later);
  } else if (later.most != known->most || later.used >= known->used) {
    *known = later;
  }
}

void extend_objects(std::vector<WaitObject>& objects, const std::vector<WaitObject>& later) {
  if (later.empty()) return;
  using Key = std::tuple<pid_t, uint64_t, std::string>;
  std::map<Key, const WaitObject*> fresh;
  for (const WaitObject& object : later) {
    fresh[{object.tid, object.argument, object.syscall}] = &object;
  }
  // Only the latest entry of a call can go on: a descriptor may have been reused in between.
  std::vector<WaitObject> added;
  for (size_t i = objects.size(); i-- > 0 && !fresh.empty();) {
    WaitObject& known = objects[i];
    const auto entry = fresh.extract({known.tid, known.argument, known.syscall});
    if (!entry) continue;
    if (entry.mapped()->name == known.name) {
      known.until = entry.mapped()->until;
    } else {
      added.push_back(*entry.mapped());
    }
  }
  for (const auto& [key, object] : fresh) added.push_back(*object);
  objects.insert(objects.end(), added.begin(), added.end());
  if (objects.size() <= kMostObjects) return;
  // A thread keeps its last entry: one that has slept for an hour was seen once, long ago.
  std::map<pid_t, size_t> left;
  for (const WaitObject& object : objects) ++left[object.tid];
  size_t excess = objects.size() - kMostObjects / 2;
  std::erase_if(objects, [&](const WaitObject& object) {
    if (excess == 0 || (left[object.tid] == 1 && left.size() < kMostObjects * 3 / 4)) return false;
    --left[object.tid];
    --excess;
    return true;
  });
}

void extend_tallies(std::vector<CallTally>& tallies, const std::vector<CallTally>& later) {
  constexpr size_t kMostTallies = 256;
  // After such a pause the earlier calls were another affair.
  static constexpr Nanos kLongestPause = std::chrono::seconds(10);
  const auto key = [](const CallTally& t) {
    return std::tie(t.tid, t.syscall, t.result, t.object, t.by_children);
  };
  for (const CallTally& fresh : later) {
    const auto known = std::ranges::find(tallies, key(fresh), key);
    if (known == tallies.end()) {
      tallies.push_back(fresh);
    } else if (fresh.since - known->until > kLongestPause) {
      *known = fresh;
    } else {
      known->count += std::min(fresh.count, UINT32_MAX - known->count);
      known->until = fresh.until;
      if (fresh.interval > Nanos(0)) known->interval = fresh.interval;
    }
  }
  if (tallies.size() <= kMostTallies) return;
  std::ranges::sort(tallies, std::greater(), [](const CallTally& tally) {
    return tally.until + (tally.count > 1 ? kLongestPause : Nanos(0));
  });
  tallies.resize(kMostTallies / 2);
}

}  // namespace

const Channel* DescriptorCensus::channel(int fd) const {
  const auto found = std::ranges::find(channels, fd, &Channel::fd);
  return found == channels.end() ? nullptr : &*found;
}

void ProcessFacts::update(const ProcessFacts& later) {
  if (!later.environment.empty()) environment = later.environment;
  extend_series(usage, later.usage);
  for (const Limit& limit : later.limits) keep_closest(limits, limit);
  extend_objects(objects, later.objects);
  mutex_waits = later.mutex_waits;
  extend_series(mutex_holds, later.mutex_holds);
  forks = later.forks;
  lock_mentions = later.lock_mentions;
  extend_tallies(calls, later.calls);
  if (later.census.taken) census = later.census;
  disposition = later.disposition;
  title = later.title;
}

void ProcessFacts::update(RollCall later) {
  extend_series(roll.counts, later.counts);
  later.counts = std::move(roll.counts);
  roll = std::move(later);
}

void ProcessFacts::drop_before(Nanos time) {
  const auto old = [&](const auto& entry) { return entry.time < time; };
  std::erase_if(usage, old);
  std::erase_if(limits, old);
  std::erase_if(mutex_holds, old);
  std::erase_if(roll.counts, old);
  std::erase_if(calls, [&](const CallTally& tally) { return tally.until < time; });
}

}  // namespace hotstack
