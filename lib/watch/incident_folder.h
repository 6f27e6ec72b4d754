// The folder under which incidents go. Any of these calls may block, as on a dead file server.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "watch/incident.h"

namespace hotstack {

// Throws unless incidents could be written under `parent`. It creates nothing.
void require_writable(const std::string& parent);

// The bytes that we may still write where `folder` is or would be.
std::optional<uint64_t> free_space(const std::string& folder);

// Writes a folder that only its owner can read, under a hidden name until it is all on disk. It
// gets `name`, with a number if that is taken. Returns its path, or throws and leaves nothing.
std::string write_folder(const std::string& parent, const std::string& name,
                         const std::vector<IncidentFile>& files);

}  // namespace hotstack
