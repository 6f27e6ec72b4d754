#include "analyze/jobs/classes.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "analyze/jobs/resting_paths.h"
#include "os/parse.h"

namespace hotstack {

std::vector<ProcessClass> classify(const Profile& profile, const View& view) {
  return classify(RestingPaths(profile, view));
}

std::vector<ProcessClass> classify(const RestingPaths& resting) {
  const Profile& profile = resting.profile();
  const std::vector<MemberId> ids = process_ids(profile);
  std::vector<uint32_t> order(ids.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](uint32_t a, uint32_t b) { return ids[a] < ids[b]; });

  std::vector<ProcessClass> classes;
  std::map<std::tuple<IdKind, bool, int, std::string_view, std::set<PathId>>, size_t> known;
  for (const uint32_t index : order) {
    const auto stays = resting.of(index);
    if (stays.empty()) continue;
    const Process& process = profile.processes[index];
    std::set<PathId> places;
    for (const RestingPaths::Stay& stay : stays) places.insert(stay.path);
    const auto [entry, is_new] =
        known.try_emplace({ids[index].kind, process.exited, process.outcome.signal,
                           program_of(process), std::move(places)},
                          classes.size());
    if (is_new) {
      classes.push_back(
          {.representative = index, .exited = process.exited, .place = resting.words(stays[0])});
    }
    ProcessClass& found = classes[entry->second];
    found.processes.push_back(index);
    if (found.ids.empty() || found.ids.back() != ids[index]) found.ids.push_back(ids[index]);
  }
  std::ranges::stable_sort(classes, [](const ProcessClass& a, const ProcessClass& b) {
    return std::tuple(a.ids[0].kind, a.exited, b.ids.size()) <
           std::tuple(b.ids[0].kind, b.exited, a.ids.size());
  });
  return classes;
}

std::string_view program_of(const Process& process) {
  return process.executable.empty() ? process.name : base_name(process.executable);
}

}  // namespace hotstack
