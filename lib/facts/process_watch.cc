#include "facts/process_watch.h"

#include <algorithm>
#include <utility>

#include "facts/variables.h"
#include "os/keyed_text.h"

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

std::optional<ProcessFacts> ProcessWatch::read_facts(Depth kind) {
  if (hazard_.stuck()) return std::nullopt;
  // `environ` waits for the lock on the address space, which a stuck page fault can hold for good.
  std::vector<Variable> environment;
  // It is empty in the middle of an exec, and an exec of the same program goes unnoticed.
  const bool again = kind == Depth::whole || Clock::now() >= next_setup_;
  if ((!environment_read_.exchange(true) || again) && !environment_hazard_.stuck()) {
    const auto text =
        guarded(shared_from_this(), environment_hazard_, [](const ProcessWatch& self) {
          const ProcDir& dir = self.process_->dir();
          std::string own = dir.read("environ").value_or("");
          if (!own.empty()) return own;
          const auto live = dir.through_live_thread();
          return live ? live->read("environ").value_or("") : own;
        });
    environment = allowed_variables(text);
    if (!text.empty()) temp_folder_ = temp_folder_in(text);
  }
  auto facts = guarded(shared_from_this(), hazard_,
                       [kind](ProcessWatch& self) { return self.inspect(kind); });
  if (facts) facts->environment = std::move(environment);
  return facts;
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
  const bool with_limits = now >= next_limits_ || highs_ > 0;
  meter_.read(process_->dir(), now, with_limits, facts, fresh_);
  const auto threads = number_after<uint32_t>(fresh_.status, "Threads:").value_or(0);
  if (facts.usage.empty()) {
    const auto live = process_->dir().through_live_thread();
    if (!live) return false;
    meter_.read(*live, now, with_limits, facts, fresh_);
    fresh_ = {};
  }
  for (const Usage& usage : facts.usage) follow_memory(usage);
  if (with_limits) next_limits_ = now + kLongestRest;
  // A short profile needs several readings too.
  const Nanos longest = std::clamp(now / 3, kLongestRest * 4 / 5, kLongestRest * 2);
  next_usage_ = highs_ > 0 ? now : now + std::min(kRestForThread * threads, longest);
  return true;
}

std::optional<ProcessFacts> ProcessWatch::inspect(Depth kind) {
  const Nanos now = Clock::now() - start_;
  ProcessFacts facts;
  if ((kind == Depth::whole || now >= next_usage_) && !read_usage(now, facts)) return std::nullopt;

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

}  // namespace hotstack
