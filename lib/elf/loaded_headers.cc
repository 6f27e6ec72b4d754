#include "elf/loaded_headers.h"

#include "arch/byte_reader.h"
#include "elf/elf_file.h"

namespace hotstack {

std::vector<ElfNote> take_notes(std::string_view& bytes, uint64_t alignment) {
  const auto aligned = [&](uint64_t size) { return (size + alignment - 1) & ~(alignment - 1); };
  std::vector<ElfNote> notes;
  while (bytes.size() >= sizeof(Elf64_Nhdr)) {
    const auto header = ByteReader(bytes).read<Elf64_Nhdr>();
    const uint64_t content_at = aligned(sizeof header + header.n_namesz);
    if (content_at + header.n_descsz > bytes.size()) break;
    const std::string_view owner = bytes.substr(sizeof header, header.n_namesz);
    notes.push_back({owner.substr(0, owner.find('\0')), header.n_type,
                     bytes.substr(content_at, header.n_descsz)});
    bytes = slice(bytes, aligned(content_at + header.n_descsz));
  }
  return notes;
}

std::vector<Elf64_Phdr> program_headers_in(std::string_view start) {
  const auto header = ByteReader(start).read<Elf64_Ehdr>();
  if (!start.starts_with(ELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64) return {};
  ByteReader reader(start, header.e_phoff);
  std::vector<Elf64_Phdr> segments;
  while (reader.ok() && segments.size() < header.e_phnum) {
    segments.push_back(reader.read<Elf64_Phdr>());
  }
  if (!reader.ok()) segments.clear();
  return segments;
}

std::string build_id_in(std::string_view start) {
  for (const Elf64_Phdr& segment : program_headers_in(start)) {
    if (segment.p_type != PT_NOTE) continue;
    std::string_view bytes = slice(start, segment.p_offset, segment.p_filesz);
    for (const ElfNote& note : take_notes(bytes, segment.p_align == 8 ? 8 : 4)) {
      if (note.owner == "GNU" && note.type == NT_GNU_BUILD_ID) return to_hex(note.content);
    }
  }
  return "";
}

}  // namespace hotstack
