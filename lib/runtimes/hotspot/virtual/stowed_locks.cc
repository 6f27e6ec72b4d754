#include "runtimes/hotspot/virtual/stowed_locks.h"

#include <algorithm>

namespace hotstack::hotspot {

std::vector<uint64_t> StowedLocks::locks_of(const Object& thread, Evidence& evidence) {
  constexpr uint8_t kMostLocks = 8;
  Objects& objects = jvm_.objects;
  const TargetMemory memory = jvm_.vm.memory();
  const auto field = memory.read<uint32_t>(jvm_.vm.layout.added.lock_count);
  const Object chunk = objects.field(objects.own_field(thread, "cont", evidence), "tail", evidence);
  if (!field || !chunk.current) return {};
  std::vector<uint64_t> locks(
      std::min(evidence.read<uint8_t>(memory, chunk.address + *field), kMostLocks));
  for (size_t i = 0; i < locks.size(); ++i) {
    const Address slot = chunk.address + objects.instance_size(chunk) + i * sizeof(Address);
    locks[i] = evidence.read<uint64_t>(memory, slot);
  }
  return locks;
}

uint64_t StowedLocks::owner_of(const Object& object, Evidence& evidence) {
  constexpr int kRestPerSearch = 10;
  if (const Instant began = Clock::now(); began >= next_search_) {
    if (!containers_.virtual_thread_class()) return 0;
    holders_.clear();
    containers_.for_each_thread([&](const Object& thread) {
      Evidence unused;
      if (auto locks = locks_of(thread, unused); !locks.empty())
        holders_.push_back({thread, std::move(locks)});
      return true;
    });
    next_search_ = began + (Clock::now() - began) * kRestPerSearch;
  }
  const auto is_it = [&](uint64_t lock) { return jvm_.objects.stands_for(lock, object); };
  for (const auto& [thread, locks] : holders_) {
    if (std::ranges::any_of(locks, is_it) && std::ranges::any_of(locks_of(thread, evidence), is_it))
      return jvm_.threads.virtual_id_of(thread);
  }
  return 0;
}

}  // namespace hotstack::hotspot
