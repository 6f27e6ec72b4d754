// When a SampledThread needs a new sample.
#include <utility>

#include "capture/ptrace/standing_tracer.h"
#include "record/sampler/sampled_thread.h"

namespace hotstack {
namespace {

constexpr Nanos kQuietAfter = std::chrono::seconds(1);
// A young thread's process may be about to exec or to end, and then nothing could be unwound.
constexpr uint64_t kYoung = 16;

}  // namespace

bool SampledThread::on_tick() {
  const uint64_t tick = process_.all.tick.number;
  if (ended() || std::exchange(latest_tick_, tick) == tick) return false;
  if (!pending()) {
    const Instant now = Clock::now();
    const auto schedstat = files_.schedstat();
    if (!schedstat && schedstat.error().gone()) {
      end();
      return true;
    }
    if (StandingTracer* standing_tracer = process_.all.stopper.standing_tracer();
        standing_tracer != nullptr) {
      if (std::exchange(standing_tracer_epoch_, standing_tracer->epoch()) !=
          standing_tracer->epoch())
        standing_tracer->attach(tid());
    }
    const auto* deferred = std::get_if<Deferred>(&state_);
    if (deferred != nullptr && schedstat && deferred->schedstat == *schedstat) return false;
    // It may have run between the last tick and the sample that came after it.
    if (sleeps_on(schedstat, now)) return !std::exchange(std::get<Asleep>(state_).ticked, true);
    if (schedstat) load_.note(*schedstat, now);
    if (identity_.announced()) files_.keep_open();
    // A thread that is found asleep at the start counts as having slept for long.
    if (identity_.announced() || tick > 0 || !process_.all.options.command.empty()) last_ran_ = now;
    state_ = Pending{tick, now, schedstat ? std::optional(*schedstat) : std::nullopt};
  }
  poll_pending();
  if (auto* asleep = std::get_if<Asleep>(&state_)) asleep->ticked = true;
  return true;
}

bool SampledThread::defer() {
  const auto schedstat = files_.schedstat();
  if (!schedstat || !std::holds_alternative<Awake>(state_) || latest_tick_) return false;
  load_.note(*schedstat, Clock::now());
  state_ = Deferred{process_.all.tick.number, *schedstat};
  return true;
}

bool SampledThread::catch_up() {
  const auto* deferred = std::get_if<Deferred>(&state_);
  if (deferred == nullptr) return false;
  const auto schedstat = files_.schedstat();
  latest_tick_.reset();
  if (!schedstat || deferred->schedstat != *schedstat) return on_tick();
  latest_tick_ = process_.all.tick.number;
  state_ = Pending{deferred->tick, Clock::now(), *schedstat};
  poll_pending();
  if (auto* asleep = std::get_if<Asleep>(&state_)) asleep->ticked = asleep->quiet = true;
  return true;
}

bool SampledThread::sleeps_on(const Result<Schedstat>& schedstat, Instant now) {
  auto* asleep = std::get_if<Asleep>(&state_);
  if (asleep == nullptr || !schedstat || asleep->schedstat != *schedstat) return false;
  if (asleep->quiet || now - last_ran_ < kQuietAfter) return true;
  asleep->quiet = true;
  // A new thread is often named by its creator, when it may already be asleep.
  if (last_ran_ != Instant{}) refresh_name();
  files_.let_rest();
  faults_.close();
  origins_.close();
  perf_.close();
  return true;
}

bool SampledThread::quiet() const {
  const auto* asleep = std::get_if<Asleep>(&state_);
  return asleep != nullptr ? asleep->quiet : std::holds_alternative<Deferred>(state_);
}

Urgency SampledThread::urgency() const {
  const auto* pending = std::get_if<Pending>(&state_);
  if (pending == nullptr) return Urgency::none;
  const bool routine = station_.awaited() && pending->attempts == 0 && samples_ >= kYoung;
  return routine ? Urgency::next_tick : Urgency::soon;
}

Nanos SampledThread::read_cpu_time() {
  const auto schedstat = files_.schedstat();
  return schedstat ? schedstat->cpu_time : cpu_time();
}

bool SampledThread::has_run() {
  const auto* asleep = std::get_if<Asleep>(&state_);
  const auto schedstat = files_.schedstat();
  return asleep == nullptr || !schedstat || asleep->schedstat != *schedstat;
}

void SampledThread::forget() {
  if (std::holds_alternative<Asleep>(state_)) state_ = Awake{};
}

}  // namespace hotstack
