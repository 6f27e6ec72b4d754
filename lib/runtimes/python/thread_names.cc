#include "runtimes/python/thread_names.h"

#include <algorithm>

namespace hotstack::python {

std::string ThreadNames::name_of(const Layout& layout, const TargetMemory& memory,
                                 const State& state) {
  constexpr int kRestPerReading = 100;
  constexpr size_t kMostKept = 1 << 16;
  if (known_.size() > kMostKept) known_.clear();
  Known& known = known_[state.tid];
  const Instant began = Clock::now();
  if (began >= rested_ && (known.tries_left > 0 || began >= stale_)) {
    known.tries_left = std::max(known.tries_left - 1, 0);
    stale_ = began + std::chrono::seconds(1);
    Objects objects(layout, memory);
    read_all(objects, state.interpreter);
    rested_ =
        began + std::min<Nanos>((Clock::now() - began) * kRestPerReading, std::chrono::seconds(5));
  }
  return known.name;
}

void ThreadNames::read_all(Objects& objects, Address interpreter) {
  constexpr size_t kLongestName = 200;
  const Address active = objects.item(threading_.globals(objects, interpreter), "_active");
  for (const Objects::Item& thread : objects.items(active)) {
    const auto tid = objects.integer(objects.attribute(thread.value, "_native_id"));
    if (!tid || *tid > INT32_MAX) continue;
    std::string name = objects.text(objects.attribute(thread.value, "_name"));
    if (name.empty() || name.size() > kLongestName) continue;
    if (name == "MainThread" || name.starts_with("Dummy-")) name.clear();
    known_[static_cast<pid_t>(*tid)] = {std::move(name), 0};
  }
}

}  // namespace hotstack::python
