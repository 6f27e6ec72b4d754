#include "facts/calls/failure_trace.h"

#include <fmt/format.h>
#include <sys/syscall.h>

#include <algorithm>

#include "arch/kernel_interface.h"

namespace hotstack {
namespace {

// Each call of a traced thread costs it about 0.1 µs, so a busy one is traced only now and then.
constexpr Nanos kBurst = std::chrono::milliseconds(50);
constexpr Nanos kBetweenBursts = std::chrono::milliseconds(1200);
constexpr Nanos kLongestNap = std::chrono::seconds(10);

Turns traced_threads(32);

// Failures, but for those that are part of any program's routine; what gives descriptors their
// names; and the ends of children.
const std::string& calls_of_interest() {
  static const std::string filter = fmt::format(
      "(ret < 0 && ret > -512 && id != {} && ret != -{} && ret != -{} && ret != -{} && "
      "(ret != -{} || id == {} || id == {} || id == {} || id == {})) || "
      "id == {} || id == {} || id == {} || id == {} || (id == {} && ret > 0)",
      SYS_futex, EINTR, ENOTTY, ESPIPE, EAGAIN, SYS_flock, SYS_fcntl, SYS_clone, SYS_clone3,
      SYS_openat, SYS_socket, SYS_connect, SYS_getsockopt, SYS_wait4);
  return filter;
}

// The start of the call that ends in `end`, if it is among `starts`.
const PerfStream::TracedCall* start_of(const Snapshot& end,
                                       std::span<const PerfStream::TracedCall> starts) {
  const auto after = std::ranges::upper_bound(starts, end.taken, {},
                                              [](const auto& one) { return one.snapshot.taken; });
  if (after == starts.begin()) return nullptr;
  KernelCall call = after[-1].snapshot.call;
  if (!end.registers.get(kFirstCallArgument)) call.arguments[0] = end.call.arguments[0];
  return call == end.call ? &after[-1] : nullptr;
}

}  // namespace

void FailureTrace::take_calls(pid_t tid, Traced& traced, Instant start,
                              std::vector<SeenCall>& calls) {
  const auto take = [](const std::shared_ptr<PerfStream>& stream) {
    return stream ? stream->take_all() : std::vector<PerfStream::TracedCall>();
  };
  auto ends = take(traced.stream);
  const auto starts = take(traced.starts);
  const auto paths = take(traced.paths);
  for (PerfStream::TracedCall& end : ends) {
    Snapshot& snapshot = end.snapshot;
    if (const auto* begun = start_of(snapshot, starts)) snapshot.call = begun->snapshot.call;
    const Address sp = snapshot.registers.sp();
    SeenCall& call =
        calls.emplace_back(SeenCall{.seen = {tid, snapshot.taken - start, snapshot.call},
                                    .result = snapshot.registers.get(kCallResult),
                                    .stack_start = sp,
                                    .stack = std::string(snapshot.memory.bytes_at(sp, SIZE_MAX)),
                                    .traced = true});
    if (const auto* begun = start_of(snapshot, paths)) call.path = begun->path;
    // An interpreter has freed the path long before it could be read from memory.
    if (!traced.paths && call.result < 0 && ObjectFinder::path_argument(snapshot.call) &&
        ++traced.path_failures[snapshot.call.syscall] == 2) {
      traced.paths = PerfStream::on_paths_of(tid, snapshot.call.syscall).value_or(nullptr);
    }
  }
}

std::vector<SeenCall> FailureTrace::read(const std::map<pid_t, Activity>& active, Instant start) {
  const Instant now = Clock::now();
  std::vector<SeenCall> calls;
  for (auto& [tid, traced] : threads_) {
    if (!traced.stream) continue;
    take_calls(tid, traced, start, calls);
    if (now < traced.until) continue;
    traced.turn.reset();
    traced.stream.reset();
    traced.starts.reset();
    traced.paths.reset();
    traced.until = now + kBetweenBursts;
  }
  std::erase_if(threads_,
                [&](const auto& entry) { return now - entry.second.active > kLongestNap; });

  for (const auto& [tid, activity] : active) {
    Traced& traced = threads_[tid];
    traced.active = now;
    const bool busy = activity.running > activity.asleep + 1;
    if (!busy) traced.naps += activity.on_timer ? 2 : 1;
    if (traced.stream) {
      traced.until = busy ? std::min(traced.until, now + kBurst) : now + kLongestNap;
    } else if ((busy ? activity.in_kernel : traced.naps >= 2) && now >= traced.until) {
      traced.turn = traced_threads.take();
      if (traced.turn)
        traced.stream = PerfStream::on_call_ends(tid, calls_of_interest()).value_or(nullptr);
      if (!traced.stream) traced.turn.reset();
      if (kResultReplacesArgument && traced.stream)
        traced.starts = PerfStream::on_call_starts(tid).value_or(nullptr);
      refused_ = !traced.stream && !traced_threads.any_taken();
      for (const auto& [syscall, failures] : traced.path_failures) {
        if (traced.stream && !traced.paths && failures >= 2) {
          traced.paths = PerfStream::on_paths_of(tid, syscall).value_or(nullptr);
        }
      }
      traced.until = now + (!traced.stream ? kBetweenBursts : busy ? kBurst : kLongestNap);
    }
  }
  return calls;
}

}  // namespace hotstack
