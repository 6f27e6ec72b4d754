#pragma once

#include <string>
#include <vector>

#include "corefile/core_file.h"
#include "corefile/core_options.h"
#include "corefile/file_match.h"
#include "os/proc/process_access.h"

namespace hotstack {

// A core file in the place of a live process, for the unwinder, the namers and the runtimes. What
// the core leaves out, code above all, comes from those files that are shown to match it. It never
// changes once it is made.
class CoreAccess final : public ProcessAccess {
 public:
  // A file of code that the process had mapped.
  struct CodeFile {
    std::string path;
    Address start;
    WantedFile wanted;
    FileMatch match;
    std::string warning;  // for the user, if a stack passes through it
  };

  // Files are also looked for by their names in `folders`. Throws if one that the user has named
  // cannot be opened.
  CoreAccess(CoreFile core, const CoreOptions& options, const std::vector<std::string>& folders);

  const CoreFile& core() const { return core_; }
  const std::vector<CodeFile>& files() const { return files_; }
  const std::string& executable() const { return executable_; }
  bool is_code(Address address) const;

  Result<std::string> read_executable(pid_t /*tid*/) override { return executable_; }
  Result<std::vector<Mapping>> read_maps(pid_t /*tid*/) override { return mappings_; }
  Errno read_memory(pid_t tid, std::span<Transfer> transfers) override;
  Result<Fd> open_root(pid_t tid) const override;
  Result<Fd> open_mapped(pid_t tid, const Mapping& mapping) const override;

 private:
  void list_files();
  void find(CodeFile& file, const std::vector<std::string>& folders) const;
  void list_mappings();
  void hide_lacking_files();
  const CodeFile* file_of(const Mapping& mapping) const;
  size_t read_some(Address address, std::span<char> buffer) const;

  CoreFile core_;
  const CoreOptions options_;
  std::string executable_;
  std::vector<CodeFile> files_;
  std::vector<Mapping> mappings_;  // in address order
};

}  // namespace hotstack
