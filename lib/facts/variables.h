// What is taken from a target's environment.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profile/process_facts.h"

namespace hotstack {

// The variables of `environ` that tell how a process runs and can hold no secret.
std::vector<Variable> allowed_variables(std::string_view environ_text);

// Where a process with that `environ` keeps its temporary files.
std::string temp_folder_in(std::string_view environ_text);

}  // namespace hotstack
