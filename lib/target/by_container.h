#pragma once

#include <optional>
#include <string>

#include "target/census.h"

namespace hotstack {

// The processes of the container that `query` names. As with Docker, a whole id comes first, then
// a name, then the start of an id. Throws, with the candidates, unless exactly one fits.
Residents find_in_container(const Residents& among, const std::string& query);

// Our id for the process or thread that a container with these members calls `inner`.
std::optional<pid_t> find_inner_id(const Residents& members, pid_t inner);

// Each as "1 (nginx)", with the container's own pids.
std::string list_members(const Residents& members);

// For an id that is of no use here but exists in containers: "; " and the command that would find
// it. Otherwise "".
std::string suggest_container(const Residents& among, pid_t inner);

}  // namespace hotstack
