#pragma once

#include <optional>
#include <string>

#include "runtimes/interpreter_reading.h"
#include "runtimes/ruby/layout.h"

namespace hotstack::ruby {

// Kinds of objects that only the interpreter sees.
enum class Internal : uint8_t { special_variables = 2, method = 6, iseq = 7 };

// Ruby's objects. Each function gives nothing, null or "" for an object of another type.
struct Objects {
  const Layout& layout;
  Reading& reading;

  bool is_array(Address object);
  bool is(Address object, Internal kind);
  std::optional<std::string> string(Address object);
  Address element(Address array, uint64_t index);
  // `symbols` is the variable that has the table of all IDs.
  std::optional<std::string> name_of_id(Address symbols, uint64_t id);
  // What goes before the name of one of its methods: `Array#`, `File.`
  std::string method_prefix(Address owner);
  // Of an object that wraps a C struct: the name of its type, and the struct.
  std::string data_type(Address object);
  Address data(Address object);
};

}  // namespace hotstack::ruby
