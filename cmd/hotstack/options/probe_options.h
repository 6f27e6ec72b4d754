#pragma once

#include "command.h"
#include "probe/request.h"

namespace hotstack {

enum class ProbeOn : bool { calls, writes };

// Declares an option that adds a probe each time it is given.
void add_probe_option(const Options& options, const std::string& name, ProbeOn kind,
                      const std::string& help, ProbeOptions& probes);

}  // namespace hotstack
