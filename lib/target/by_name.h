#pragma once

#include "target/census.h"

namespace hotstack {

// Those that the kernel knows by `name`; if none, those whose program's file has that name.
// Throws if there is none, with the names that come close. `where` is as " in container web".
Residents find_by_name(const Residents& among, const std::string& name, const std::string& where);

}  // namespace hotstack
