// The strings, vectors and slices of C++, Rust and Go.
#pragma once

#include <cstdint>
#include <optional>

#include "values/object.h"

namespace hotstack::values {

struct Sequence {
  Object first;  // of its items, which lie in a row
  uint64_t length = 0;
  bool is_text = false;
};

// Nothing if the object is of another type, or does not make sense as one of those.
std::optional<Sequence> sequence_in(const Object& object);

// Whether it is of the standard library of C++ or Rust, which wrap one value in many layers.
bool is_standard(const Type& type);

}  // namespace hotstack::values
