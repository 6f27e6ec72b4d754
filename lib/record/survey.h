#pragma once

#include <string>
#include <vector>

#include "symbolize/module_coverage.h"
#include "target/target.h"

namespace hotstack {

struct SurveyedModule {
  std::string path;  // as the target sees it
  ModuleCoverage coverage;
  bool from_memory = false;  // its file could not be had
  bool stalled = false;      // reading it hung or crashed; nothing else is known
};

struct Survey {
  std::vector<SurveyedModule> modules;
  std::vector<std::string> runtime_problems;  // why a language would lack its frames
  std::string failure;                        // why there are none, or not all
};

// What a profile of the target would have to work with: its modules, opened just as the recorder
// opens them. It has a deadline. The caller must have no other threads.
Survey survey_modules(const Target& target, const DebugSearch& search);

}  // namespace hotstack
