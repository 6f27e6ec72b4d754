#include "analyze/verdict/heat.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyze/findings/progress.h"
#include "analyze/stacks/own_frames.h"

namespace hotstack {
namespace {

// The innermost function that has a name, and is not the system's if any is not.
const Frame* working_frame(const Profile& profile, StackId stack) {
  const Frame* fallback = nullptr;
  for (const FrameId id : profile.stacks.frames(stack)) {
    const Frame& frame = profile.frames[id];
    if (frame.kind == FrameKind::unnamed || frame.kind == FrameKind::kernel ||
        frame.function.starts_with('['))
      continue;
    if (!is_plumbing(profile, frame)) return &frame;
    if (fallback == nullptr) fallback = &frame;
  }
  const bool only_starts = fallback != nullptr && (fallback->function.starts_with("__libc_start") ||
                                                   fallback->function == "start_thread");
  return only_starts ? nullptr : fallback;
}

}  // namespace

std::string Heat::words() const {
  const double percent = cpu_percent();
  return (percent > 150 ? fmt::format("{:.1f} CPUs", percent / 100)
                        : fmt::format("{:.{}f}% of a CPU", percent, percent < 1 ? 1 : 0)) +
         place;
}

Heat heat_of(std::span<const Suspect> suspects) {
  Heat heat;
  std::map<StackId, std::pair<uint64_t, pid_t>> stacks;
  Nanos most{-1};
  for (const Suspect& suspect : suspects) {
    const Nanos before = heat.cpu;
    heat.span = std::max(heat.span, suspect.end);
    for (const Thread* thread : suspect.threads) {
      for (const Run& run : thread->runs) {
        heat.cpu += run.cpu_time;
        if (run.state == ThreadState::running)
          stacks[run.stack] = {stacks[run.stack].first + run.count, thread->tid};
      }
    }
    if (heat.cpu - before <= most || suspect.threads.empty()) continue;
    most = heat.cpu - before;
    heat.hottest = &suspect;
  }
  if (suspects.size() == 1) heat.span = suspects[0].span();

  const Profile& profile = suspects[0].profile;
  struct Share {
    uint64_t samples = 0;
    uint64_t most = 0;
    const Frame* frame = nullptr;
    pid_t tid = 0;
  };
  std::map<std::string_view, Share> functions;
  uint64_t most_polling = 0;
  uint64_t named = 0;
  for (const auto& [stack, seen] : stacks) {
    const auto [samples, tid] = seen;
    heat.samples += samples;
    if (const std::string wait = polled_wait(profile, stack); !wait.empty()) {
      heat.polling += samples;
      if (samples > most_polling) heat.polled = wait + caller_of_polled_wait(profile, stack);
      most_polling = std::max(most_polling, samples);
    }
    const Frame* frame = working_frame(profile, stack);
    if (frame == nullptr) continue;
    named += samples;
    Share& share = functions[frame->function];
    share.samples += samples;
    if (samples > share.most) share = {share.samples, samples, frame, tid};
  }
  const auto top =
      std::ranges::max_element(functions, {}, [](auto& entry) { return entry.second.samples; });
  if (named * 2 <= heat.samples || (heat.samples < 10 && !suspects[0].is_snapshot())) return heat;
  const double percent =
      percent_of(static_cast<double>(top->second.samples), static_cast<double>(heat.samples));
  const std::string function = frame_words(*top->second.frame);
  heat.place = percent >= 50  ? ", mostly in " + function
               : percent < 20 ? ", spread over many functions"
                              : fmt::format(", spread over many functions, with {:.0f}% in {}",
                                            percent, function);
  heat.tids = {top->second.tid};
  return heat;
}

}  // namespace hotstack
