#include "record/sampler/station_sampling.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "capture/safety/kernel_stack.h"
#include "os/seccomp.h"
#include "os/tasks/scheduling.h"

namespace hotstack {
namespace {

constexpr Nanos kCheckInterval = std::chrono::milliseconds(20);
// A tracer may be there for a moment or for good, so each pause is twice the last.
constexpr Nanos kShortestPause = std::chrono::milliseconds(10);
constexpr Nanos kLongestPause = std::chrono::seconds(1);
constexpr Nanos kKernelLoop = std::chrono::milliseconds(5);
// A stop that a stall made long says nothing about what the next will cost.
constexpr Nanos kLargestCharge = std::chrono::milliseconds(3);
constexpr int kMostRefusals = 3;
constexpr int kMostUnexplainedRefusals = 16;
constexpr int kMostUnknownStacks = 5;

}  // namespace

bool StationSampling::attachable(const ProcStat& stat, Instant now) const {
  return !stat.io_worker() && now >= no_stop_until_ && process_.all.stopper.can_stop();
}

// A station cannot preempt a real-time thread.
bool StationSampling::provable(const ProcStat& stat) const {
  return kernel_stacks_readable() && unknown_stacks_ < kMostUnknownStacks && !stat.realtime &&
         can_run_on(stat.cpu);
}

bool StationSampling::order(const std::shared_ptr<Stop>& stop) {
  if (!process_.all.stopper.begin(stop)) return false;
  order_ = {stop, std::max(Clock::now(), stop->at) + kCheckInterval};
  return true;
}

void StationSampling::abandon() {
  if (order_) order_->awaited = false;
  refusals_ = 0;
}

bool StationSampling::is_due_for_check(Instant now) {
  if (now < order_->next_check) return false;
  order_->next_check = now + kCheckInterval;
  return true;
}

bool StationSampling::loops_in_kernel(Nanos cpu_time) {
  // A real-time thread that is let go can preempt its station before that has answered.
  if (order_->stop->arrived) return false;
  std::optional<Nanos>& before = order_->cpu_when_interrupted;
  if (order_->stop->interrupted && !before) before = cpu_time;
  return cpu_time - before.value_or(cpu_time) >= kKernelLoop;
}

std::shared_ptr<Stop> StationSampling::take_done() {
  if (!order_ || !order_->stop->done) return nullptr;
  std::shared_ptr<Stop> stop = std::exchange(order_, std::nullopt)->stop;
  const StopAnswer& answer = stop->answer;
  process_.all.ticker.charge(stop->cpu, std::min(answer.cost, kLargestCharge));
  if (answer.held) {
    process_.send(message::Stopped{*answer.held});
    pause_ = {};
  }
  if (answer.method == Method::preempt) ++unknown_stacks_;
  if (answer.snapshot && answer.method != Method::proc) unknown_stacks_ = 0;
  return stop;
}

// ptrace says EPERM for a thread that is exiting, for one that has a tracer, and for lack of
// rights.
bool StationSampling::meet_refusal() {
  const auto status = files_.status();
  if (!status || status->dead()) return true;
  const auto tracer = ProcDir::open(status->tracer);
  const ProcStatus holder = tracer ? tracer->status().value_or({}) : ProcStatus{};
  // After an exec, our own stop of the thread under its former id may still be under way.
  if (holder.process == getpid()) return false;
  if (holder.parent == process_.pid()) process_.risks.saw_own_tracer();
  // A main thread that an exec has ended refuses too, and its id is then a live thread's.
  const bool explained = status->tracer != 0 || process_.refused || filtered_calls().ptrace;
  if (++refusals_ < (explained ? kMostRefusals : kMostUnexplainedRefusals)) return true;
  refused_ = status->tracer == 0;
  pause_ = refused_ ? kLongestPause : std::clamp(2 * pause_, kShortestPause, kLongestPause);
  no_stop_until_ = Clock::now() + pause_;
  if (holder.process != 0) {
    process_.all.walk.warn(
        fmt::format("{} (pid {}) traces process {}, so its running threads are sampled as with "
                    "--no-stop; to end that, detach it or run: kill {}",
                    holder.name, holder.process, process_.pid(), holder.process));
  }
  return true;
}

}  // namespace hotstack
