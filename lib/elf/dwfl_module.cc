#include "elf/dwfl_module.h"

#include <elfutils/libdwfl.h>

namespace hotstack {
namespace {

int share_our_file(Dwfl_Module* /*module*/, void** file, const char* /*name*/, Dwarf_Addr /*base*/,
                   char** /*path*/, Elf** elf) {
  // This adds a reference, which libdwfl drops at its end.
  *elf = elf_begin(-1, ELF_C_READ_MMAP, static_cast<Elf*>(*file));
  return -1;
}

// A JIT compiler has given the sections of its object file their addresses.
int keep_section_address(Dwfl_Module* /*module*/, void** /*file*/, const char* /*name*/,
                         Dwarf_Addr /*base*/, const char* /*section*/, GElf_Word /*number*/,
                         const GElf_Shdr* header, Dwarf_Addr* address) {
  *address = header->sh_addr;
  return 0;
}

const Dwfl_Callbacks kOwnFileOnly{.find_elf = share_our_file,
                                  .find_debuginfo = [](auto...) { return -1; },
                                  .section_address = keep_section_address};

}  // namespace

DwflModule::DwflModule(const ElfFile& file) : session_(dwfl_begin(&kOwnFileOnly), dwfl_end) {
  if (!session_) return;
  // In a copy from a process, the loader may have moved the pointers to the symbols.
  module_ = dwfl_report_module(session(), "file", file.copied_from(), INT64_MAX);
  dwfl_report_end(session(), nullptr, nullptr);
  void** data = nullptr;
  dwfl_module_info(module_, &data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  if (data != nullptr) *data = file.handle();
}

}  // namespace hotstack
