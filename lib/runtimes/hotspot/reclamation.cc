#include "runtimes/hotspot/reclamation.h"

#include <algorithm>

namespace hotstack::hotspot {

Reclamation::Reclamation(const Vm& vm, Address sweeps) : vm_(vm) {
  if (sweeps != Address{}) counters_.push_back({sweeps});
  read_counters();
}

// A JVM that is starting has none yet.
void Reclamation::find_heap() {
  const Address heap = found_heap_ ? Address{} : vm_.memory().pointer(vm_.layout.heap.instance);
  if (heap == Address{}) return;
  counters_.push_back({heap + vm_.layout.heap.collections});
  found_heap_ = true;
}

void Reclamation::prepare(CopyPlan& plan) {
  find_heap();
  for (const Counter& counter : counters_) {
    plan.also.push_back({counter.address, counter.address + sizeof counter.value});
  }
}

void Reclamation::read_counters() {
  find_heap();
  for (Counter& counter : counters_) {
    const uint32_t value = vm_.memory().read<uint32_t>(counter.address).value_or(counter.value);
    if (value != counter.value) counter = {counter.address, value, Clock::now()};
  }
}

bool Reclamation::may_have_begun_since(const Snapshot& snapshot) {
  read_counters();
  return std::ranges::any_of(counters_, [&](const Counter& counter) {
    const auto then =
        value_in<uint32_t>(snapshot.memory.bytes_at(counter.address, sizeof counter.value));
    return then ? *then != counter.value : counter.since > snapshot.taken;
  });
}

}  // namespace hotstack::hotspot
