#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hotstack {

// The hosts of `login,node[01-04,07]`, each once. Every name is safe as a word of a shell command.
// Throws UsageError.
std::vector<std::string> expand_hosts(std::string_view list);

// The hosts that a command of srun, mpirun, pdsh or clush lists; none if it does not plainly say.
std::vector<std::string> hosts_named_in(std::string_view launcher);

// Whether `word` means the same to a shell as to exec, and is no option.
bool is_plain_word(std::string_view word);

}  // namespace hotstack
