#pragma once

#include <set>

#include "runtimes/node/builtins.h"
#include "runtimes/node/isolate.h"

namespace hotstack::nodejs {

// Of the frames that V8's rules have unwound, by their stack pointers.
using V8Frames = std::set<Address>;

// Puts JavaScript's calls in the place of those. False if some could not be named.
bool name_frames(RuntimeHost& host, Isolate& isolate, Builtins& builtins, const V8Frames& own,
                 MixedStack& stack);

}  // namespace hotstack::nodejs
