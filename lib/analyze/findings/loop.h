#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "profile/profile.h"

namespace hotstack {

// What a busy thread's stack does below the frame that it never leaves.
enum class LoopShape : uint8_t { steady, changing, growing };

// As scripts see it.
std::string_view describe(LoopShape shape);

struct Loop {
  std::optional<FrameId> frame;     // the deepest that every stack has, at its commonest line
  std::optional<FrameId> callee;    // the C library's function that was passed over, if any
  std::optional<FrameId> callback;  // the program's commonest function, if the loop is a library's
  LoopShape shape = LoopShape::steady;
  size_t first_depth = 0;
  size_t last_depth = 0;
  bool last_is_cut = false;
  StackId commonest{};
  // How long the thread took to reach the loop, if it was seen starting up.
  Nanos lead_in{};
};

// Where the thread of `runs`, which is not empty, goes round. With `calls_kernel` the C library's
// frames are passed over: a loop around a system call is always seen inside the call's wrapper.
Loop find_loop(const Profile& profile, std::span<const Run> runs, bool calls_kernel);

}  // namespace hotstack
