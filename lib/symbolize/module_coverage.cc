#include "symbolize/module_coverage.h"

#include "elf/debug_links.h"
#include "elf/function_index.h"
#include "elf/go_table.h"
#include "elf/unwind_table.h"
#include "symbolize/debug_finder.h"

namespace hotstack {
namespace {

// musl, for one, has entries for a handful of its functions.
bool eh_frame_covers_most(const ElfFile& file) {
  const Section* text = file.section(".text");
  return FunctionIndex(file).covered_size() > (text != nullptr ? text->bytes.size() / 4 : 0);
}

}  // namespace

ModuleCoverage module_coverage(const ModuleSource& source, const DebugSearch& search) {
  const auto file = source.open();
  if (!file) return {};
  DebugFinder finder(source, search);
  const bool go = GoTable::find(*file).has_value();
  const auto debug_file = go || has_dwarf(*file) ? nullptr : finder.find_debug_file(*file);
  const auto either = [&](bool (*has)(const ElfFile&)) {
    return has(*file) || (debug_file && has(*debug_file));
  };
  return {
      .readable = !file->damaged(),
      .symbols = go || either(has_full_symbols) || either(has_dwarf) || has_mini_debug_info(*file),
      .lines = go || either(has_dwarf),
      .unwind_tables = go || either(UnwindTable::has_debug_frame) || eh_frame_covers_most(*file),
      .build_id = file->build_id(),
      .problem = finder.complaint()};
}

}  // namespace hotstack
