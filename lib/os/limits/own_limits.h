// The limits that `ulimit` sets on hotstack itself. Running into one makes unrelated things fail,
// so messages name it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "os/error.h"

namespace hotstack {

// The lower of `ulimit -v` and `ulimit -d`, in bytes, if either is set.
std::optional<uint64_t> own_memory_limit();
// How much more may be mapped under those two.
uint64_t address_space_left();

// The limit of ours that explains `error`, and how to raise it; empty if there is none.
std::string limit_behind(Errno error);
// `text`, with that limit in brackets.
std::string with_limit_behind(Errno error, const std::string& text);

// For callers that carry on without what they could not open or map. `take_shortage` returns the
// limit that one of them last ran into, if any did since the last call.
void note_shortage(Errno error);
std::string take_shortage();

}  // namespace hotstack
