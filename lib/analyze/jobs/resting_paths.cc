#include "analyze/jobs/resting_paths.h"

#include <algorithm>
#include <functional>
#include <map>

#include "analyze/stacks/own_frames.h"
#include "analyze/words.h"

namespace hotstack {
namespace {

uint64_t samples_since(const Run& run, Nanos since) {
  if (run.start >= since || run.period <= Nanos(0)) return run.count;
  return run.end() <= since ? 0 : std::max<int64_t>((run.end() - since) / run.period, 1);
}

}  // namespace

RestingPaths::RestingPaths(const Profile& profile, const View& view)
    : profile_(profile),
      view_{.lines = view.lines, .prune = view.prune},
      paths_(profile, view_, CallPaths::Cut::at_any_interface),
      stays_(profile.processes.size()) {
  std::vector<std::pair<Nanos, Nanos>> spans(stays_.size(), {Nanos::max(), Nanos(0)});
  for (const Thread& thread : profile.threads) {
    if (thread.runs.empty()) continue;
    auto& [begin, end] = spans[thread.process];
    begin = std::min(begin, thread.runs.front().start);
    end = std::max(end, thread.runs.back().end());
  }
  for (const Thread& thread : profile.threads) {
    if (thread.runs.empty()) continue;
    const auto& [begin, end] = spans[thread.process];
    Stay stay = find_stay(thread, begin + (end - begin) / 2);
    if (stay.run == nullptr) continue;
    std::vector<Stay>& stays = stays_[thread.process];
    const bool is_main = thread.tid == profile.processes[thread.process].pid;
    stays.insert(is_main ? stays.begin() : stays.end(), std::move(stay));
  }
}

RestingPaths::Stay RestingPaths::find_stay(const Thread& thread, Nanos since) {
  std::map<PathId, uint64_t> counts;
  uint64_t whole = 0;
  uint64_t partial = 0;
  for (const Run& run : thread.runs) {
    const uint64_t count = samples_since(run, since);
    if (count == 0) continue;
    const PathId path = paths_.of(run.stack);
    counts[path] += count;
    (paths_[path].partial ? partial : whole) += count;
  }
  // A stack that is cut has no path in common with a whole one, though the thread has not moved.
  std::erase_if(counts,
                [&](auto entry) { return paths_[entry.first].partial == (whole >= partial); });
  if (counts.empty()) return {};
  Stay stay{.thread = &thread, .samples = {counts.begin(), counts.end()}};
  stay.path = usual_path(stay);
  for (const Run& run : thread.runs) {
    const uint64_t count = samples_since(run, since);
    if (count == 0 || (stay.run != nullptr && count < samples_since(*stay.run, since))) continue;
    if (paths_.common(paths_.of(run.stack), stay.path) == stay.path) stay.run = &run;
  }
  return stay;
}

PathId RestingPaths::usual_path(const Stay& stay) const {
  uint64_t total = 0;
  for (const auto& entry : stay.samples) total += entry.second;
  // A path's id is above its parent's, so going down by id sums each before it is judged.
  std::map<PathId, uint64_t, std::greater<>> sums(stay.samples.begin(), stay.samples.end());
  for (;; sums.erase(sums.begin())) {
    const auto [path, count] = *sums.begin();
    if (count >= total - total / 10) return path;
    sums[paths_[path].parent] += count;
  }
}

double RestingPaths::share_in(uint32_t process, PathId path) const {
  double most = 0;
  for (const Stay& stay : stays_[process]) {
    double there = 0;
    double total = 0;
    for (const auto& [leaf, count] : stay.samples) {
      total += static_cast<double>(count);
      if (paths_.common(leaf, path) == path) there += static_cast<double>(count);
    }
    most = std::max(most, there / total);
  }
  return most;
}

bool RestingPaths::in_mpi(const Stay& stay) const {
  const Interface interface = paths_[stay.path].interface;
  if (interface != Interface::chosen) return interface == Interface::mpi;
  const std::vector<FrameId> path = frames(stay);
  return !path.empty() &&
         interface_of(profile_, profile_.frames[path.back()], {}) == Interface::mpi;
}

bool RestingPaths::in_mpi(uint32_t process) const {
  return std::ranges::any_of(stays_[process], [&](const Stay& stay) { return in_mpi(stay); });
}

std::vector<FrameId> RestingPaths::frames(const Stay& stay) const {
  std::vector<FrameId> frames = paths_.frames(stay.run->stack);
  const CallPaths::Path& path = paths_[stay.path];
  frames.resize(std::min<size_t>(frames.size(), path.depth - (path.partial ? 1 : 0)));
  return frames;
}

const Frame* RestingPaths::own_frame(const Stay& stay) const {
  std::vector<FrameId> path = frames(stay);
  if (!path.empty() && paths_[stay.path].interface != Interface::none) path.pop_back();
  for (; !path.empty(); path.pop_back()) {
    const Frame& frame = profile_.frames[path.back()];
    if (is_own_frame(profile_, frame)) return &frame;
  }
  return nullptr;
}

std::string RestingPaths::words(const Stay& stay) const {
  if (stay.path == PathId::root) return "no one place";
  const Frame* own = own_frame(stay);
  if (own == nullptr) return paths_.label(stay.path);
  if (paths_[stay.path].interface == Interface::none) return frame_words(*own);
  return profile_.frames[frames(stay).back()].function + ", called from " + frame_words(*own);
}

}  // namespace hotstack
