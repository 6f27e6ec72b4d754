#include "runtimes/julia/machine.h"

namespace hotstack::julia {

// No build of Julia for this machine has been read, so its compiler's frames go without the method.
std::optional<ArgumentHome> ArgumentHome::find(std::string_view /*code*/) { return std::nullopt; }

}  // namespace hotstack::julia
