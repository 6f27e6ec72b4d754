#include "elf/function_index.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <unordered_map>

#include "arch/byte_reader.h"
#include "arch/ranges.h"
#include "os/limits/spare_memory.h"

namespace hotstack {
namespace {

// Some loaded bytes of a file, and their address.
struct Loaded {
  std::string_view bytes;
  uint64_t address = 0;
};

template <class Integer>
std::optional<uint64_t> take_integer(Loaded& from) {
  const auto value = value_in<Integer>(from.bytes);
  if (!value) return std::nullopt;
  from = {from.bytes.substr(sizeof *value), from.address + sizeof *value};
  return static_cast<uint64_t>(*value);
}

// Reads a pointer in one of the DW_EH_PE encodings that linkers write.
std::optional<uint64_t> take_pointer(Loaded& from, uint8_t encoding) {
  const uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? from.address : 0;
  std::optional<uint64_t> value;
  switch (encoding & 0x0f) {
    case DW_EH_PE_udata4:
      value = take_integer<uint32_t>(from);
      break;
    case DW_EH_PE_sdata4:
      value = take_integer<int32_t>(from);
      break;
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
      value = take_integer<uint64_t>(from);
      break;
    default:
      break;
  }
  return value ? std::optional(base + *value) : value;
}

// How the entries of a CIE encode their addresses: the 'R' of its augmentation.
uint8_t address_encoding(const Dwarf_CIE& cie) {
  Loaded data{{reinterpret_cast<const char*>(cie.augmentation_data),
               cie.augmentation_data == nullptr ? 0 : cie.augmentation_data_size}};
  for (const char letter : std::string_view(cie.augmentation)) {
    if (letter != 'R' && letter != 'L' && letter != 'P') continue;
    const auto encoding = take_integer<uint8_t>(data);
    if (!encoding) break;
    if (letter == 'R') return *encoding;
    if (letter == 'P') take_pointer(data, *encoding);
  }
  return DW_EH_PE_absptr;
}

Loaded find_eh_frame(const ElfFile& file) {
  if (const Section* section = file.section(".eh_frame")) {
    return {section->bytes, section->range.start};
  }
  // Without section headers, .eh_frame_hdr leads there: version, three encodings, the pointer.
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(file.handle(), i, &segment) != nullptr; ++i) {
    if (segment.p_type != PT_GNU_EH_FRAME) continue;
    Loaded header{file.bytes_at(segment.p_vaddr, 12), segment.p_vaddr};
    const auto encodings = take_integer<uint32_t>(header);
    const auto start = encodings ? take_pointer(header, *encodings >> 8) : std::nullopt;
    if (start) return {file.bytes_at(*start, SIZE_MAX), *start};
  }
  return {};
}

}  // namespace

FunctionIndex::FunctionIndex(const ElfFile& file) {
  const Loaded table = find_eh_frame(file);
  if (table.bytes.empty() || !may_spend_memory(table.bytes.size() / 2)) return;
  Elf_Data data{.d_buf = const_cast<char*>(table.bytes.data()), .d_size = table.bytes.size()};
  const auto* ident = reinterpret_cast<const unsigned char*>(file.contents().data());

  std::unordered_map<Dwarf_Off, uint8_t> encodings;
  Dwarf_CFI_Entry entry;
  for (Dwarf_Off at = 0, next = 0;
       dwarf_next_cfi(ident, &data, true, at, &next, &entry) == 0 && next > at; at = next) {
    if (dwarf_cfi_cie_p(&entry)) {
      encodings[at] = address_encoding(entry.cie);
      continue;
    }
    const auto encoding = encodings.find(entry.fde.CIE_pointer);
    if (encoding == encodings.end()) continue;
    const auto* first = reinterpret_cast<const char*>(entry.fde.start);
    Loaded body{{first, reinterpret_cast<const char*>(entry.fde.end)},
                table.address + (first - table.bytes.data())};
    const auto start = take_pointer(body, encoding->second);
    const auto size = take_pointer(body, encoding->second & 0x0f);
    if (start && size && *start + *size > *start) functions_.push_back({*start, *start + *size});
  }
  std::ranges::sort(functions_, {}, &FileRange::start);
}

uint64_t FunctionIndex::covered_size() const {
  uint64_t size = 0;
  for (const FileRange& function : functions_) size += function.end - function.start;
  return size;
}

std::optional<FileRange> FunctionIndex::function_at(uint64_t address) const {
  const FileRange* function = element_at(functions_, address);
  return function != nullptr ? std::optional(*function) : std::nullopt;
}

}  // namespace hotstack
