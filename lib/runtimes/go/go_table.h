#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "elf/language_table.h"

namespace hotstack {

// The table by which Go's runtime walks its own stacks, .gopclntab, as written since Go 1.16.
// Stripping leaves it in place. The file must outlive it.
class GoTable final : public LanguageTable {
 public:
  // Nothing if the file has no table that we can read.
  static std::optional<GoTable> find(const ElfFile& file);

  std::vector<SourceFrame> frames_at(uint64_t address) const override;
  std::optional<FrameShape> shape_at(uint64_t address) const override;
  std::optional<FileRange> function_named(std::string_view name) const override;

 private:
  struct Function;
  struct InlinedCall {
    uint32_t name = 0;    // of the callee
    uint32_t offset = 0;  // of an instruction whose place is the call's
  };
  enum class Layout : uint8_t { go116, go118, go120 };

  static bool is_go(const ElfFile& file);
  explicit GoTable(const ElfFile& file) : file_(&file) {}
  bool read_header(std::string_view table, uint64_t address);
  bool inline_trees_are_sound() const;
  std::optional<InlinedCall> inlined_call(const Function& function, uint32_t number) const;
  uint64_t start_of(uint64_t number) const;
  std::optional<Function> function_at(uint64_t address) const;
  std::optional<uint32_t> value_at(uint32_t series, uint64_t offset) const;

  const ElfFile* file_;
  Layout layout_ = Layout::go120;
  uint64_t count_ = 0;
  uint64_t text_ = 0;
  uint64_t function_data_ = 0;  // where the trees of inlined calls count from; 0 if unknown
  std::string_view names_;
  std::string_view unit_files_;
  std::string_view files_;
  std::string_view series_;
  std::string_view functions_;
};

}  // namespace hotstack
