#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "elf/dwarf/values/expression.h"

namespace hotstack::values {

// A variable, a part of one, or what one points to.
struct Object {
  struct Contents {
    std::string bytes;
    std::string_view lack;  // why they end early; empty if they do not
  };

  Contents read(uint64_t size) const;
  // Its first bytes, as many as its type has, if that is 1 to 8.
  std::optional<uint64_t> number() const;
  Object part(const Type* of, uint64_t at) const { return {of, location, memory, offset + at}; }
  Object part(const Member& member) const { return part(member.type, member.offset); }
  Object at(const Type* of, uint64_t address) const { return {of, Location::at({address}), memory}; }
  // The first member of that name, also within its bases and members. With no name, the first
  // pointer.
  std::optional<Object> find(std::string_view name) const;

  const Type* type = nullptr;
  Location location;
  Memory* memory = nullptr;
  uint64_t offset = 0;
};

}  // namespace hotstack::values
