#pragma once

#include <string>
#include <string_view>

#include "profile/profile.h"

namespace hotstack::test {

// Builds the Profile of one process, "app" with pid 100, sampled every 10 ms.
class MadeProfile {
 public:
  MadeProfile();

  // Starts a thread, to which the following samples belong.
  MadeProfile& thread(pid_t tid, const std::string& name);
  // `stack` reads "root;caller;leaf". A frame may be `name@file:line`; one that begins with `+` is
  // inlined, and one that begins with `!` is in the kernel.
  MadeProfile& add(std::string_view stack, uint32_t count, ThreadState state = ThreadState::running,
                   StackEnd end = StackEnd::root, const KernelCall& call = {});

  Profile profile;
};

}  // namespace hotstack::test
