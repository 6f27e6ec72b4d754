// Which frames are the program's own, and so worth naming to its owner.
#pragma once

#include <string>

#include "profile/profile.h"

namespace hotstack {

// Whether the frame is of the kernel, or of the C, C++ or Rust library, or an allocator: not where
// a user's mistake is.
bool is_system_frame(const Profile& profile, const Frame& frame);
// Neither that nor the program's entry point.
bool is_own_frame(const Profile& profile, const Frame& frame);
// Whether the frame is the system's, the entry point or a language runtime's.
bool is_plumbing(const Profile& profile, const Frame& frame);
// Whether the stack has a frame that is not plumbing.
bool reaches_program(const Profile& profile, StackId stack);
bool is_collecting(const Profile& profile, StackId stack);  // garbage

// The frame by which the program's owner knows the place: the innermost of their own code; for lack
// of one, of a library; and so on down to code without a name. Null if there is only plumbing.
const Frame* user_frame(const Profile& profile, StackId stack);
// Where `frame`, which is on the stack, is not the owner's: the nearest caller that tells them
// more. Else null.
const Frame* telling_caller(const Profile& profile, StackId stack, const Frame& frame);
// Where the name of `frame`, which is on the stack, tells only that it waits: the nearest caller
// that may tell what for. Else null.
const Frame* caller_of_wait(const Profile& profile, StackId stack, const Frame& frame);
// The function of the system's libraries that the stack ends in, by the name that the program
// called. Null if it ends elsewhere, or that has no name.
const Frame* library_entry(const Profile& profile, StackId stack);
// Where the latest signal came in whose handler has not returned, innermost first. Empty if none.
std::vector<FrameId> interrupted_frames(const Profile& profile, StackId stack);

// ` in update (bank.c:31)`: the innermost frame of the program's own. Empty if there is none.
std::string own_place(const Profile& profile, StackId stack);
// The same for `user_frame`.
std::string user_place(const Profile& profile, StackId stack);
const Frame* user_frame(const Profile& profile, std::span<const FrameId> innermost_first);

// Whether any of `words`, which blanks set apart, is a whole word of a name in snake_case or
// camelCase.
bool has_word(std::string_view name, std::string_view words);
// `Mutex::lock`, for `Mutex<T>::lock` and `<Mutex<u8>>::lock` alike.
std::string plain_name(std::string_view function);

}  // namespace hotstack
