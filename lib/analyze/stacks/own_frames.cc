#include "analyze/stacks/own_frames.h"

#include <algorithm>

#include "analyze/words.h"
#include "os/parse.h"

namespace hotstack {

bool is_system_frame(const Profile& profile, const Frame& frame) {
  constexpr std::string_view kLibraries[] = {"libc.",       "libc-",       "libpthread", "ld-",
                                             "libstdc++",   "libc++",      "libgcc_s",   "[vdso]",
                                             "libjemalloc", "libtcmalloc", "libmimalloc"};
  // By name as well, for static programs and for what headers inline.
  constexpr std::string_view kPrefixes[] = {"__", "pthread_", "std::", "futex_", "lll_"};
  const std::string_view module =
      frame.module == ModuleId::none ? "" : base_name(profile.modules[frame.module].path);
  return frame.kind == FrameKind::kernel ||
         std::ranges::any_of(kLibraries, [&](auto name) { return module.starts_with(name); }) ||
         std::ranges::any_of(kPrefixes,
                             [&](auto name) { return frame.function.starts_with(name); });
}

bool is_own_frame(const Profile& profile, const Frame& frame) {
  return !is_system_frame(profile, frame) && frame.function != "_start";
}

bool reaches_program(const Profile& profile, StackId stack) {
  return std::ranges::any_of(profile.stacks.frames(stack), [&](FrameId id) {
    const Frame& frame = profile.frames[id];
    return is_own_frame(profile, frame) && frame.role != FrameRole::runtime;
  });
}

const Frame* telling_caller(const Profile& profile, StackId stack, const Frame& frame) {
  const auto tells = [&](const Frame& one) {
    return one.kind != FrameKind::unnamed && one.role != FrameRole::runtime;
  };
  if (tells(frame)) return nullptr;
  // Of a recursion, only the callers of the outermost call are sure to stay.
  const Frame* found = nullptr;
  bool passed = false;
  for (const FrameId id : profile.stacks.frames(stack)) {
    const Frame& one = profile.frames[id];
    if (one.function == frame.function) {
      passed = true;
      found = nullptr;
    } else if (passed && found == nullptr && tells(one) && is_own_frame(profile, one)) {
      found = &one;
    }
  }
  return found;
}

std::string own_place(const Profile& profile, StackId stack) {
  const Frame* in_runtime = nullptr;
  for (const FrameId id : profile.stacks.frames(stack)) {
    const Frame& frame = profile.frames[id];
    if (!is_own_frame(profile, frame)) continue;
    if (frame.role != FrameRole::runtime) return " in " + frame_words(frame);
    if (in_runtime == nullptr) in_runtime = &frame;
  }
  return in_runtime == nullptr ? "" : " in " + frame_words(*in_runtime);
}

}  // namespace hotstack
