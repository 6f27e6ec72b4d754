#pragma once

#include "runtimes/language.h"

namespace hotstack {

extern const Language kRuby;

}  // namespace hotstack
