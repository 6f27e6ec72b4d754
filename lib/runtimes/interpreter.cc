#include "runtimes/interpreter.h"

#include <fmt/format.h>

#include <algorithm>

namespace hotstack {
namespace {

constexpr int kMostFailedWalks = 6;  // in a row, before a thread's stack is left native
constexpr size_t kUnstoppedWalks = 4;
// Each range costs as much as copying a few thousand bytes, and one that is missed several times
// more.
constexpr uint64_t kLikelyGrain = 4096;
constexpr size_t kRememberedWalks = 4;
constexpr size_t kMostLikelyRanges = 256;

std::vector<size_t> frames_of_loop(const EvalLoop& loop, const MixedStack& stack) {
  std::vector<size_t> indexes;
  for (auto at = eval_from(stack, 0, loop); at; at = eval_from(stack, *at + 1, loop)) {
    if (!stack.frames[*at].hidden) indexes.push_back(*at);
  }
  return indexes;
}

// Drops from `calls` what `other` does not confirm: all that a call has called, if it has moved.
void keep_confirmed(const CallReader& reader, std::vector<ScriptCall>& calls,
                    const std::vector<ScriptCall>& other) {
  auto [ours, theirs] = std::mismatch(calls.rbegin(), calls.rend(), other.rbegin(), other.rend());
  if (ours != calls.rend() && theirs != other.rend() && ours->site.code == theirs->site.code) {
    ours->site = reader.while_moving(ours->site);
    ++ours;
  }
  calls.erase(calls.begin(), ours.base());
}

}  // namespace

void Interpreter::prepare(pid_t tid, CopyPlan& plan) {
  Watched& thread = threads_[tid];
  thread.reader = reader_for(tid);
  if (!thread.reader) return;
  plan.also.insert(plan.also.end(), thread.likely.begin(), thread.likely.end());
  plan.followers.emplace_back([reader = thread.reader, settled = namer_.settled(),
                               most = host_.max_depth(),
                               target = host_.memory()](Snapshot& snapshot) {
    Reading reading(snapshot.memory, target);
    if (const auto calls = reader->walk(reading, snapshot.registers, most)) {
      SiteNamer::copy_unsettled(*reader, *calls, *settled, reading);
    }
  });
}

void Interpreter::describe(MixedStack& stack) {
  if (!stack.snapshot.has_registers()) return;
  Watched& thread = threads_[stack.tid];
  const bool in_loop = eval_from(stack, 0, loop_).has_value();
  bool shown = false;
  if (stack.snapshot.source != Snapshot::Source::perf) {
    shown = thread.reader && describe_held(thread, stack);
  } else if (in_loop) {
    stack.try_again = true;
    // Kernel frames and events belong to the snapshot's own moment.
    if (stack.of_event || !stack.snapshot.kernel_addresses.empty()) return;
    const auto reader = reader_for(stack.tid);
    shown = reader && describe_unstopped(*reader, stack);
  }
  if (shown) thread.failures = 0;
  if (shown || !in_loop) return;

  look_again(stack);
  if (thread.failures < kMostFailedWalks) {
    ++thread.failures;
    stack.try_again = true;
  } else {
    host_.warn(fmt::format(
        "some stacks lack their {0} frames: what {0} keeps of them failed a check, as when it is "
        "ending, is damaged, or was built with unusual options",
        language_));
  }
}

bool Interpreter::drop_unentered(std::vector<ScriptCall>& calls, const MixedStack& stack) const {
  const auto entries =
      static_cast<size_t>(std::ranges::count(calls, true, &ScriptCall::enters_loop));
  const bool unentered = is_complete(stack.end) && calls.front().enters_loop &&
                         entries == frames_of_loop(loop_, stack).size() + 1;
  if (unentered) calls.erase(calls.begin());
  return unentered;
}

bool Interpreter::describe_held(Watched& thread, MixedStack& stack) {
  const CopiedMemory& copy = stack.snapshot.memory;
  std::vector<AddressRange> read;
  Reading held(copy);
  held.log_to(read);
  auto calls = thread.reader->walk(held, stack.snapshot.registers, host_.max_depth());
  thread.walks.push_back(coarsen(std::move(read), kLikelyGrain));
  if (thread.walks.size() > kRememberedWalks) thread.walks.pop_front();
  read.clear();
  for (const auto& walk : thread.walks) read.insert(read.end(), walk.begin(), walk.end());
  thread.likely = coarsen(std::move(read), kLikelyGrain);
  if (thread.likely.size() > kMostLikelyRanges) thread.likely.resize(kMostLikelyRanges);
  if (!calls || calls->empty()) return false;

  const TargetMemory target = host_.memory();
  CopiedMemory later;
  Reading both(later, target);
  both.prefer(copy);
  const bool too_deep = calls->size() > host_.max_depth();
  refine(*calls, both, stack);
  const auto places = namer_.name(*thread.reader, *calls, copy);
  if (!places) return false;

  const std::vector<size_t> loops = frames_of_loop(loop_, stack);
  const auto entries =
      static_cast<size_t>(std::ranges::count(*calls, true, &ScriptCall::enters_loop));
  const bool in_step =
      too_deep ? entries < loops.size() || !is_complete(stack.end)
               : entries == loops.size() || (entries > loops.size() && !is_complete(stack.end));
  std::vector<NamedCall> named;
  size_t entry = 0;
  for (size_t i = 0; i < calls->size(); ++i) {
    Address anchor =
        entry < loops.size() ? stack.frames[loops[entry]].raw.registers.sp() : kOnNoFrame;
    if (too_deep && anchor != kOnNoFrame && (entry == entries || !in_step)) anchor = {};
    if (const auto place = (*places)[i]) named.push_back({*place, anchor});
    if (in_step && (*calls)[i].enters_loop) ++entry;
  }
  if (named.empty() || !interleave(named, loop_, host_, stack)) return false;
  if (!in_step && !too_deep && !loops.empty()) {
    for (size_t i = loops.front(); i <= loops.back(); ++i) stack.frames[i].hidden = true;
  }
  return true;
}

bool Interpreter::describe_unstopped(const CallReader& reader, MixedStack& stack) {
  const TargetMemory target = host_.memory();
  const size_t most = host_.max_depth();
  std::vector<AddressRange> read;
  const auto walk = [&](CopiedMemory& copy) {
    Reading reading(copy, target);
    reading.log_to(read);
    return reader.walk(reading, {}, most);
  };
  for (int attempt = 0; attempt < kMostFailedWalks; ++attempt) {
    CopiedMemory first;
    if (!walk(first)) continue;
    std::optional<std::vector<ScriptCall>> calls;
    size_t depth = 0;
    size_t sound = 0;
    const std::vector lists(kUnstoppedWalks, coarsen(std::move(read), kLikelyGrain));
    read = {};
    for (CopiedMemory& copy : copy_together(target, lists)) {
      const auto one = walk(copy);
      if (!one) continue;
      if (sound++ == 0) depth = one->size();
      if (!calls) calls = one;
      keep_confirmed(reader, *calls, *one);
    }
    if (!calls || sound + 1 < kUnstoppedWalks) continue;
    const std::vector<ScriptCall> read_first = *calls;
    auto places = namer_.name(reader, *calls, {});
    // Their code was alive if they still are.
    CopiedMemory last;
    const auto after = walk(last);
    if (!places || !after) continue;
    keep_confirmed(reader, *calls, *after);
    if (*calls != read_first) places = namer_.name(reader, *calls, {});
    if (!places) continue;

    const std::vector<size_t> loops = frames_of_loop(loop_, stack);
    if (loops.empty()) return false;
    Address root =
        is_complete(stack.end) ? stack.frames[loops.back()].raw.registers.sp() : kOnNoFrame;
    if (depth > most) root = {};
    std::vector<NamedCall> named;
    for (const std::optional<PlaceId>& place : *places) {
      if (place) named.push_back({*place, root});
    }
    if (named.empty()) continue;
    replace_native(named, calls->size() < depth, loop_, host_, stack);
    host_.warn(fmt::format(
        "some stacks lack the C frames below {}'s: their thread was not stopped, and had moved on "
        "by the time its calls were read",
        language_));
    return true;
  }
  return false;
}

}  // namespace hotstack
