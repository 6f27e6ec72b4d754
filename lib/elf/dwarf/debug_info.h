#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "elf/dwarf/by_name.h"
#include "elf/dwarf/split_file.h"
#include "elf/dwarf/values/declarations.h"
#include "elf/elf_file.h"
#include "elf/source_frame.h"

namespace hotstack {

// Inlined calls and source lines from a file's DWARF. Units are indexed by their own ranges, as
// clang writes no .debug_aranges, and each is read when an address first falls into it.
class DebugInfo {
 public:
  // Returns whether the file holds the unit that is wanted.
  using SplitFileTaker = std::function<bool(const std::shared_ptr<SplitFile>&)>;
  // Offers files that may hold the linked unit, until one is taken.
  using SplitFileFinder = std::function<void(const SplitUnitLink&, const SplitFileTaker&)>;

  // `supplement` is the file's dwz supplement, or null. Both must outlive this.
  DebugInfo(const ElfFile& file, const ElfFile* supplement, SplitFileFinder find_split);
  ~DebugInfo();

  // About what the constructor allocates.
  static uint64_t memory_for(const ElfFile& file, const ElfFile* supplement);

  // Innermost first: all but the last were inlined. None if no unit covers `address`, or there is
  // no memory to read it.
  std::vector<SourceFrame> frames_at(uint64_t address);
  // As member_path, for the variable that begins at `variable`. Of a large file, only the units
  // that have been read are searched.
  std::optional<std::string> member_at(uint64_t variable, uint64_t offset, uint64_t smallest);
  // These two go through all units, until the deadline. `identifier` is in each name that is
  // wanted.
  InlinedCalls find_inlined(std::string_view identifier, const NameTest& is_wanted,
                            Instant deadline);
  MemberPlace find_member(uint64_t variable, std::string_view path, Instant deadline);
  // Null if no function covers `address`, or there is no memory to read it. These two results last
  // as long as this.
  values::Declarations* declarations_at(uint64_t address);
  // That of the global variable which begins at `address`, in any unit. Null if there is none.
  const values::Type* type_of_variable(uint64_t address);
  // Whether something that was read so far made no sense.
  bool damaged() const;

 private:
  class Reader;

  std::unique_ptr<Reader> reader_;
};

}  // namespace hotstack
