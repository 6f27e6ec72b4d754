#pragma once

#include "runtimes/language.h"

namespace hotstack {

extern const Language kGo;

// In the machine's file.
std::optional<Step> step_by_go_table(const RawFrame& frame, CodeMap& code, StackReader& stack);

}  // namespace hotstack
