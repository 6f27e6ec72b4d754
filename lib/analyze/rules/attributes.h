#pragma once

#include <span>
#include <string>

#include "analyze/rules/table.h"
#include "profile/profile.h"

namespace hotstack::rules {

// One row for each of `processes`, which are indexes, and a column for each attribute in which
// they differ.
Table attributes_of(const Profile& profile, std::span<const uint32_t> processes);

// `1024`, `8.0 MiB`, `unlimited`.
std::string number_words(uint64_t number, Unit unit);

}  // namespace hotstack::rules
