#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "profile/profile.h"
#include "profile/views/pattern.h"

namespace hotstack {

enum class StateFilter { all, running, waiting };

// What part of a profile to show, and how to group it.
struct View {
  StateFilter state = StateFilter::all;
  // Of several patterns, any one is enough.
  std::vector<Pattern> threads;
  std::vector<Pattern> include;
  std::vector<Pattern> exclude;
  bool inlined = true;
  bool kernel = false;
  bool tasks = false;  // in the place of the threads that carry them
  std::string ranks;   // only to be told: --ranks has cut the profile itself

  bool by_thread = false;
  bool lines = false;
  bool reverse = false;
  std::vector<std::string> prune;  // prefixes of the functions at which classes and trees end
  std::optional<size_t> top;       // how many stacks the text shows; 0 is all

  bool shows(const Frame& frame) const {
    return (inlined || !frame.inlined) && (kernel || frame.kind != FrameKind::kernel);
  }
};

// The runs and frames of `profile` that `view` keeps. Threads stay, without runs if none is kept.
Profile apply_view(const Profile& profile, const View& view);

bool keeps_any_sample(const Profile& profile, const View& view);

// The name under which a frame is grouped and matched: `function`, `function (file:line)` with
// `view.lines`, or `function_[k]` in the kernel.
std::string frame_label(const Frame& frame, const View& view);

// The root frame that stands for a thread under `view.by_thread`: `name (tid)`.
std::string thread_label(const Thread& thread);

// Whether `include` and `exclude` keep a stack of these frames.
bool passes_patterns(const Profile& profile, const View& view, std::span<const FrameId> frames);

}  // namespace hotstack
