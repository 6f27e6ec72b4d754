#pragma once

#include <string>

#include "profile/profile.h"

namespace hotstack::test {

// Markup, quotes, line ends, terminal escapes, separators of formats, and bytes that are not UTF-8.
extern const std::string kHostileName;

// A consistent profile in which no member that profile/fields.h lists has its default value.
// Every string ends in kHostileName.
Profile full_profile();

}  // namespace hotstack::test
