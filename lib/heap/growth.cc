#include "heap/growth.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "analyze/stacks/own_frames.h"
#include "arch/machine.h"
#include "heap/glibc/chunk.h"

namespace hotstack::heap {
namespace {

constexpr int64_t kLeastSteadyGrowth = 2 << 20;

bool may_give(uint64_t asked, const Group& group) {
  // malloc rounds up, keeps a rest that is too small for a chunk, and maps whole pages of any size.
  constexpr uint64_t kLargestPage = 64 << 10;
  const bool mapped = group.largest % kPageSize == kPageSize - kHeaderSize;
  const uint64_t least = std::max((asked + 8 + 15) & ~uint64_t{15}, kLeastChunk) - 8;
  return asked <= group.largest && least + (mapped ? kLargestPage : 0) >= group.smallest;
}

// Of several that ask for that size, some may free what they get. One that does not is called
// about as often as the blocks become more.
std::vector<Source> sources_of(const Grown& grown, const Allocations& allocations) {
  std::vector<Allocation> fitting = allocations.seen;
  std::erase_if(fitting, [&](const Allocation& one) { return !may_give(one.size, grown.group); });
  std::ranges::stable_sort(fitting, std::greater(), &Allocation::calls);
  std::map<std::string, size_t> places;
  std::vector<Source> sources;
  for (const Allocation& one : fitting) {
    const auto [entry, added] =
        places.try_emplace(user_place(allocations.profile, one.stack), sources.size());
    if (added) sources.push_back({one.stack});
    sources[entry->second].calls += one.calls;
    sources[entry->second].all_calls += one.all_calls;
  }
  const double more = static_cast<double>(std::max<int64_t>(grown.blocks, 1));
  std::ranges::stable_sort(sources, {}, [&](const Source& source) {
    // Too few calls cannot explain it at all.
    return source.all_calls >= more ? source.all_calls / more
                                    : std::pow(more / source.all_calls, 2);
  });
  // The growth then comes through a function that has no probe, such as aligned_alloc.
  double all_calls = 0;
  for (const Source& source : sources) all_calls += source.all_calls;
  if (all_calls < more / 2) sources.clear();
  return sources;
}

}  // namespace

Allocations allocations_in(Profile probed) {
  Allocations allocations{std::move(probed)};
  for (const Probe& probe : allocations.profile.probes) {
    double scale = probe.on > Nanos{} ? in_seconds(probe.on + probe.off) / in_seconds(probe.on) : 1;
    // Hits that came too fast to be read have no stack.
    double with_stack = 0;
    for (const HitTally& tally : probe.tallies) with_stack += static_cast<double>(tally.count);
    if (with_stack > 0) scale *= 1 + static_cast<double>(probe.lost) / with_stack;
    for (const HitTally& tally : probe.tallies) {
      if (tally.count > 0)
        allocations.seen.push_back(
            {tally.stack, tally.size, tally.count, static_cast<double>(tally.count) * scale});
    }
  }
  return allocations;
}

Growth growth_between(const Report& first, const Report* middle, const Report& last, Nanos span,
                      const Allocations& allocations) {
  constexpr size_t kMostWithSources = 20;
  std::map<std::pair<std::string_view, uint64_t>, const Group*> earlier;
  for (const Group& group : first.groups) earlier[{group.content, group.size_class}] = &group;
  Growth growth{span, first.totals.bytes};
  for (const Group& group : last.groups) {
    const Group* old = earlier[{group.content, group.size_class}];
    const Grown grown{group,
                      static_cast<int64_t>(group.blocks - (old != nullptr ? old->blocks : 0)),
                      static_cast<int64_t>(group.bytes - (old != nullptr ? old->bytes : 0))};
    if (grown.bytes > 0) growth.groups.push_back(grown);
  }
  std::ranges::stable_sort(growth.groups, std::greater(), &Grown::bytes);
  for (size_t i = 0; i < std::min(growth.groups.size(), kMostWithSources); ++i)
    growth.groups[i].sources = sources_of(growth.groups[i], allocations);

  const auto rise = [](const Report& from, const Report& to) {
    return static_cast<int64_t>(to.totals.bytes - from.totals.bytes);
  };
  const int64_t whole = rise(first, last);
  growth.steady = middle != nullptr && whole >= kLeastSteadyGrowth &&
                  std::min(rise(first, *middle), rise(*middle, last)) >= whole / 5;
  return growth;
}

}  // namespace hotstack::heap
