#include "record/sampler.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "capture/sentry.h"
#include "os/scheduling.h"

namespace hotstack {
namespace {

// Stations wake nobody, since that would cost the target's CPU an interrupt. We look instead.
constexpr Nanos kFirstLook = std::chrono::microseconds(250);
constexpr Nanos kLatestLook = std::chrono::milliseconds(8);
// A tick's stops come this long after its start, which is the time for handing them out.
constexpr Nanos kLead = std::chrono::microseconds(400);
constexpr Nanos kLongestVigil = std::chrono::microseconds(300);
// Further ahead, a booked stop would keep Ctrl-C waiting, and the thread could be on another CPU.
constexpr Nanos kLongestBooking = std::chrono::milliseconds(25);
constexpr Nanos kLeisure = std::chrono::milliseconds(21);
constexpr Nanos kExitCheck = std::chrono::milliseconds(100);
// How long after the last tick its samples may take to come.
constexpr Nanos kLastWait = std::chrono::milliseconds(700);
constexpr Nanos kShortestSweepRest = std::chrono::milliseconds(100);
constexpr double kUnattendedBudget = 0.005;

}  // namespace

Sampler::Sampler(const RecordOptions& options, const Outset& outset, std::vector<Target> targets,
                 Outbox& outbox, Stopper& stopper, Namer& namer, FactGatherer& facts)
    : start_(outset.start),
      end_(options.duration > Nanos{} ? start_ + options.duration : Instant::max()),
      all_{options,
           outbox,
           stopper,
           facts,
           Places(outbox, namer),
           Ticker(start_, options.period(), outset.time,
                  options.unattended ? kUnattendedBudget : Ticker::kBudget)},
      next_tick_(outset.tick) {
  for (Target& target : targets) {
    known_.insert(target.pid);
    processes_.push_back(std::make_unique<SampledProcess>(all_, std::move(target)));
  }
}

void Sampler::stop() {
  stopping_ = true;
  wake_.post();
}

void Sampler::look(uint32_t number) {
  look_wanted_ = number;
  wake_.post();
}

void Sampler::await_owed(Instant deadline) {
  const auto under_way = [&] { return pursue() || (booked_ > 0 && !all_.stopper.settled()); };
  for (Nanos delay = kFirstLook; under_way() && Clock::now() < deadline;
       delay = std::min(delay * 2, kLatestLook)) {
    std::this_thread::sleep_for(delay);
  }
}

void Sampler::run() {
  wake_promptly();
  while (!ended_ && (all_.in_tick || begin_tick())) {
    // The list grows while we go through it, by the children that are found.
    for (; next_process_ < processes_.size(); ++next_process_) {
      if (processes_[next_process_]->pid() == left_alone_) continue;
      processes_[next_process_]->visit();
      adopt_children_of(*processes_[next_process_]);
    }
    finish_tick();
  }
  if (!ended_) ended_ = Clock::now();
  await_owed(*ended_ + kLastWait);
  for (const auto& process : processes_) process->give_up();
  all_.outbox.send(message::SamplingEnded{*ended_ - start_, all_.ticker.spared(),
                                          next_tick_ == all_.options.ticks});
  // A worker that waits for its command must leave no perf event on it.
  if (!all_.options.command.empty()) processes_.clear();
}

Instant Sampler::next_stop_time() const {
  return all_.ticker.due() + std::min(kLead, all_.options.period() / 2);
}

bool Sampler::begin_tick() {
  const RecordOptions& options = all_.options;
  const uint64_t most = options.dump ? 1 : options.ticks;
  if (most > 0 && next_tick_ >= most) return false;
  // There is always a first tick, however early the end comes.
  const bool handed_out = booked_ > 0 && booked_ == cpus_ - 1;
  const Instant start = handed_out ? next_stop_time() : all_.ticker.due();
  if (next_tick_ > 0 && !wait_until(start)) return false;
  while (paused_ && next_tick_ > 0 && look_wanted_ == looked_) {
    if (!wait_until(Clock::now() + kExitCheck)) return false;
  }
  looking_ = look_wanted_;
  all_.thorough = looking_ != looked_;
  if (all_.thorough) all_.ticker.hasten(Clock::now());
  all_.stop_at = next_stop_time();
  all_.outbox.send(all_.ticker.advance(next_tick_ > 0 ? Clock::now() : start_));
  all_.stopper.expect(next_stop_time());

  // Where the targets could use every CPU, our own work is at their expense too.
  const bool crowded = std::exchange(all_.running_threads, 0) >= cpus_;
  const auto before = std::exchange(cpu_time_, std::nullopt);
  if (crowded) cpu_time_ = own_cpu_time();
  if (crowded && before && !all_.thorough) {
    all_.ticker.charge_all(std::max(*cpu_time_ - *before, Nanos{}) / cpus_);
  }

  all_.tick = next_tick_++;
  all_.hurry = false;
  all_.in_tick = true;
  next_process_ = 0;
  if (const Sentry* sentry = all_.stopper.sentry()) {
    for (const pid_t pid : sentry->held_processes()) adopt(pid, Claim::by_sentry);
  }
  all_.file_stalls_passed = all_.modules.stalls_passed();
  if (all_.thorough) next_search_ = next_sweep_ = {};
  if (options.children) {
    find_stray_children();
    find_inherited_children();
  }
  return true;
}

// False if sampling is to end instead.
bool Sampler::wait_until(Instant time) {
  const auto all_ended = [&] { return std::ranges::all_of(processes_, &SampledProcess::ended); };
  bool owed = true;
  for (Nanos delay = kFirstLook;; delay = std::min(delay * 2, kLatestLook)) {
    const Instant now = Clock::now();
    if (stopping_ || now >= end_ || all_ended()) return false;
    if (now >= time || look_wanted_ != looked_) return true;
    // As a rule the answers can wait for the next tick, which saves a wake-up.
    const Instant look = owed ? std::max(now, all_.stop_at) + (all_.hurry ? delay : kLeisure)
                              : now + kExitCheck * (all_.options.unattended ? 5 : 1);
    wake_.wait_until(std::min({time, look, end_}));
    if (owed) {
      owed = pursue();
    } else if (look < time) {
      for (const auto& process : processes_) process->check_for_exit();
    }
  }
}

bool Sampler::pursue() {
  bool owed = false;
  for (size_t i = 0; i < processes_.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    owed = processes_[i]->pursue() || owed;
    adopt_children_of(*processes_[i]);
  }
  return owed;
}

// A thread that is let go finds a station on its CPU, and so the kernel moves it to an idle one.
// That costs it a wake-up and its caches, and puts it under our timers. If ours is the only CPU to
// spare, it is enough to be there at that moment.
void Sampler::keep_spare_cpu_taken() {
  const size_t stops = std::max(all_.stopper.stops_under_way(), std::exchange(booked_, 0));
  if (cpus_ < 2 || stops != cpus_ - 1) return;
  std::this_thread::sleep_until(all_.stop_at);
  const bool in_time = all_.stopper.stops_under_way() == stops;
  const Instant deadline = Clock::now() + kLongestVigil;
  while (!all_.stopper.settled() && Clock::now() < deadline) sched_yield();
  pursue();
  book_stops(in_time ? Release::attended : Release::unattended);
}

// With the next stops handed out now, the next tick needs one wake-up rather than two, and the
// stations find their work even if that wake-up is late.
void Sampler::book_stops(Release release) {
  const Instant at = next_stop_time();
  const bool last =
      stopping_ || at >= end_ || all_.options.dump || next_tick_ == all_.options.ticks;
  if (last || paused_ || all_.options.unattended || at >= Clock::now() + kLongestBooking) return;
  // Any other thread has to be looked at before the stops, which may change what it does.
  size_t active = 0;
  for (const auto& process : processes_) active += process->active_threads();
  if (active != cpus_ - 1) return;
  for (const auto& process : processes_) booked_ += process->book_stops(at, release);
}

void Sampler::finish_tick() {
  all_.in_tick = false;
  keep_spare_cpu_taken();
  // The id of a process that has ended may come back as a child's.
  std::erase_if(processes_, [&](const std::unique_ptr<SampledProcess>& process) {
    if (process->exited()) known_.erase(process->pid());
    return process->ended();
  });
  if (!all_.thorough) return;
  await_owed(Clock::now() + kLastWait);
  for (const auto& process : processes_) process->give_up();
  looked_ = looking_;
}

void Sampler::adopt(pid_t pid, Claim claim) {
  if (known_.contains(pid) || pid == getpid() || pid == getppid()) return;
  auto dir = ProcDir::open(pid);
  const auto status = dir ? dir->status() : dir.error();
  if (!status || status->process_ended()) return;
  const bool descends = status->parent == getpid() || known_.contains(status->parent);
  if (claim == Claim::by_parentage && !descends) return;
  // Descriptors are given out lowest first, and the last are needed for modules and brief reads.
  static const size_t most_files = raise_open_file_limit();
  if (static_cast<size_t>(dir->fd()) >= most_files / 8 * 7) {
    return all_.warn("some children are not sampled, within the limit of " +
                     std::to_string(most_files) + " open files; raise that (ulimit -Hn)");
  }
  known_.insert(pid);
  processes_.push_back(std::make_unique<SampledProcess>(all_, Target{pid, std::move(*dir)}));
}

void Sampler::adopt_children_of(SampledProcess& process) {
  for (const pid_t child : process.take_children()) adopt(child);
}

// Those that no visit finds: the orphans of our command, which come to us, and all of them on a
// kernel without `children` files.
void Sampler::find_stray_children() {
  const Instant began = Clock::now();
  if (began < next_search_) return;
  const auto ours = read_file("/proc/self/" + task_path(getpid(), "children"));
  for (const pid_t pid : ours ? parse_ids(*ours) : list_processes()) adopt(pid);
  next_search_ = began + (Clock::now() - began) * 50;
}

// A sleeping thread gets children from a sibling that ends, as a subreaper, and by CLONE_PARENT.
void Sampler::find_inherited_children() {
  const Instant began = Clock::now();
  if (began < next_sweep_) return;
  const Nanos cpu_before = own_cpu_time();
  for (const auto& process : processes_) process->note_all_children();
  const Nanos rest = (own_cpu_time() - cpu_before) * (all_.options.unattended ? 2000 : 500);
  next_sweep_ = began + std::max(rest, kShortestSweepRest);
}

}  // namespace hotstack
