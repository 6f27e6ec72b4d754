#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "elf/elf_file.h"
#include "elf/function_index.h"
#include "elf/symbol_table.h"
#include "profile/frame.h"
#include "symbolize/module_source.h"

namespace hotstack {

// Names the places in one module. It belongs to one thread, which sampling never waits for.
class ModuleNamer {
 public:
  explicit ModuleNamer(const ModuleSource& source);

  // The frames at `address`, innermost first, and never none. Their `module` is left unset.
  std::vector<Frame> name(uint64_t address);
  // What the user should hear about this module, each thing once.
  std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }

 private:
  std::string path_;
  std::unique_ptr<ElfFile> file_;
  std::optional<SymbolTable> symbols_;
  std::optional<FunctionIndex> functions_;
  std::vector<std::string> warnings_;
};

// The frame of code without a name: `module+0xSTART`.
Frame unnamed_frame(std::string_view module_path, uint64_t start);

}  // namespace hotstack
