// Goroutines whose waits can never end, and whether that is a fault.
#include <algorithm>

#include "runtimes/go/roll.h"

namespace hotstack::go {

void Roll::find_hopeless(const Layout& layout) {
  constexpr size_t kMostGoroutines = 4096;
  const Instant began = Clock::now();
  if (began < next_marking_) return;
  const GoroutineReader reader(layout, host_.memory());
  const std::vector<Address> addresses = reader.list();
  if (addresses.size() > kMostGoroutines) return;
  const std::vector<Goroutine> before = reader.read(addresses);
  const auto runs = [](const Goroutine& one) { return one.id != 0 && !one.is_off_cpu(); };
  if (std::ranges::any_of(before, runs)) return;
  if (!heap_) heap_ = find_heap_layout(*program_, layout, host_.memory());
  next_marking_ = Instant::max();
  if (!heap_) return;

  std::vector<Waiting> all;
  for_each(layout, [&](const Goroutine& goroutine, const Walked& walked, std::string_view) {
    Waiting& one = all.emplace_back(Waiting{goroutine});
    if (walked.sign == nullptr || walked.sign->object == WaitSign::unread) return true;
    one.objects = walked.sign->object == WaitSign::semaphore
                      ? std::vector{Address{walked.task.wait.address}}
                      : reader.all_channels(goroutine);
    return true;
  });
  const auto unreached = find_unreached(all, layout, *heap_, host_.memory());
  // One that has run may have moved a pointer to where the marking had already been.
  const bool stood_still = reader.read(reader.list()) == before;
  if (unreached && stood_still) hopeless_ = *unreached;
  const Instant now = Clock::now();
  next_marking_ = unreached ? now + (now - began) * 100 : Instant::max();
}

Address Roll::waiting_function(const Walked& waiter) {
  const auto wait = std::ranges::find(waiter.frames, waiter.sign, [&](const StackFrame& frame) {
    return site_at(frame.code).sign;
  });
  return waiter.frames.end() - wait > 1 ? start_of(wait[1].code) : Address{};
}

// Whether it waits in a function that starts goroutines, of which none is left.
bool Roll::outlives_its_own(const Walked& waiter, const std::set<Address>& creators) {
  const Address function = waiting_function(waiter);
  return function != Address{} && !creators.contains(function) &&
         calls_of(function).starts_goroutines;
}

// Healthy programs have such waits too: a main goroutine that lets the others run, and workers that
// wait for an order to stop which nobody means to give.
bool Roll::is_meant_to_end(const Walked& waiter, const std::set<Address>& creators) {
  const RuntimeWait& wait = waiter.task.wait;
  if (waiter.sign->function == "runtime.block") return false;
  if (waiter.sign->function == "runtime.chansend" || outlives_its_own(waiter, creators))
    return true;
  const bool is_main = waiter.task.id == 1;
  if (wait.what == kForWaitGroup) return !is_main || !wait.holders.empty();
  if (!is_main) return site_at(waiter.creator).function == "net/http.(*Server).Serve";
  const bool is_mere_signal = wait.what.ends_with("chan struct {}") ||
                              wait.what.ends_with("chan bool") ||
                              wait.what.ends_with("nil channel");
  return !is_mere_signal && site_at(waiting_function(waiter)).function != "main.main";
}

}  // namespace hotstack::go
