#pragma once

#include <optional>
#include <string_view>

#include "arch/registers.h"

namespace hotstack::php {

// What the register holds in which GCC's builds keep the running opline. Null if that is unknown.
Address opline_register(const Registers& registers);

// The offset in `loop`, the first bytes of execute_ex, of the jump to an opline's handler. Nothing
// for a build that calls its handlers.
std::optional<size_t> dispatch_offset(std::string_view loop);

}  // namespace hotstack::php
