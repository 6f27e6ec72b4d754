// The readers built on DumpReader. Each gives nothing if `text`, which is all of `input`, has no
// stack of its tool.
#pragma once

#include <optional>
#include <string_view>

#include "formats/read/input.h"
#include "profile/profile.h"

namespace hotstack {

// Goroutines, as a panic, SIGQUIT, runtime.Stack and pprof's debug=1 and debug=2 print them.
std::optional<Profile> read_go_dumps(const Input& input, std::string_view text);
// jstack, jcmd's Thread.print and Thread.dump_to_file, SIGQUIT, jhsdb, ThreadMXBean and VisualVM.
std::optional<Profile> read_java_dumps(const Input& input, std::string_view text);
std::optional<Profile> read_perf_script(const Input& input, std::string_view text);
std::optional<Profile> read_py_spy_dumps(const Input& input, std::string_view text);

}  // namespace hotstack
