#include "os/error.h"

#include "os/limits/own_limits.h"

namespace hotstack {

std::string Errno::text() const {
  return with_limit_behind(*this, std::generic_category().message(code));
}

}  // namespace hotstack
