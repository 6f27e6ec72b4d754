#pragma once

#include <cstdint>

namespace hotstack {

// When the user lets a running thread be stopped.
enum class StopPolicy : uint8_t { where_safe, never, always };

}  // namespace hotstack
