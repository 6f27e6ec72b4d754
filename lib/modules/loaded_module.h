#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "elf/elf_file.h"
#include "elf/function_index.h"
#include "elf/language_table.h"
#include "elf/unwind_table.h"
#include "modules/file_hazards.h"
#include "symbolize/module_source.h"

namespace hotstack {

// A file of code, as the sampler's thread reads it for unwinding. Every read is guarded, and
// answers nothing while the file does not. Addresses are the file's own.
class LoadedModule {
 public:
  struct Opened {
    ModuleSource source;
    std::unique_ptr<ElfFile> file;  // null if it could not be had
    std::string fingerprint;        // how the start of its mapping reads
    size_t names_hash = 0;          // tells apart builds that differ only in their symbols
    UnwindTable::DebugFileFinder find_debug_file;
    std::unique_ptr<LanguageTable> language_table;
  };

  LoadedModule(std::string path, uint64_t device, std::shared_ptr<FileHazards> filesystem);
  // Runs `open`, which may block or crash, and which must own all that it uses.
  void load(const std::function<Opened()>& open);
  // It counts as stalled for good.
  void give_up() { given_up_ = true; }
  bool given_up() const { return given_up_; }
  // From now on it reads the file of `twin`, which is a copy of its own.
  void share_file_of(const LoadedModule& twin);

  // As the target sees it. That of the source may be a twin's.
  const std::string& path() const { return path_; }
  const std::shared_ptr<const ModuleSource>& source() const { return source_; }
  uint64_t device() const { return device_; }
  const std::string& fingerprint() const { return fingerprint_; }
  size_t names_hash() const { return names_hash_; }
  std::string build_id() const { return file_ != nullptr ? file_->build_id() : ""; }
  bool has_file() const { return file_ != nullptr; }
  // False if a stall kept `load` from ending. Another module must then open the file.
  bool loaded() const { return loaded_; }
  bool stalled() const { return given_up_ || parts_->hazard->stuck() || filesystem_->stalled(); }

  // Without a file, offsets stand for addresses.
  uint64_t address_of(uint64_t offset) const;
  std::optional<uint64_t> entry() const;
  bool is_variable(uint64_t address) const { return file_->is_variable(address); }
  const UnwindRule* rule_at(uint64_t address);
  std::optional<FrameShape> frame_shape_at(uint64_t address);
  bool has_language_table() const { return parts_->language_table != nullptr; }
  // By that table, innermost first.
  std::vector<std::string> function_names_at(uint64_t address);
  std::optional<FileRange> function_at(uint64_t address);
  std::string bytes_at(uint64_t address, size_t size);
  std::optional<FileRange> symbol(const std::string& name);
  // Whether it imports or exports something of that name.
  bool links_to(const std::string& name);

 private:
  // All that a guarded call may touch.
  struct Parts {
    std::shared_ptr<Hazard> hazard;
    std::unique_ptr<ElfFile> file;
    UnwindTable::DebugFileFinder find_debug_file;
    std::unique_ptr<LanguageTable> language_table;
    std::optional<UnwindTable> table;
    std::optional<FunctionIndex> functions;
  };

  template <class Call>
  auto read(Call call) -> std::optional<decltype(call(std::declval<Parts&>()))>;
  UnwindRule guard(const UnwindRule& rule) const;

  std::string path_;
  std::shared_ptr<const ModuleSource> source_;
  uint64_t device_;
  std::shared_ptr<FileHazards> filesystem_;
  std::shared_ptr<Parts> parts_;
  const ElfFile* file_ = nullptr;
  bool loaded_ = false;
  bool given_up_ = false;
  std::string fingerprint_;
  size_t names_hash_ = 0;
  std::unordered_map<uint64_t, std::optional<UnwindRule>> rules_;
  std::unordered_map<std::string, std::optional<FileRange>> symbols_;
  std::unordered_map<std::string, bool> links_;
};

}  // namespace hotstack
