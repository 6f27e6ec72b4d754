#include "elf/dwarf/dwarf_handle.h"

#include <elfutils/libdw.h>
#include <gelf.h>

#include <cstring>

#include "arch/machine.h"

namespace hotstack {
namespace {

constexpr size_t kFirstPart = 2;  // after the null section and the names

template <class Plain>
void append_bytes(std::string& image, const Plain& value) {
  image.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// An ELF file with a one-byte section for each part.
std::string shell_image(const std::vector<DwarfHandle::Part>& parts) {
  std::string names(1, '\0');
  std::vector<Elf64_Shdr> sections(kFirstPart);
  for (const DwarfHandle::Part& part : parts) {
    sections.push_back({.sh_name = static_cast<Elf64_Word>(names.size()),
                        .sh_type = Elf64_Word{part.bytes.empty() ? 0U + SHT_NOBITS : SHT_PROGBITS},
                        .sh_size = 1});
    names += ".debug_" + part.name + '\0';
  }
  sections[1] = {.sh_type = SHT_STRTAB,
                 .sh_offset = sizeof(Elf64_Ehdr) + sections.size() * sizeof(Elf64_Shdr),
                 .sh_size = names.size()};
  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_DYN,
      .e_machine = kElfMachine,
      .e_version = EV_CURRENT,
      .e_shoff = sizeof header,
      .e_ehsize = sizeof header,
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = static_cast<Elf64_Half>(sections.size()),
      .e_shstrndx = 1};
  std::string image;
  append_bytes(image, header);
  for (const Elf64_Shdr& section : sections) append_bytes(image, section);
  return image + names;
}

}  // namespace

std::unique_ptr<ElfFile> select_dwarf(const std::vector<DwarfHandle::Part>& parts) {
  std::unique_ptr<ElfFile> shell = ElfFile::from_image(shell_image(parts));
  if (!shell) throw std::bad_alloc();
  size_t number = kFirstPart;
  for (auto [name, bytes] : parts) {
    Elf_Scn* section = elf_getscn(shell->handle(), number++);
    // Before 0.189, libdw lets the last string run past the end of its section.
    if (name == "str" || name == "str.dwo" || name == "line_str") {
      bytes = bytes.substr(0, bytes.rfind('\0') + 1);
    }
    // libdw takes the first of these up to 0.188, and the second from 0.189.
    for (Elf_Data* data : {elf_getdata(section, nullptr), elf_rawdata(section, nullptr)}) {
      if (data == nullptr) continue;
      data->d_buf = const_cast<char*>(bytes.data());
      data->d_size = bytes.size();
    }
  }
  return shell;
}

DwarfHandle::DwarfHandle(const std::vector<Part>& parts)
    : shell_(select_dwarf(parts)),
      dwarf_(dwarf_begin_elf(shell_->handle(), DWARF_C_READ, nullptr), dwarf_end) {}

}  // namespace hotstack
