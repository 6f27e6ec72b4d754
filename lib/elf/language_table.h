#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "elf/elf_file.h"
#include "elf/source_frame.h"

namespace hotstack {

struct FrameShape {
  enum class Role : uint8_t {
    ordinary,
    outermost,
    switches_stack,  // so `size` may be about another stack
    injected,        // its "caller" was interrupted, and made no call
  };

  uint64_t size = 0;  // by which the function has lowered the stack pointer
  Role role = Role::ordinary;
  uint64_t offset = 0;  // of the code in its function
};

// What a language's compiler puts in a file in place of symbols, DWARF and unwind tables.
class LanguageTable {
 public:
  virtual ~LanguageTable() = default;

  // Innermost first: all but the last were inlined. None outside the language's code.
  virtual std::vector<SourceFrame> frames_at(uint64_t address) const = 0;
  virtual std::optional<FrameShape> shape_at(uint64_t address) const = 0;
  virtual std::optional<FileRange> function_named(std::string_view name) const = 0;
};

// Null if the file has no such table. The file must outlive the result.
using LanguageTableFinder = std::unique_ptr<LanguageTable> (*)(const ElfFile& file);

}  // namespace hotstack
