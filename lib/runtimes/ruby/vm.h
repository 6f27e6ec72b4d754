#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <vector>

#include "runtimes/ruby/objects.h"
#include "runtimes/runtime.h"

namespace hotstack::ruby {

// Addresses that the code of exported functions mentions. Ruby hides the variables themselves.
struct Clues {
  std::vector<Address> to_vm;
  std::vector<Address> to_symbols;
};
Clues clues_in(MappedModule& module, const TargetMemory& memory);

// A thread of the kernel that runs Ruby.
struct NativeThread {
  Address address;
  pid_t tid = 0;   // as Ruby has noted it
  Address thread;  // Ruby's, that it ran when it was found
};

// Ruby's virtual machine in one process.
struct Vm {
  Layout layout;
  Address address;
  Address symbols;
  // Offsets in a ractor, which patch releases move.
  uint64_t ractor_link = 0;
  uint64_t ractor_threads = 0;
  uint64_t ractor_queue = 0;  // of the threads that wait for its GVL

  // Nothing while Ruby is starting, or if a check fails.
  static std::optional<Vm> find(const Layout& layout, const Clues& clues, Reading& reading);

  // Those of all ractors that have not ended.
  std::vector<Address> threads(Reading& reading) const;
  Address main_thread(Reading& reading) const;
  bool is_thread(Reading& reading, Address thread) const;
  // Its tid is 0 if it is on none.
  NativeThread native_of(Reading& reading, Address thread) const;
  // Null if that has ended, or is between two of Ruby's threads.
  Address thread_on(Reading& reading, const NativeThread& native) const;
  std::optional<Context> context_of(Reading& reading, Address thread) const;

  // The variable that has the holder of the thread's GVL. Each ractor has its own.
  Address gvl_of(Reading& reading, Address thread) const;
  bool waits_for_gvl(Reading& reading, Address thread) const;
};

}  // namespace hotstack::ruby
