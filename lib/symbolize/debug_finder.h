#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "elf/dwarf/debug_info.h"
#include "elf/elf_file.h"
#include "os/files/root_dir.h"
#include "symbolize/debug_search.h"
#include "symbolize/module_source.h"

namespace hotstack {

// Finds the files that hold one module's debug information: in the target's root, then in ours,
// then in the user's folders. No file is taken for its name; its id or checksum must match.
class DebugFinder {
 public:
  DebugFinder(const ModuleSource& source, DebugSearch search);

  // The separate debug file of `module`, or null.
  std::unique_ptr<ElfFile> find_debug_file(const ElfFile& module);
  // The dwz supplement that `file` links to, or null. `file` is the module, or its debug file.
  std::unique_ptr<ElfFile> find_supplement(const ElfFile& file);
  void find_split_file(const SplitUnitLink& link, const DebugInfo::SplitFileTaker& take);

  // Why the first search that failed did so, if the user can do something about it; else empty.
  const std::string& complaint() const { return complaint_; }

 private:
  struct Place {
    const RootDir* root;  // null: ours
    std::string path;

    auto operator<=>(const Place&) const = default;
  };
  using Places = std::vector<Place>;
  using Check = std::function<bool(const ElfFile&)>;

  void add_in_roots(Places& places, const std::string& path) const;
  void add_in_directories(Places& places, const std::string& path) const;
  void add_by_build_id(Places& places, const std::string& id) const;
  static Result<Fd> open(const Place& place);
  std::unique_ptr<ElfFile> first_match(const Places& places, const std::string& id,
                                       const Check& matches, const Check& worthwhile);
  void complain(const std::string& text);

  std::string path_;
  std::shared_ptr<const RootDir> target_root_;
  DebugSearch search_;
  std::optional<Place> found_at_;
  std::map<Place, std::shared_ptr<SplitFile>> packages_;
  std::string complaint_;
};

}  // namespace hotstack
