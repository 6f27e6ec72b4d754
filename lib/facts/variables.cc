#include "facts/variables.h"

#include <algorithm>

#include "facts/seen_wait.h"
#include "os/parse.h"
#include "profile/ranks.h"

namespace hotstack {

std::vector<Variable> allowed_variables(std::string_view environ_text) {
  constexpr std::string_view kAllowed =
      " SLURM_JOB_ID OMP_NUM_THREADS OPENBLAS_NUM_THREADS MKL_NUM_THREADS JULIA_NUM_THREADS "
      "GOMAXPROCS MALLOC_ARENA_MAX CUDA_VISIBLE_DEVICES ";
  constexpr size_t kLongestValue = 256;
  std::vector<Variable> variables;
  while (!environ_text.empty()) {
    std::string_view value = take_until(environ_text, '\0');
    std::string name(take_until(value, '='));
    // RANK is a common word, and may hold something else.
    const bool allowed = is_rank_variable(name)
                             ? parse_integer<Rank>(value).has_value()
                             : name.find(' ') == std::string::npos && is_among(name, kAllowed);
    if (allowed && std::ranges::count(variables, name, &Variable::name) == 0) {
      variables.push_back({std::move(name), std::string(value.substr(0, kLongestValue))});
    }
  }
  return variables;
}

std::string temp_folder_in(std::string_view environ_text) {
  while (!environ_text.empty()) {
    std::string_view value = take_until(environ_text, '\0');
    if (take_until(value, '=') == "TMPDIR" && value.starts_with('/')) return std::string(value);
  }
  return "/tmp";
}

}  // namespace hotstack
