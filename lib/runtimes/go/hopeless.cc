// Goroutines whose waits can never end, and whether that is a fault.
#include <algorithm>

#include "runtimes/go/roll.h"

namespace hotstack::go {

void Roll::find_hopeless(const Layout& layout) {
  constexpr size_t kMostGoroutines = 4096;
  constexpr Nanos kAfterFailure = std::chrono::minutes(1);
  const Instant began = Clock::now();
  if (began < next_marking_) return;
  const GoroutineReader reader(layout, host_.memory());
  const std::vector<Address> addresses = reader.list();
  if (addresses.size() > kMostGoroutines) return;
  const std::vector<Goroutine> before = reader.read(addresses);
  const auto runs = [](const Goroutine& one) { return one.id != 0 && !one.is_off_cpu(); };
  if (std::ranges::any_of(before, runs)) return;
  if (!heap_) heap_ = find_heap_layout(*program_, layout, host_.memory());
  next_marking_ = began + kAfterFailure;
  if (!heap_) return;

  std::vector<Waiting> all;
  accepts_ = false;
  for_each(layout, [&](const Goroutine& goroutine, const Walked& walked, std::string_view) {
    Waiting& one = all.emplace_back(Waiting{goroutine});
    accepts_ |= std::ranges::any_of(walked.frames, [&](const StackFrame& frame) {
      return site_at(frame.code).function == "internal/poll.(*FD).Accept";
    });
    if (walked.sign == nullptr || walked.sign->object == WaitSign::unread) return true;
    one.objects = walked.sign->object == WaitSign::semaphore
                      ? std::vector{Address{walked.task.wait.address}}
                      : reader.all_channels(goroutine);
    return true;
  });
  const auto unreached = find_unreached(all, layout, *heap_, host_.memory());
  // The scheduler sorts its timers with no goroutine running.
  const bool is_confirmed =
      unreached &&
      (unreached->empty() || unreached == find_unreached(all, layout, *heap_, host_.memory()));
  // One that has run may have moved a pointer to where the marking had already been.
  const bool stood_still = reader.read(reader.list()) == before;
  if (is_confirmed && stood_still) hopeless_ = *unreached;
  const Instant now = Clock::now();
  next_marking_ = now + (now - began) * 100 + (unreached ? Nanos{} : kAfterFailure);
}

Address Roll::waiting_function(const Walked& waiter) {
  bool is_past_wait = false;
  for (const StackFrame& frame : waiter.frames) {
    const Site& site = site_at(frame.code);
    if (is_past_wait && !site.function.starts_with("runtime.")) return start_of(frame.code);
    is_past_wait |= site.sign == waiter.sign;
  }
  return {};
}

// Whether it waits in a function that starts goroutines, of which none is left.
bool Roll::outlives_its_own(const Walked& waiter, const std::set<Address>& creators) {
  const Address function = waiting_function(waiter);
  return function != Address{} && !creators.contains(function) &&
         calls_of(function).starts_goroutines;
}

// Healthy programs have such waits too: a main goroutine that lets the others run, workers that
// wait for an order to stop which nobody means to give, and the odd one that a timeout has left
// over.
bool Roll::is_meant_to_end(const Walked& waiter, const std::set<Address>& creators) {
  const RuntimeWait& wait = waiter.task.wait;
  if (waiter.sign->function == "runtime.block") return false;
  if (wait.what == kForWaitGroup) return !wait.holders.empty();
  if (site_at(waiter.creator).function == "net/http.(*Server).Serve") return true;
  const bool is_main = waiter.task.id == 1;
  if (waiter.sign->function == "runtime.chansend") return is_main;
  const bool is_for_data = is_main && !waiter.awaits_mere_sign;
  if (outlives_its_own(waiter, creators)) return is_for_data || !accepts_;
  const Address function = waiting_function(waiter);
  return is_for_data && !creators.contains(function) && !calls_of(function).makes_channels;
}

}  // namespace hotstack::go
