#pragma once

#include <optional>
#include <string>

#include "arch/code_patterns.h"
#include "elf/language_table.h"
#include "elf/unwind_rule.h"

namespace hotstack {

// The code of a process at the moment of a snapshot, as far as unwinding needs to know it.
class CodeMap : public CodeBytes {
 public:
  // Whether it is code that no file holds, as a JIT compiler's.
  virtual bool is_generated(Address /*address*/) { return false; }
  // Nothing where no LanguageTable covers `address`.
  virtual std::optional<FrameShape> frame_shape_at(Address /*address*/) { return {}; }
  // Null where no table covers `address`. The rule outlives the unwinding.
  virtual const UnwindRule* rule_at(Address address) = 0;
  virtual std::optional<AddressRange> function_at(Address address) = 0;
  // Where the module that holds `address` starts when it is run as a program.
  virtual std::optional<Address> entry_of(Address address) = 0;
  // What a slot of the global offset table, or of some other table, holds now.
  virtual std::optional<Address> pointer_at(Address /*slot*/) { return {}; }

 protected:
  ~CodeMap() = default;
};

}  // namespace hotstack
