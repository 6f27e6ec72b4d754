#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

#include "runtimes/julia/machine.h"
#include "runtimes/runtime.h"

namespace hotstack::julia {

inline constexpr std::string_view kInternalLibrary = "libjulia-internal";
inline constexpr std::string_view kCodegenLibrary = "libjulia-codegen";

// What a frame in a function of Julia's runtime tells about its thread.
enum class Role : uint8_t {
  task_start,
  interpreter,
  compiler,     // its first argument is the MethodInstance or CodeInstance being compiled
  inference,    // likewise
  precompiler,  // makes a package's image or a system image
  collector,
  gathering,  // where the collector waits for the other threads
  safepoint,  // where the other threads wait for the collector
  llvm,       // anywhere in LLVM or in Julia's code generator
  image,      // the system image or a package's: Julia code that was compiled ahead of time
  regex,      // PCRE, which has a JIT compiler of its own
  runtime,    // the rest of libjulia-internal
};

struct Landmark {
  AddressRange code;
  Role role;
  std::optional<ArgumentHome> argument;
};

// The functions and libraries that have a role.
class Landmarks {
 public:
  // Adds nothing for a module that is not Julia's.
  void add(MappedModule& module, const TargetMemory& memory);
  // A function comes before the library that holds it.
  const Landmark* at(Address address) const;

 private:
  // By the end of their code. Julia unloads none of them.
  std::map<Address, Landmark> functions_;
  std::map<Address, Landmark> modules_;
};

}  // namespace hotstack::julia
