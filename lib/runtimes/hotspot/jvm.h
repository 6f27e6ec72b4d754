#pragma once

#include <memory>
#include <optional>

#include "runtimes/hotspot/code_cache.h"
#include "runtimes/hotspot/interpreter.h"
#include "runtimes/hotspot/methods.h"
#include "runtimes/hotspot/reclamation.h"
#include "runtimes/hotspot/threads.h"

namespace hotstack::hotspot {

// All that is known of one JVM. It belongs to the sampler's thread.
struct Jvm {
  Jvm(RuntimeHost& host, const Layout& layout, Address stub_list, Address sweeps)
      : vm{host, layout}, code(vm, stub_list), reclamation(vm, sweeps) {}
  Jvm(const Jvm&) = delete;

  // The method of the whole interpreted frame at `fp`; null if there is no such frame.
  std::shared_ptr<Method> method_of_frame(Address fp, const CopiedMemory& stack) {
    const auto method = methods.at({stack.word_at(fp - kMethodSlot).value_or(0)});
    const bool agrees = method && stack.word_at(fp - vm.layout.interpreted_frame.pool_cache) ==
                                      method->pool_cache.value;
    return agrees ? method : nullptr;
  }

  Vm vm;
  CodeCache code;
  Reclamation reclamation;
  Interpreter interpreter{vm};
  Methods methods{vm};
  Flags flags{vm};
  Objects objects{vm, flags};
  Threads threads{vm, objects};
};

}  // namespace hotstack::hotspot
