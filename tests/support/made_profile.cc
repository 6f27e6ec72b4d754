#include "support/made_profile.h"

#include <algorithm>

#include "os/parse.h"

namespace hotstack::test {
namespace {

constexpr Nanos kPeriod = std::chrono::milliseconds(10);

Frame made_frame(std::string_view text, ModuleId module) {
  Frame frame{.module = module, .inlined = text.starts_with('+')};
  if (text.starts_with('!')) frame = {.kind = FrameKind::kernel};
  if (frame.inlined || frame.kind == FrameKind::kernel) text.remove_prefix(1);
  frame.function = take_until(text, '@');
  frame.file = take_until(text, ':');
  frame.line = parse_integer<uint32_t>(text).value_or(0);
  return frame;
}

}  // namespace

MadeProfile::MadeProfile() {
  profile.processes.push_back({.pid = 100, .name = "app", .executable = "/bin/app"});
  profile.stats.rate = 100;
}

MadeProfile& MadeProfile::thread(pid_t tid, const std::string& name) {
  profile.threads.push_back(
      {.process = static_cast<uint32_t>(profile.processes.size() - 1), .tid = tid, .name = name});
  return *this;
}

MadeProfile& MadeProfile::add(std::string_view stack, uint32_t count, ThreadState state,
                              StackEnd end, const KernelCall& call) {
  if (profile.threads.empty()) thread(100, "app");
  const ModuleId module = profile.modules.intern({.path = "/bin/app"});
  std::vector<FrameId> frames;
  while (!stack.empty()) {
    frames.push_back(profile.frames.intern(made_frame(take_until(stack, ';'), module)));
  }
  std::ranges::reverse(frames);
  Thread& last = profile.threads.back();
  last.append({.start = last.runs.empty() ? Nanos(0) : last.runs.back().end(),
               .period = kPeriod,
               .count = count,
               .stack = profile.stacks.intern(frames, end),
               .call = profile.calls.intern(call),
               .state = state,
               .cpu_time = state == ThreadState::running ? kPeriod * count : Nanos(0)});
  profile.stats.ticks = std::max(profile.stats.ticks, last.samples());
  profile.stats.duration = kPeriod * profile.stats.ticks;
  return *this;
}

}  // namespace hotstack::test
