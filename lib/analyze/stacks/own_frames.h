// Which frames are the program's own, and so worth naming to its owner.
#pragma once

#include <string>

#include "profile/profile.h"

namespace hotstack {

// Whether the frame is of the kernel, or of the C or C++ library, or an allocator: not where a
// user's mistake is.
bool is_system_frame(const Profile& profile, const Frame& frame);
// Neither that nor the program's entry point.
bool is_own_frame(const Profile& profile, const Frame& frame);

// Whether the stack has such a frame that is not of a language's runtime either.
bool reaches_program(const Profile& profile, StackId stack);
// Where `frame`, which is on the stack, has no name or is a runtime's: the nearest caller that
// tells its owner more. Else null.
const Frame* telling_caller(const Profile& profile, StackId stack, const Frame& frame);

// ` in update (bank.c:31)`: the innermost frame of the program's own. Empty if there is none.
std::string own_place(const Profile& profile, StackId stack);

}  // namespace hotstack
