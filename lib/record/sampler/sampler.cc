#include "record/sampler/sampler.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "capture/ptrace/standing_tracer.h"
#include "os/tasks/scheduling.h"

namespace hotstack {
namespace {

// Stations wake nobody, since that would cost the target's CPU an interrupt. We look instead.
constexpr Nanos kFirstPoll = std::chrono::microseconds(250);
constexpr Nanos kLongestPoll = std::chrono::milliseconds(8);
// A tick's stops come this long after its start, which is the time for handing them out.
constexpr Nanos kLead = std::chrono::microseconds(400);
constexpr Nanos kLongestBusyWait = std::chrono::microseconds(300);
constexpr Nanos kLeisure = std::chrono::milliseconds(21);
constexpr Nanos kExitCheck = std::chrono::milliseconds(100);
// How long after the last tick its samples may take to come.
constexpr Nanos kLastWait = std::chrono::milliseconds(700);
constexpr Nanos kLongestReading = std::chrono::milliseconds(600);
constexpr Nanos kLongestFollowing = std::chrono::milliseconds(200);
constexpr Nanos kLongestEnding = std::chrono::milliseconds(1000);  // all of those together
constexpr Nanos kShortestSweepRest = std::chrono::milliseconds(100);
constexpr double kUnattendedBudget = 0.005;

}  // namespace

Sampler::Sampler(const RecordOptions& options, const Outset& outset, std::vector<Target> targets,
                 Outbox& outbox, Stopper& stopper, Namer& namer, FactGatherer& facts)
    : start_(outset.start),
      end_(options.duration > Nanos{} ? start_ + options.duration : Instant::max()),
      ticker_(start_, options.period(), outset.time,
              options.unattended ? kUnattendedBudget : Ticker::kBudget),
      walk_(options, outbox, namer),
      all_{options, tick_, outbox, walk_, stopper, ticker_, facts, numbering_},
      next_tick_(outset.tick) {
  stopper.limit(options.most_stops);
  for (Target& target : targets) {
    known_.insert(target.pid);
    processes_.push_back(std::make_unique<SampledProcess>(all_, std::move(target)));
  }
  if (options.probes.requests.empty()) return;
  prober_.emplace(
      options.probes,
      probe::Prober::Setting{start_, end_, options.children,
                             !options.command.empty() || outset.tick > 0,
                             !options.command.empty() && !outset.command_waits},
      walk_,
      [&outbox](const ProbeEvent& event) {
        std::visit([&](const auto& content) { outbox.send(content); }, event);
      },
      [this] { wake_.post(); });
}

void Sampler::go_ahead() {
  may_go_ahead_ = true;
  wake_.post();
}

bool Sampler::tend_probes() {
  for (const auto& process : processes_)
    prober_->follow(process->access(), process->only_threads());
  return prober_->tend();
}

void Sampler::start_probes() {
  if (probes_ == Probes::pending) {
    // A command that ends at once is then known too.
    for (const auto& process : processes_) process->introduce();
    probes_ = tend_probes() ? Probes::set : Probes::refused;
  }
  if (probes_ == Probes::refused) ended_ = Clock::now();
  while (!may_go_ahead_) wake_.wait();
}

void Sampler::stop() {
  stopping_ = true;
  wake_.post();
}

void Sampler::refresh(uint32_t number) {
  refresh_wanted_ = number;
  wake_.post();
}

void Sampler::await_pending(Instant deadline) {
  for (Nanos delay = kFirstPoll; poll_pending() != Urgency::none && Clock::now() < deadline;
       delay = std::min(delay * 2, kLongestPoll)) {
    std::this_thread::sleep_for(delay);
  }
}

void Sampler::give_up() {
  for (const auto& process : processes_) process->give_up();
  followed_.for_each(&SampledProcess::give_up);
}

// Whether there was anything new. A process that is followed anew gets a sample for this tick.
bool Sampler::follow_leads() {
  bool news = false;
  std::vector<pid_t> pids;
  const auto take = [&](SampledProcess& process) {
    const SampledProcess::Leads leads = process.take_leads();
    news = news || leads.searched;
    pids.insert(pids.end(), leads.to_follow.begin(), leads.to_follow.end());
  };
  for (const auto& process : processes_) take(*process);
  followed_.for_each(take);
  for (const pid_t pid : pids) {
    if (!known_.contains(pid) && followed_.follow(pid)) news = true;
  }
  if (news || tick_.under_way) followed_.for_each([](SampledProcess& one) { one.on_tick(); });
  return news;
}

void Sampler::call_rolls(bool urgent) {
  constexpr Nanos kLongestRolls = std::chrono::milliseconds(500);
  const Instant began = Clock::now();
  const auto call = [&](SampledProcess& process) {
    if (process.has_runtime() && Clock::now() - began < kLongestRolls)
      process.call_roll(began - start_, urgent);
  };
  for (const auto& process : processes_) call(*process);
  followed_.for_each(call);
}

// Each round gets one step further along the chains of waits.
void Sampler::read_facts_and_follow(Instant latest_end) {
  Instant deadline = std::min(Clock::now() + kLongestReading, latest_end);
  if (!all_.facts.read_all(deadline)) return;
  deadline = std::min(Clock::now() + kLongestFollowing, latest_end);
  while (follow_leads()) {
    await_pending(std::min(deadline, Clock::now() + kLongestFollowing / 8));
    give_up();
    if (!all_.facts.read_all(deadline)) return;
  }
}

void Sampler::run() {
  wake_promptly();
  walk_.hush(false);
  if (prober_) start_probes();
  while (!ended_ && (tick_.under_way || begin_tick())) {
    // The list grows while we go through it, by the children that are found.
    for (; next_process_ < processes_.size(); ++next_process_) {
      if (processes_[next_process_]->pid() == left_alone_) continue;
      processes_[next_process_]->on_tick();
      adopt_children_of(*processes_[next_process_]);
    }
    follow_leads();
    if (prober_) tend_probes();
    finish_tick();
    catch_up(ticker_.due());
  }
  if (!ended_) ended_ = Clock::now();
  catch_up(Instant::max());
  if (prober_) prober_->finish();
  await_pending(*ended_ + kLastWait);
  give_up();
  all_.stopper.close();
  report_cut_calls();
  // A dump's runtimes are asked while its facts are read.
  const bool rolls = !std::exchange(rolled_last_, true);
  if (all_.options.dump && rolls) {
    all_.facts.hurry();
    call_rolls(true);
  }
  read_facts_and_follow(all_.options.dump ? Instant::max() : *ended_ + kLongestEnding);
  if (rolls) call_rolls(true);
  all_.outbox.send(
      message::SamplingEnded{*ended_ - start_, ticker_.spared(), next_tick_ == all_.options.ticks});
  // A worker that waits for its command must leave no perf event on it.
  if (all_.options.command.empty()) return;
  processes_.clear();
  followed_.clear();
}

void Sampler::catch_up(Instant deadline) {
  for (const auto& process : processes_) {
    if (!process->catch_up(deadline)) continue;
    // This work is done once, and must not make the ticks seem dear.
    cpu_time_.reset();
    if (Clock::now() >= deadline) return;
  }
}

Instant Sampler::next_stop_time() const {
  return ticker_.due() + std::min(kLead, all_.options.period() / 2);
}

bool Sampler::begin_tick() {
  const RecordOptions& options = all_.options;
  const uint64_t most = options.dump ? 1 : options.ticks;
  if (most > 0 && next_tick_ >= most) return false;
  // There is always a first tick, however early the end comes.
  if (next_tick_ > 0 && !wait_until(ticker_.due())) return false;
  while (paused_ && next_tick_ > 0 && refresh_wanted_ == refreshed_) {
    if (!wait_until(Clock::now() + kExitCheck)) return false;
  }
  refreshing_ = refresh_wanted_;
  tick_.thorough = refreshing_ != refreshed_;
  if (tick_.thorough) catch_up(Instant::max());
  if (tick_.thorough) ticker_.hasten(Clock::now());
  tick_.stop_at = next_stop_time();
  all_.outbox.send(ticker_.advance(next_tick_ > 0 ? Clock::now() : start_));
  all_.stopper.expect(next_stop_time());

  // Where the targets could use every CPU, our own work is at their expense too.
  size_t running = 0;
  for (const auto& process : processes_) running += process->running_threads();
  const bool crowded = running >= cpus_;
  const auto before = std::exchange(cpu_time_, std::nullopt);
  if (crowded) cpu_time_ = own_cpu_time();
  if (crowded && before && !tick_.thorough) {
    ticker_.charge_all(std::max(*cpu_time_ - *before, Nanos{}) / cpus_);
  }

  tick_.number = next_tick_++;
  tick_.under_way = true;
  next_process_ = 0;
  if (const StandingTracer* standing_tracer = all_.stopper.standing_tracer()) {
    for (const pid_t pid : standing_tracer->held_processes()) adopt(pid, Claim::by_standing_tracer);
  }
  report_cut_calls();
  if (tick_.thorough) next_search_ = next_sweep_ = {};
  if (options.children) {
    find_stray_children();
    find_inherited_children();
  }
  return true;
}

// False if sampling is to end instead.
bool Sampler::wait_until(Instant time) {
  const auto all_ended = [&] { return std::ranges::all_of(processes_, &SampledProcess::ended); };
  Urgency pending = urgency();
  for (Nanos delay = kFirstPoll;; delay = std::min(delay * 2, kLongestPoll)) {
    const Instant now = Clock::now();
    if (stopping_ || now >= end_ || all_ended()) return false;
    if (now >= time || refresh_wanted_ != refreshed_) return true;
    // As a rule the answers can wait for the next tick, which saves a wake-up.
    const Instant poll =
        pending == Urgency::none
            ? now + kExitCheck * (all_.options.unattended ? 5 : 1)
            : std::max(now, tick_.stop_at) + (pending == Urgency::soon ? delay : kLeisure);
    wake_.wait_until(std::min({time, poll, end_}));
    if (prober_) prober_->deliver();
    if (pending != Urgency::none) {
      pending = poll_pending();
    } else if (poll < time && !all_.options.probes.alone) {
      for (const auto& process : processes_) process->check_for_exit();
    }
  }
}

Urgency Sampler::poll_pending() {
  for (size_t i = 0; i < processes_.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    processes_[i]->poll_pending();
    adopt_children_of(*processes_[i]);
  }
  followed_.for_each(&SampledProcess::poll_pending);
  return urgency();
}

Urgency Sampler::urgency() {
  Urgency most = Urgency::none;
  for (const auto& process : processes_) most = std::max(most, process->urgency());
  followed_.for_each([&](SampledProcess& process) { most = std::max(most, process.urgency()); });
  return most;
}

void Sampler::report_cut_calls() {
  if (all_.stopper.calls_cut() == 0) return;
  walk_.warn(
      "a stop may have made a system call of the target return a short count, as a signal would; "
      "run as root on the host, or with --no-stop, to rule that out");
}

// A thread that is let go finds a station on its CPU, and so the kernel moves it to an idle one.
// That costs it a wake-up and its caches, and puts it under our timers. If ours is the only CPU to
// spare, it is enough to be there at that moment.
void Sampler::keep_spare_cpu_taken() {
  if (cpus_ < 2 || all_.stopper.stops_under_way() != cpus_ - 1) return;
  std::this_thread::sleep_until(tick_.stop_at);
  const Instant deadline = Clock::now() + kLongestBusyWait;
  while (!all_.stopper.settled() && Clock::now() < deadline) sched_yield();
  poll_pending();
}

void Sampler::finish_tick() {
  tick_.under_way = false;
  keep_spare_cpu_taken();
  // The id of a process that has ended may come back as a child's.
  std::erase_if(processes_, [&](const std::unique_ptr<SampledProcess>& process) {
    if (process->exited()) known_.erase(process->pid());
    return process->ended();
  });
  followed_.drop_the_idle();
  for (auto& module : walk_.modules.take_unused()) walk_.places.forget(std::move(module));
  // The first samples are in by then.
  if (!tick_.thorough) return tick_.number > 1 ? call_rolls(false) : void();
  await_pending(Clock::now() + kLastWait);
  give_up();
  read_facts_and_follow(Instant::max());
  call_rolls(true);
  refreshed_ = refreshing_;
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
    return walk_.warn("some children are not sampled, within the limit of " +
                      std::to_string(most_files) + " open files; raise that (ulimit -Hn)");
  }
  followed_.leave(pid);
  known_.insert(pid);
  processes_.push_back(std::make_unique<SampledProcess>(all_, Target{pid, std::move(*dir)}));
}

void Sampler::adopt_children_of(SampledProcess& process) {
  for (const pid_t child : process.take_children()) adopt(child);
}

// Those that no tick finds: the orphans of our command, which come to us, and all of them on a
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
