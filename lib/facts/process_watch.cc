#include "facts/process_watch.h"

#include <algorithm>
#include <utility>

#include <csignal>

#include "facts/relatives.h"
#include "facts/title.h"
#include "facts/variables.h"
#include "os/keyed_text.h"
#include "profile/title_signs.h"

namespace hotstack {

namespace {

constexpr size_t kMostTold = 1024;

bool has_signal(std::string_view status, std::string_view key, int signal) {
  return (number_after(status, key, 16).value_or(0) >> (signal - 1) & 1) != 0;
}

Disposition disposition_in(std::string_view status, std::string_view stat) {
  const auto catches = [&](int signal) { return has_signal(status, "SigCgt:", signal); };
  constexpr int kRequests[] = {SIGHUP, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGCHLD, SIGIO};
  return {parse_stat(stat).value_or(ProcStat{}).forked_without_exec(), catches(SIGINT),
          std::ranges::any_of(kRequests, catches)};
}

}  // namespace

void ProcessWatch::saw(pid_t tid, ThreadState state, const KernelCall& call, bool used_kernel) {
  current_ = false;
  const bool running = state == ThreadState::running;
  const Instant now = Clock::now();
  const bool for_mutex = !running && may_wait_for_mutex(call);
  if (for_mutex) {
    auto slot = std::ranges::find(wanted_, call.arguments[0], &WantedMutex::address);
    if (slot == wanted_.end()) slot = std::ranges::min_element(wanted_, {}, &WantedMutex::until);
    *slot = {call.arguments[0], now + std::chrono::seconds(3)};
  }
  const std::lock_guard lock(mutex_);
  if (options_.thorough) {
    FailureTrace::Activity& activity = told_.active[tid];
    ++(running ? activity.running : activity.asleep);
    activity.on_timer |= call.syscall.ends_with("nanosleep");
    activity.in_kernel |= used_kernel;
  }
  if (running) return;
  const SeenWait seen{tid, now - start_, call};
  if (waits_for_others(call)) {
    // A loop that polls between its tries for a lock is after the lock.
    LatestCall& latest = latest_calls_[tid];
    if (!latest.repeats || seen.time - latest.seen.time > std::chrono::seconds(2)) latest = {seen};
  }
  if (for_mutex || may_wait_for_plain_lock(call) || ObjectFinder::has_object(call) ||
      may_wait_for_exec(call)) {
    told_.waits[tid] = seen;
  }
}

void ProcessWatch::saw_call(SeenCall call) {
  if (call.fault == 0 && !is_worth_logging(call.seen.call, call.result)) return;
  call.seen.time = Clock::now() - start_;
  const std::lock_guard lock(mutex_);
  if (told_.calls.size() < kMostTold) told_.calls.push_back(std::move(call));
}

void ProcessWatch::saw_mentions(pid_t tid, std::vector<LockMention> mentions) {
  current_ = false;
  const std::lock_guard lock(mutex_);
  mentions_.erase(tid);
  if (!mentions.empty()) mentions_[tid] = std::move(mentions);
}

void ProcessWatch::saw_end_of(pid_t tid) {
  const std::lock_guard lock(mutex_);
  mentions_.erase(tid);
  latest_calls_.erase(tid);
}

std::optional<ProcessWatch::Leads> ProcessWatch::take_leads() {
  if (!has_leads_.exchange(false)) return std::nullopt;
  const std::lock_guard lock(mutex_);
  return std::exchange(leads_, {});
}

void ProcessWatch::saw_mappings(std::vector<Mapping> mappings) {
  const std::lock_guard lock(mutex_);
  mappings_ = std::move(mappings);
}

void ProcessWatch::add_wanted_ranges(std::vector<AddressRange>& ranges) const {
  for (const auto& [address, until] : wanted_) {
    if (address != 0 && Clock::now() < until) ranges.push_back(mutex_range(address));
  }
}

void ProcessWatch::saw_memory(pid_t tid, pid_t inner_tid, Instant taken,
                              const std::function<std::string_view(AddressRange)>& copied) {
  const pid_t own_id = inner_tid != 0 ? inner_tid : tid;
  for (const auto& [address, until] : wanted_) {
    if (taken >= until || mutex_owner(address, copied(mutex_range(address))) != own_id) continue;
    const std::lock_guard lock(mutex_);
    if (told_.holds.size() < kMostTold) told_.holds.push_back({taken - start_, address, tid});
  }
}

// These files wait for the lock on the address space, which a stuck page fault can hold for good.
std::vector<Variable> ProcessWatch::read_environment(Depth kind) {
  // It is empty in the middle of an exec, and an exec of the same program goes unnoticed.
  const bool again = kind == Depth::whole || Clock::now() >= next_setup_;
  if ((environment_read_.exchange(true) && !again) || environment_hazard_.stuck()) return {};
  const auto [text, cmdline] =
      guarded(shared_from_this(), environment_hazard_, [](const ProcessWatch& self) {
        const ProcDir& dir = self.process_->dir();
        std::string own = dir.read("environ").value_or("");
        const auto live = own.empty() ? dir.through_live_thread() : Errno{0};
        return std::pair(live ? live->read("environ").value_or("") : std::move(own),
                         dir.read("cmdline").value_or(""));
      });
  if (!text.empty()) temp_folder_ = temp_folder_in(text);
  title_ = rewritten_title(cmdline);
  return allowed_variables(text);
}

bool ProcessWatch::rests() {
  if (options_.census || has_timed_waits_) return false;
  const std::optional<Nanos> cpu_time = process_cpu_time(process_->pid());
  return std::exchange(latest_cpu_time_, cpu_time) == cpu_time && cpu_time;
}

std::optional<ProcessFacts> ProcessWatch::read_facts(Depth kind,
                                                     const std::shared_ptr<Surroundings>& around) {
  if (hazard_.stuck()) return std::nullopt;
  current_ = kind == Depth::whole;
  std::vector<Variable> environment = read_environment(kind);
  Told told;
  {
    const std::lock_guard lock(mutex_);
    told = std::exchange(told_, {});
  }
  // A whole reading may be the last, and ending a trace takes the kernel a while.
  if (kind == Depth::whole) told.active.clear();
  std::ranges::move(failures_.read(told.active, start_), std::back_inserter(told.calls));
  auto facts = guarded(shared_from_this(), hazard_,
                       [&](ProcessWatch& self) { return self.inspect(kind, std::move(told)); });
  if (!facts) return facts;
  has_timed_waits_ = mutexes_.unsettled() || !facts->mutex_waits.empty() || !facts->forks.empty();
  facts->environment = std::move(environment);
  facts->title = title_;
  if (around) take_census(kind, around, *facts);
  if (options_.thorough && options_.follow && kind != Depth::whole)
    child_connects_.saw_children(facts->census.children);
  std::ranges::move(child_connects_.read(start_), std::back_inserter(facts->calls));
  return facts;
}

void ProcessWatch::take_census(Depth kind, const std::shared_ptr<Surroundings>& around,
                               ProcessFacts& facts) {
  const Instant began = Clock::now();
  const bool due = kind == Depth::whole || (options_.thorough && began >= next_census_);
  if (!due || !options_.census || around->hazard.stuck()) return;
  std::vector<LatestCall> calls;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& entry : latest_calls_) calls.push_back(entry.second);
  }
  const Nanos cpu_time = process_cpu_time(process_->pid()).value_or(Nanos{});
  const bool busy = (cpu_time - std::exchange(cpu_time_at_census_, cpu_time)) * 5 >
                    began - std::exchange(last_census_, began);
  const Nanos cost_before = own_cpu_time();
  CensusTaker::Taken taken =
      guarded(around, around->hazard, [&, self = shared_from_this()](Surroundings& all) {
        auto own = census_.take(*process_, calls, began - start_, options_.follow, busy, all);
        if (options_.follow && title_awaits_lock(title_))
          std::ranges::copy(lock_keepers_beside(process_->pid(), title_),
                            std::back_inserter(own.leads));
        return own;
      });
  next_census_ =
      began + std::max<Nanos>((own_cpu_time() - cost_before) * 100, std::chrono::seconds(1));
  facts.census = std::move(taken.census);
  has_peers_ = !options_.thorough && !taken.leads.empty();
  if (taken.leads.empty()) return;
  const std::lock_guard lock(mutex_);
  leads_.processes = std::move(taken.leads);
  has_leads_ = true;
}

// Each hunt has the sampler read all threads again, so there are only a few before the last.
void ProcessWatch::seek_holders(std::vector<uint64_t> locks, Depth kind) {
  constexpr int kMostRoutineHunts = 4;
  if (std::ranges::includes(sought_locks_, locks)) return;
  if (kind != Depth::whole && (!options_.thorough || ++hunts_ > kMostRoutineHunts)) return;
  const std::lock_guard lock(mutex_);
  leads_.locks = sought_locks_ = std::move(locks);
  has_leads_ = true;
}

// A young process is still loading its libraries, or about to exec, so it is looked at sooner.
std::optional<SeenSetup> ProcessWatch::read_setup(SetupReader& reader) {
  FreshReadings fresh = std::exchange(fresh_, {});
  {
    const std::lock_guard lock(mutex_);
    fresh.mappings = std::exchange(mappings_, {});
  }
  if (Clock::now() < next_setup_) return std::nullopt;
  setup_rest_ = std::min<Nanos>(setup_rest_ * 2, std::chrono::seconds(10));
  next_setup_ = Clock::now() + setup_rest_;
  if (auto seen = reader.read(*process_, process_->pid(), temp_folder_, std::move(fresh)))
    return seen;
  const pid_t tid = process_->dir().live_thread().value_or(process_->pid());
  if (tid == process_->pid()) return std::nullopt;
  return reader.read(*process_, tid, temp_folder_);
}

// False if the process is gone.
bool ProcessWatch::read_usage(Nanos now, ProcessFacts& facts) {
  constexpr Nanos kLongestRest = std::chrono::milliseconds(500);
  // The kernel adds these figures up thread by thread, which takes about 0.4 µs for each.
  constexpr Nanos kRestForThread = std::chrono::milliseconds(1);
  // A leak can reach its limit, and be killed, between two of the usual readings.
  const bool with_limits = now >= next_limits_ || memory_.has_risen();
  meter_.read(process_->dir(), now, with_limits, facts, fresh_);
  const auto threads = number_after<uint32_t>(fresh_.status, "Threads:").value_or(0);
  if (facts.usage.empty()) {
    const auto live = process_->dir().through_live_thread();
    if (!live) return false;
    meter_.read(*live, now, with_limits, facts, fresh_);
    fresh_ = {};
  }
  for (const Usage& usage : facts.usage) {
    memory_.note(usage.time, usage.memory);
    descriptors_.note(usage.time, usage.open_files);
    threads_.note(usage.time, usage.threads);
    mapped_.note(usage.time, usage.merely_mapped());
  }
  if (with_limits) {
    disposition_ = disposition_in(
        fresh_.status, process_->dir().read(task_path(process_->pid(), "stat")).value_or(""));
    const bool is_pending = has_signal(fresh_.status, "ShdPnd:", SIGTERM) &&
                            has_signal(fresh_.status, "SigBlk:", SIGTERM);
    sigterm_since_ = is_pending ? std::optional(sigterm_since_.value_or(now)) : std::nullopt;
    disposition_.leaves_sigterm = now - sigterm_since_.value_or(now) >= std::chrono::seconds(1);
  }
  if (with_limits) next_limits_ = now + kLongestRest;
  // A short profile needs several readings too.
  const Nanos longest = std::clamp(now / 3, kLongestRest * 4 / 5, kLongestRest * 2);
  next_usage_ = memory_.has_risen() ? now : now + std::min(kRestForThread * threads, longest);
  return true;
}

std::optional<ProcessFacts> ProcessWatch::inspect(Depth kind, Told told) {
  constexpr Nanos kLongWait = std::chrono::milliseconds(300);
  const Nanos now = Clock::now() - start_;
  ProcessFacts facts;
  if ((kind == Depth::whole || now >= next_usage_) && !read_usage(now, facts)) return std::nullopt;

  std::vector<SeenWait> fresh;
  fresh.reserve(told.waits.size());
  for (auto& entry : told.waits) fresh.push_back(std::move(entry.second));
  facts.mutex_holds = std::move(told.holds);
  facts.mutex_waits = mutexes_.find(*process_, fresh);
  seek_holders(hunt_.find(process_->dir(), fresh, mutexes_, facts.mutex_waits,
                          kind == Depth::whole ? now : now - kLongWait),
               kind);
  facts.forks = forks_.find(*process_, fresh, now);
  facts.objects = objects_.find(*process_, fresh, now);
  facts.calls = calls_.tally(*process_, told.calls);
  facts.disposition = disposition_;
  facts.disposition.calls_unseen = failures_.refused();
  facts.disposition.asleep = kind == Depth::whole && first_cpu_time_ &&
                             process_cpu_time(process_->pid()) == first_cpu_time_;

  const std::lock_guard lock(mutex_);
  for (const SeenCall& call : told.calls) {
    const std::string& name = call.seen.call.syscall;
    const bool for_lock = (name == "flock" || name == "fcntl") && call.result == -EAGAIN;
    const bool polls = name.find("poll") != name.npos || name.find("select") != name.npos;
    if (for_lock || (polls && waits_for_others(call.seen.call))) {
      latest_calls_[call.seen.tid] = {call.seen, for_lock};
    }
  }
  for (const auto& [tid, mentions] : mentions_) {
    facts.lock_mentions.insert(facts.lock_mentions.end(), mentions.begin(), mentions.end());
  }
  return facts;
}

}  // namespace hotstack
