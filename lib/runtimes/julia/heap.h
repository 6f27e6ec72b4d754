#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "arch/kernel_interface.h"
#include "profile/frame.h"
#include "runtimes/target_memory.h"

namespace hotstack::julia {

// Reads Julia's objects. Its collector moves nothing, but may free an object at any time, so each
// pointer is followed only to an object of the type that is expected there.
class Heap {
 public:
  explicit Heap(TargetMemory memory) : memory_(std::move(memory)) {}

  // Reads go through a thread, which may end.
  void read_through(TargetMemory memory) { memory_ = std::move(memory); }
  const TargetMemory& memory() const { return memory_; }

  // Whether the object's type has this name. Only for types of Core, which are never freed.
  bool is(Address object, std::string_view type);
  Address field(Address object, uint64_t index) const;
  std::optional<std::string> symbol(Address object) const;
  bool is_string(Address object) const;

  // The name, file and first line of a MethodInstance's method. Nothing for top-level code.
  std::optional<Frame> method_of(Address instance);
  bool is_top_level(Address instance);
  // `(::Int64, ::String)`; empty if it cannot be read.
  std::string arguments_of(Address instance);

 private:
  uint64_t tag_of(Address object) const;
  std::optional<std::string> type_name(Address type) const;
  std::optional<std::vector<Address>> parameters_of(Address type) const;
  std::string type_words(Address type, int depth) const;

  TargetMemory memory_;
  std::unordered_map<uint64_t, std::string> core_types_;  // by tag
};

inline constexpr std::string_view kTopLevel = "top-level scope";

}  // namespace hotstack::julia
