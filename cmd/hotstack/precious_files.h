// The files that a run needs, and that -o must therefore not replace.
#pragma once

#include <string>
#include <vector>

#include "os/files/output_file.h"
#include "profile/profile.h"
#include "target/target.h"

namespace hotstack {

// Each throws UsageError if `output` is such a file, under whatever name.

// Files and folders as `report` takes them.
void spare_inputs(const OutputFile& output, const std::vector<std::string>& paths);
// The program, and every argument that names a file, such as a script.
void spare_command(const OutputFile& output, const std::vector<std::string>& command);
void spare_programs(const OutputFile& output, const std::vector<Target>& targets);
// Libraries, scripts and the programs of descendants are known only once there is a profile.
void spare_code(const OutputFile& output, const Profile& profile);

}  // namespace hotstack
