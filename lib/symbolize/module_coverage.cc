#include "symbolize/module_coverage.h"

#include <algorithm>

#include "elf/debug_links.h"
#include "elf/function_index.h"
#include "elf/unwind_table.h"
#include "symbolize/debug_finder.h"

namespace hotstack {
namespace {

// musl, for one, has entries for a handful of its functions.
bool eh_frame_covers_most(const ElfFile& file) {
  const Section* text = file.section(".text");
  const FunctionIndex index(file);
  uint64_t code = text != nullptr ? text->bytes.size() : 0;
  uint64_t covered = index.covered_size();
  // What the toolchain adds would outweigh a small program: stubs and _start, which always have an
  // entry, and start-up code, which never has. A library of data has nothing else.
  constexpr uint64_t kStartUpCode = 192;
  constexpr uint64_t kPadding = 32;
  if (text != nullptr && code <= kStartUpCode) return true;
  const auto discount = [&](uint64_t address) {
    const FileRange function = index.function_at(address).value_or(FileRange{});
    covered -= std::min(covered, function.end - function.start);
    return function.end - function.start;
  };
  for (const char* name : {".plt", ".plt.got", ".plt.sec"}) {
    if (const Section* stubs = file.section(name)) discount(stubs->range.start);
  }
  code -= std::min(code, kStartUpCode + kPadding + discount(file.entry()));
  return covered > code / 4;
}

}  // namespace

ModuleCoverage module_coverage(const ModuleSource& source, const DebugSearch& search) {
  const auto file = source.open();
  if (!file) return {};
  DebugFinder finder(source, search);
  const bool own_table = source.find_table(*file) != nullptr;
  const auto debug_file = own_table || has_dwarf(*file) ? nullptr : finder.find_debug_file(*file);
  const auto either = [&](bool (*has)(const ElfFile&)) {
    return has(*file) || (debug_file && has(*debug_file));
  };
  return {.readable = !file->damaged(),
          .symbols = own_table || either(has_full_symbols) || either(has_dwarf) ||
                     has_mini_debug_info(*file),
          .lines = own_table || either(has_dwarf),
          .unwind_tables =
              own_table || either(UnwindTable::has_debug_frame) || eh_frame_covers_most(*file),
          .build_id = file->build_id(),
          .problem = finder.complaint()};
}

}  // namespace hotstack
