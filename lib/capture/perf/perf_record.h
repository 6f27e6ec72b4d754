// The parts of a sample's record that all our perf events have.
#pragma once

#include <cstdint>
#include <string_view>

#include "capture/snapshot.h"

namespace hotstack {

inline uint64_t take_number(std::string_view& record) {
  uint64_t number = 0;
  record.remove_prefix(record.copy(reinterpret_cast<char*>(&number), sizeof number));
  return number;
}

// The user's registers and stack, with which a record ends.
void read_user_side(std::string_view record, Snapshot& snapshot);

}  // namespace hotstack
