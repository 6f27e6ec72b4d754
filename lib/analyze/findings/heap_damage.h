#pragma once

#include <string>

#include "analyze/findings/finding.h"
#include "profile/outcome.h"

namespace hotstack {

// One sentence, which begins in lower case.
std::string damage_words(const HeapDamage& damage);
Finding damage_finding(pid_t pid, const HeapDamage& damage);

}  // namespace hotstack
