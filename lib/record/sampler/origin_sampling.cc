#include "record/sampler/origin_sampling.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/syscall.h>

#include "arch/kernel_interface.h"
#include "walk/stack_walk.h"

namespace hotstack {
namespace {

constexpr int kMostOrigins = 200;
constexpr Nanos kOriginsTraced = std::chrono::seconds(10);
constexpr Nanos kOriginsUntraced = std::chrono::seconds(20);

Turns origin_streams(4);

std::string calls_that_make() {
  constexpr int kCalls[] = {SYS_openat,        SYS_socket,       SYS_socketpair,
                            SYS_pipe2,         SYS_accept,       SYS_accept4,
                            SYS_dup,           SYS_eventfd2,     SYS_epoll_create1,
                            SYS_inotify_init1, SYS_memfd_create, SYS_timerfd_create,
                            SYS_clone,         SYS_clone3};
  // Of the results of fcntl, those are no descriptors but the usual flags of one.
  return fmt::format("{} || (id == {} && ret > 2 && ret < {} && (ret < {} || ret > {}))",
                     fmt::join(kCalls, " || id == "), SYS_fcntl, 1 << 15, O_NONBLOCK,
                     O_NONBLOCK | O_RDWR);
}

}  // namespace

void OriginSampling::follow(const message::Sample& sample) {
  if (!stream_) {
    // The threads that pile up run once or twice, and must not take all the turns.
    constexpr int kFewestRuns = 3;
    const bool piles_up = process_.watch->has_growing_pile();
    if (sample.cpu_time == Nanos(0) || (!piles_up && !process_.watch->maps_more_and_more())) return;
    runs_ = std::min(runs_ + 1, kFewestRuns);
    if (runs_ < kFewestRuns || Clock::now() < until_) return;
    turn_ = origin_streams.take();
    if (!turn_) return;
    const std::string filter = fmt::format("ret >= 0 && (id == {})",
                                           piles_up ? calls_that_make() : std::to_string(SYS_mmap));
    stream_ = PerfStream::on_first_call_ends(tid_, filter, kMostOrigins).value_or(nullptr);
    until_ = Clock::now() + kOriginsTraced;
    if (!stream_) close();
    return;
  }
  for (const PerfStream::TracedCall& call : stream_->take_all()) {
    CopyPlan unused;
    StackWalk walk = walk_stack(call.snapshot, tid_, process_.walked, unused, Occasion::growth);
    walk.sample.thread = sample.thread;
    walk.sample.call.syscall = call.snapshot.call.syscall;
    const auto result = static_cast<int64_t>(call.snapshot.registers.get(kCallResult).value_or(0));
    process_.send(message::Grew{.sample = std::move(walk.sample), .result = result});
  }
  if (Clock::now() >= until_) close();
}

void OriginSampling::close() {
  if (!turn_) return;
  stream_.reset();
  turn_.reset();
  until_ = Clock::now() + kOriginsUntraced;
}

}  // namespace hotstack
