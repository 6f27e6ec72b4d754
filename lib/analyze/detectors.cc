#include "analyze/detectors.h"

#include <algorithm>
#include <cmath>

#include "os/parse.h"

namespace hotstack {
namespace {

// Whether the frame is of a language's runtime or of Java's own library. Neither is the place to
// name while the stack has a frame of the program.
bool is_runtime_frame(const Profile& profile, const Frame& frame) {
  constexpr std::string_view kPackages[] = {"java.", "jdk.", "sun."};
  constexpr std::string_view kModules[] = {"python3",  "libpython3", "libjvm.",
                                           "libjava.", "libjli.",    "libjulia"};
  const auto begins = [](std::string_view text, const auto& starts) {
    return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
  };
  if (frame.kind == FrameKind::java) return begins(frame.function, kPackages);
  if (frame.kind == FrameKind::jit) return frame.function == "call_stub";
  return frame.module != ModuleId::none && frame.kind != FrameKind::python &&
         frame.kind != FrameKind::julia &&
         begins(base_name(profile.modules[frame.module].path), kModules);
}

}  // namespace

const Thread* Suspect::thread(pid_t tid) const {
  const auto found = std::ranges::find(threads, tid, &Thread::tid);
  return found == threads.end() ? nullptr : *found;
}

Finding Suspect::finding(FindingKind kind, const ThreadList& about) const {
  Finding made{.kind = kind, .pid = process.pid};
  made.processes = {static_cast<uint32_t>(&process - profile.processes.data())};
  for (const Thread* member : about) made.tids.push_back(member->tid);
  return made;
}

double percent_of(double part, double whole) {
  return whole <= 0 ? 0 : std::round(1000 * part / whole) / 10;
}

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

std::string own_place(const Profile& profile, StackId stack) {
  const Frame* in_runtime = nullptr;
  for (const FrameId id : profile.stacks.frames(stack)) {
    const Frame& frame = profile.frames[id];
    if (is_system_frame(profile, frame) || frame.function == "_start") continue;
    if (!is_runtime_frame(profile, frame)) return " in " + frame_words(frame);
    if (in_runtime == nullptr) in_runtime = &frame;
  }
  return in_runtime == nullptr ? "" : " in " + frame_words(*in_runtime);
}

}  // namespace hotstack
