#pragma once

#include <functional>
#include <string>

#include "symbolize/jit/jit_source.h"

namespace hotstack {

// The variable at the head of glibc's list of open streams.
inline constexpr std::string_view kStreamList = "_IO_list_all";

// What a process has written to a stream of glibc's, and not yet flushed. `is_wanted` picks the
// stream by its descriptor. The process goes on meanwhile, so the bytes may be out of date.
std::string unflushed_bytes(Address stream_list, const MemoryReader& read,
                            const std::function<bool(int)>& is_wanted);

}  // namespace hotstack
