// How the JVM writes numbers and text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "arch/byte_reader.h"

namespace hotstack::hotspot {

// A number of one to five bytes, in the UNSIGNED5 coding of that version of the JVM.
uint32_t read_unsigned5(ByteReader& reader, int version);

// The source line of a bytecode by a method's compressed table; 0 if that has none.
uint32_t line_in_table(std::string_view table, uint32_t bci, int version);

// A class file's "modified UTF-8" as UTF-8. Nothing if it is not that, or has control characters,
// which tells a name from freed memory.
std::optional<std::string> from_symbol(std::string_view bytes);

// `java/util/Map$Entry` as `java.util.Map$Entry`. A hidden class, as a lambda's, loses the address
// that ends its name and differs from run to run.
std::string class_name(std::string name);

}  // namespace hotstack::hotspot
