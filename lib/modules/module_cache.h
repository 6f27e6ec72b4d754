#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "modules/loaded_module.h"
#include "os/proc/process_access.h"

namespace hotstack {

// How to get at a file that a process has mapped.
struct MappedFile {
  std::shared_ptr<ProcessAccess> process;
  pid_t tid = 0;
  Mapping code;
  std::vector<Mapping> parts;  // every mapping of this copy of the file
  std::string header;          // the first bytes of the file as they are in memory, if they are
};

// The file through the mapping itself, which takes CAP_CHECKPOINT_RESTORE. Both calls may block.
Result<Fd> open_mapping(const MappedFile& mapped);
// Null if it is no ELF file, or cannot be had.
std::unique_ptr<ElfFile> open_mapped_elf(MappedFile mapped);

// Opens the very files that are mapped, each once for all processes. A path alone proves nothing:
// it may name another file by now, or in another mount namespace.
class ModuleCache {
 public:
  ModuleCache(std::vector<std::string> debug_directories, LanguageTableFinder find_table)
      : debug_directories_(std::move(debug_directories)), find_table_(find_table) {}

  // Null if what is mapped is no ELF file.
  std::shared_ptr<LoadedModule> load(const MappedFile& mapped);
  // Gives up the modules that nobody else holds, but for the latest few, which may well come back.
  std::vector<std::shared_ptr<LoadedModule>> take_unused();
  // Whether some process has needed the file that `code` maps.
  bool knows(const Mapping& code) const {
    return modules_.contains({code.device, code.inode, code.path});
  }
  // When this has risen, files may be readable that were not.
  int stalls_passed() const;

 private:
  using Key = std::tuple<uint64_t, uint64_t, std::string>;  // device, inode, path

  std::shared_ptr<LoadedModule> open(const MappedFile& mapped);
  std::shared_ptr<LoadedModule> share_by_build(const std::shared_ptr<LoadedModule>& module);

  std::vector<std::string> debug_directories_;
  LanguageTableFinder find_table_;
  std::vector<std::shared_ptr<LoadedModule>> held_;  // the one that was last asked for is last
  bool has_grown_ = false;
  std::multimap<Key, std::weak_ptr<LoadedModule>> modules_;
  std::map<std::string, std::weak_ptr<LoadedModule>> by_build_;
  std::map<uint64_t, std::shared_ptr<FileHazards>> filesystems_;
};

}  // namespace hotstack
