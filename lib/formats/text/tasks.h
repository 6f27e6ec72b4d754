#pragma once

#include "formats/text/findings.h"

namespace hotstack {

// The tasks of each process's latest roll call, those that are alike together, and `most` groups.
void print_tasks(const Profile& whole, const View& view, const Labeller& labeller, size_t most,
                 TextPage& page, OutlinePrinter& printer);

}  // namespace hotstack
