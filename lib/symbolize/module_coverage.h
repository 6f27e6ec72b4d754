#pragma once

#include <string>

#include "symbolize/debug_search.h"
#include "symbolize/module_source.h"

namespace hotstack {

// What a profile will have to work with in one module, its separate debug files included.
struct ModuleCoverage {
  bool readable = false;       // it is a whole ELF file for our machine
  bool symbols = false;        // names for all functions, not only the exported ones
  bool lines = false;          // and inlined calls
  bool unwind_tables = false;  // for most of its code; without them, callers may be guessed
  std::string build_id;
  std::string problem;  // with a debug file that was found and refused; else empty
};

// Reads headers and .eh_frame, but no DWARF. It may wait for the module's filesystem.
ModuleCoverage module_coverage(const ModuleSource& source, const DebugSearch& search = {});

}  // namespace hotstack
