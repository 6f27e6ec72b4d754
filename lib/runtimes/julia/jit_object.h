#pragma once

#include <memory>
#include <optional>
#include <string>

#include "elf/symbol_table.h"
#include "elf/unwind_table.h"
#include "runtimes/runtime.h"

namespace hotstack::julia {

// A section of code that the JIT emitted, and our copy of the ELF object that describes it.
class JitObject {
 public:
  // `slide` is what the object's addresses exceed the process's by. Null unless `image` is an
  // object with just such a section.
  static std::unique_ptr<JitObject> open(std::string image, AddressRange code, uint64_t slide);

  AddressRange code() const { return code_; }
  size_t size() const { return file_->contents().size(); }

  // As step_by_table does for the code of files.
  std::optional<Step> step(const RawFrame& frame, CodeMap& code, StackReader& stack);
  PlaceId place_at(Address address, RuntimeHost& host);

 private:
  class Code;
  struct Names;

  JitObject(std::shared_ptr<Names> names, std::unique_ptr<ElfFile> file, AddressRange code,
            uint64_t slide);

  std::shared_ptr<Names> names_;  // used on the namer's thread only
  std::unique_ptr<ElfFile> file_;
  UnwindTable table_;
  SymbolTable symbols_;
  AddressRange code_;
  uint64_t slide_;
  std::unordered_map<uint64_t, PlaceId> places_;
};

}  // namespace hotstack::julia
