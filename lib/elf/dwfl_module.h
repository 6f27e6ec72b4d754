#pragma once

#include <cstdint>
#include <memory>

#include "elf/elf_file.h"

struct Dwfl;
struct Dwfl_Module;

namespace hotstack {

// A libdwfl session that has one file and nothing else. libdwfl's own ways to find files would open
// their paths in our mount namespace, and ask debuginfod. The file must outlive it.
class DwflModule {
 public:
  explicit DwflModule(const ElfFile& file);

  // libdwfl answers a null module or session with an error.
  Dwfl* session() const { return session_.get(); }
  Dwfl_Module* get() const { return module_; }

 private:
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  Dwfl_Module* module_ = nullptr;
};

}  // namespace hotstack
