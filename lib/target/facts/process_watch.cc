#include "target/facts/process_watch.h"

#include <algorithm>
#include <utility>

namespace hotstack {

void ProcessWatch::saw(pid_t tid, ThreadState state, const KernelCall& call) {
  if (state == ThreadState::running) return;
  const Instant now = Clock::now();
  if (may_wait_for_mutex(call)) {
    auto slot = std::ranges::find(wanted_, call.arguments[0], &WantedMutex::address);
    if (slot == wanted_.end()) slot = std::ranges::min_element(wanted_, {}, &WantedMutex::until);
    *slot = {call.arguments[0], now + std::chrono::seconds(3)};
  } else if (!ObjectFinder::has_object(call) && !may_wait_for_exec(call)) {
    return;
  }
  const std::lock_guard lock(mutex_);
  seen_[tid] = {tid, now - start_, call};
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
  constexpr size_t kMostHolds = 1024;
  const pid_t own_id = inner_tid != 0 ? inner_tid : tid;
  for (const auto& [address, until] : wanted_) {
    if (taken >= until || mutex_owner(address, copied(mutex_range(address))) != own_id) continue;
    const std::lock_guard lock(mutex_);
    if (holds_.size() < kMostHolds) holds_.push_back({taken - start_, address, tid});
  }
}

std::optional<ProcessFacts> ProcessWatch::look() {
  if (hazard_.stuck()) return std::nullopt;
  // `environ` waits for the lock on the address space, which a stuck page fault can hold for good.
  std::vector<Variable> environment;
  if (!environment_read_.exchange(true)) {
    const auto text =
        guarded(shared_from_this(), environment_hazard_, [](const ProcessWatch& self) {
          std::string own = self.process_->dir().read("environ").value_or("");
          const auto thread = own.empty() ? self.live_thread() : std::nullopt;
          return thread ? thread->read("environ").value_or("") : own;
        });
    environment = allowed_variables(text);
    temp_folder_ = temp_folder_in(text);
  }
  auto facts =
      guarded(shared_from_this(), hazard_, [](ProcessWatch& self) { return self.inspect(); });
  if (facts) facts->environment = std::move(environment);
  return facts;
}

// A young process is still loading its libraries, or about to exec, so it is looked at sooner.
std::optional<SeenSetup> ProcessWatch::look_at_setup(SetupReader& reader) {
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
  for (const pid_t tid : process_->dir().list_ids("task").value_or({})) {
    if (tid != process_->pid()) return reader.read(*process_, tid, temp_folder_);
  }
  return std::nullopt;
}

std::optional<ProcessFacts> ProcessWatch::inspect() {
  const Nanos now = Clock::now() - start_;
  // A leak can reach its limit, and be killed, between two of the usual readings.
  const bool with_limits = now >= next_limits_ || highs_ > 0;
  ProcessFacts facts;
  meter_.read(process_->dir(), now, with_limits, facts, fresh_);
  if (facts.usage.empty()) {
    const auto thread = live_thread();
    if (!thread) return std::nullopt;
    meter_.read(*thread, now, with_limits, facts, fresh_);
    fresh_ = {};
  }
  for (const Usage& usage : facts.usage) follow_memory(usage);
  if (with_limits) next_limits_ = now + std::chrono::milliseconds(500);

  std::vector<SeenWait> fresh;
  {
    const std::lock_guard lock(mutex_);
    for (auto& entry : std::exchange(seen_, {})) fresh.push_back(std::move(entry.second));
    facts.mutex_holds = std::exchange(holds_, {});
  }
  // The time of a wait comes after that of the sample which led to it.
  const Nanos later = Clock::now() - start_;
  facts.mutex_waits = mutexes_.find(*process_, fresh);
  facts.forks = forks_.find(*process_, fresh, later);
  facts.objects = objects_.find(*process_, fresh, later);
  return facts;
}

void ProcessWatch::follow_memory(const Usage& usage) {
  constexpr uint64_t kStep = 128 << 10;
  if (high_ && usage.memory >= high_->memory + kStep) {
    highs_ = std::min(highs_ + 1, 2);
    high_ = usage;
  } else if (!high_ || usage.time - high_->time > std::chrono::seconds(6)) {
    highs_ = 0;
    high_ = usage;
  }
}

// A main thread that has exited shows no memory and no descriptors.
std::optional<ProcDir> ProcessWatch::live_thread() const {
  const auto if_live = [&](pid_t tid) -> std::optional<ProcDir> {
    auto thread = process_->dir().below(task_path(tid, ""));
    if (!thread || !thread->status().value_or({}).has_memory) return std::nullopt;
    return std::move(*thread);
  };
  if (auto main = if_live(process_->pid())) return main;
  for (const pid_t tid : process_->dir().list_ids("task").value_or({})) {
    if (auto thread = if_live(tid)) return thread;
  }
  return std::nullopt;
}

}  // namespace hotstack
