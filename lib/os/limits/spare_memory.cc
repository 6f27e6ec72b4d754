#include "os/limits/spare_memory.h"

#include <atomic>

namespace hotstack {
namespace {

std::atomic<uint64_t> spare_bytes = UINT64_MAX;
std::atomic<bool> spending_denied = false;

}  // namespace

void set_spare_memory(uint64_t bytes) { spare_bytes = bytes; }

bool may_spend_memory(uint64_t bytes) {
  constexpr uint64_t kTrifle = 32 << 10;
  for (uint64_t spare = spare_bytes; bytes > kTrifle && spare != UINT64_MAX;) {
    if (bytes > spare / 2) {
      spending_denied = true;
      return false;
    }
    if (spare_bytes.compare_exchange_weak(spare, spare - bytes)) break;
  }
  return true;
}

bool memory_was_denied() { return spending_denied; }

}  // namespace hotstack
