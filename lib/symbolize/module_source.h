#pragma once

#include <memory>
#include <string>

#include "elf/language_table.h"
#include "os/fd.h"
#include "os/files/root_dir.h"

namespace hotstack {

// The very bytes that a target has mapped, secured while it lived. It has a file, or an image, or
// neither when they could not be had. It never changes, so threads may share it.
struct ModuleSource {
  std::string path;  // as the target sees it
  std::shared_ptr<const Fd> file;
  std::string image;                    // copied from the target's memory, as the vdso is
  std::shared_ptr<const RootDir> root;  // the target's; may be null
  uint64_t image_address = 0;           // where `image` began in the target
  bool out_of_descriptors = false;      // we were, and that is why there is no `file`
  LanguageTableFinder find_table = [](const ElfFile&) { return std::unique_ptr<LanguageTable>(); };

  std::unique_ptr<ElfFile> open() const {
    return file ? ElfFile::open(file) : ElfFile::from_image(image, image_address);
  }
};

}  // namespace hotstack
