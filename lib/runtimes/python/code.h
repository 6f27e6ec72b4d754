#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "profile/frame.h"
#include "runtimes/interpreter_reading.h"
#include "runtimes/python/layout.h"

namespace hotstack::python {

// What a code object says of its source. None of it changes while the object lives.
struct Code {
  std::string name;  // in UTF-8; qualified from 3.11
  std::string file;
  std::string line_table;
  int32_t first_line = 0;
  uint64_t length = 0;  // in instructions of two bytes

  bool operator==(const Code&) const = default;
  Frame frame_at(const Layout& layout, uint64_t instruction) const;
};

// From 3.13, a frame of this code lies between a class's caller and its __init__. Tracebacks leave
// it out.
inline bool is_shim(const Code& code) { return code.file == "__init__" && code.name == "__init__"; }

// A `str`, in UTF-8.
std::optional<std::string> read_text(const Layout& layout, Reading& reading, Address object);

// One answer for each address: nothing, if no live code object is there. Few system calls serve
// them all.
std::vector<std::optional<Code>> read_codes(const Layout& layout, Reading& reading,
                                            std::span<const Address> addresses);

}  // namespace hotstack::python
