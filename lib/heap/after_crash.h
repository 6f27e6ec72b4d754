// A crash inside malloc is seldom malloc's fault, so the damage that led to it is looked for.
#pragma once

#include <optional>

#include "heap/examine.h"
#include "profile/profile.h"

namespace hotstack::heap {

// Nothing unless the process has died of a signal that damage can cause, and its stack is known.
std::optional<Request> request_after_crash(const Profile& profile, const Process& process);

// For the process of a profile that was read from `core`. It gives up after some seconds.
void add_damage_in_core(const CoreOptions& core, Profile& profile);

}  // namespace hotstack::heap
