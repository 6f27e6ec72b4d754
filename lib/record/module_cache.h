#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "os/process_access.h"
#include "record/loaded_module.h"

namespace hotstack {

// How to get at a file that a process has mapped.
struct MappedFile {
  std::shared_ptr<ProcessAccess> process;
  pid_t tid = 0;
  Mapping code;
  std::vector<Mapping> parts;  // every mapping of this copy of the file
  std::string header;          // the first bytes of the file as they are in memory, if they are
};

// Opens the very files that are mapped, each once for all processes. A path alone proves nothing:
// it may name another file by now, or in another mount namespace.
class ModuleCache {
 public:
  // Null if what is mapped is no ELF file. A module lives as long as the cache.
  LoadedModule* load(const MappedFile& mapped);

 private:
  using Key = std::tuple<uint64_t, uint64_t, std::string>;  // device, inode, path

  std::multimap<Key, std::unique_ptr<LoadedModule>> modules_;
  std::map<uint64_t, std::shared_ptr<FileHazards>> filesystems_;
};

}  // namespace hotstack
