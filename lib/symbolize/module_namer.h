#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "elf/dwarf/debug_info.h"
#include "elf/elf_file.h"
#include "elf/function_index.h"
#include "elf/function_sweep.h"
#include "elf/language_table.h"
#include "elf/symbol_table.h"
#include "profile/frame.h"
#include "symbolize/debug_finder.h"
#include "symbolize/module_source.h"

namespace hotstack {

// Names the places in one module. It belongs to one thread, which sampling never waits for.
class ModuleNamer {
 public:
  explicit ModuleNamer(const ModuleSource& source, const DebugSearch& search = {});
  ModuleNamer(const ModuleNamer&) = delete;

  // The frames at `address`, innermost first, and never none. Their `module` is left unset.
  std::vector<Frame> name(uint64_t address);
  // The global variable that holds `address`, as one frame; or none.
  std::vector<Frame> name_variable(uint64_t address);
  // See DebugInfo. The results last until `drop_tables`.
  const values::Declarations* declarations_at(uint64_t address);
  const values::Type* type_of_variable(uint64_t address);

  // What the user should hear about this module: at most one thing, once.
  std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }
  // A place went unnamed because the module is stripped, which no warning has explained.
  bool lacked_symbols() const { return lacked_symbols_ && !warned_; }
  // A debug file, or its dwz supplement, was wanted and not found.
  bool lacks_debug_file() const { return lacks_debug_file_; }
  // Frees what can be read again.
  void drop_tables();

 private:
  void open_debug_info();
  std::vector<Frame> name_native(uint64_t address);
  Frame name_without_symbol(uint64_t address);
  const std::string& readable(std::string_view symbol);
  void warn(const std::string& problem);

  std::string path_;
  DebugFinder finder_;
  std::unique_ptr<ElfFile> file_;
  std::unique_ptr<ElfFile> debug_file_;
  std::unique_ptr<ElfFile> supplement_;
  std::unique_ptr<LanguageTable> language_table_;
  std::optional<SymbolTable> symbols_;
  std::optional<DebugInfo> dwarf_;
  std::optional<FunctionIndex> functions_;
  std::optional<FunctionSweep> sweep_;
  std::unordered_map<std::string, std::string> readable_;
  std::vector<std::string> warnings_;
  bool warned_ = false;
  bool lacks_debug_file_ = false;
  bool lacked_symbols_ = false;
};

// The frame of code without a name: `module+0xSTART`.
Frame unnamed_frame(std::string_view module_path, uint64_t start);

}  // namespace hotstack
