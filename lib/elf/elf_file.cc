#include "elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fmt/format.h>
#include <gelf.h>

#include <algorithm>
#include <cstring>

#include "arch/byte_reader.h"
#include "arch/machine.h"
#include "arch/ranges.h"
#include "elf/segment_sections.h"
#include "os/limits/own_limits.h"

namespace hotstack {
namespace {

void start_libelf() { [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT); }

std::string read_build_id(Elf* elf) {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
  return size > 0 ? to_hex({static_cast<const char*>(bytes), static_cast<size_t>(size)}) : "";
}

}  // namespace

std::string to_hex(std::string_view bytes) {
  constexpr size_t kLongestId = 64;
  std::string text;
  for (const uint8_t byte : bytes.substr(0, kLongestId)) text += fmt::format("{:02x}", byte);
  return text;
}

bool Section::executable() const { return (flags & SHF_EXECINSTR) != 0; }

std::unique_ptr<ElfFile> ElfFile::open(std::shared_ptr<const Fd> file) {
  start_libelf();
  std::unique_ptr<ElfFile> result(new ElfFile);
  result->elf_ = elf_begin(file->get(), ELF_C_READ_MMAP, nullptr);
  result->file_ = std::move(file);
  if (result->read_headers()) return result;
  if (size_of(*result->file_) > address_space_left()) note_shortage(Errno{ENOMEM});
  return nullptr;
}

std::unique_ptr<ElfFile> ElfFile::from_image(std::string image, uint64_t copied_from) {
  start_libelf();
  std::unique_ptr<ElfFile> result(new ElfFile);
  result->image_ = std::move(image);
  result->copied_from_ = copied_from;
  result->elf_ = elf_memory(result->image_.data(), result->image_.size());
  return result->read_headers() ? std::move(result) : nullptr;
}

ElfFile::~ElfFile() { elf_end(elf_); }

bool ElfFile::read_headers() {
  GElf_Ehdr header;
  if (elf_ == nullptr || gelf_getehdr(elf_, &header) == nullptr) return false;
  size_t size = 0;
  const char* bytes = elf_rawfile(elf_, &size);
  size_t count = 0;
  if (bytes == nullptr || elf_getphdrnum(elf_, &count) != 0) return false;
  contents_ = {bytes, size};
  if (foreign_architecture(contents_)) return false;

  uint64_t headers_end = std::max(sizeof header, header.e_phoff + count * sizeof(GElf_Phdr));
  for (size_t i = 0; i < count; ++i) {
    GElf_Phdr segment;
    if (gelf_getphdr(elf_, static_cast<int>(i), &segment) == nullptr) break;
    if (segment.p_offset >= size) continue;
    const uint64_t stored = std::min(segment.p_filesz, size - segment.p_offset);
    if (segment.p_type == PT_LOAD) segments_.push_back({segment.p_vaddr, segment.p_offset, stored});
    if (segment.p_type == PT_NOTE && segment.p_offset < kFingerprintSize) {
      headers_end = std::max(headers_end, segment.p_offset + stored);
    }
  }
  fingerprint_ = contents_.substr(0, std::min(headers_end, kFingerprintSize));
  build_id_ = read_build_id(elf_);
  entry_ = header.e_entry;
  relocatable_ = header.e_type == ET_REL;
  read_sections();
  // libelf takes a file that was cut short for one without sections.
  damaged_ = damaged_ || (header.e_shoff != 0 && sections_.empty());
  if (std::ranges::none_of(sections_, &Section::executable)) {
    auto stand_ins = sections_from_segments(*this);
    stand_in_sections_ = !stand_ins.empty();
    if (stand_in_sections_) sections_ = std::move(stand_ins);
  }
  for (const Section& section : sections_) {
    if (section.executable()) code_.push_back(section.range);
  }
  std::ranges::sort(code_, {}, [](FileRange range) { return std::pair(range.start, range.end); });
  return true;
}

void ElfFile::read_sections() {
  size_t count = 0;
  size_t names_index = 0;
  if (elf_getshdrnum(elf_, &count) != 0 || elf_getshdrstrndx(elf_, &names_index) != 0) return;
  GElf_Shdr header;
  if (gelf_getshdr(elf_getscn(elf_, names_index), &header) == nullptr) return;
  const std::string_view names = slice(contents_, header.sh_offset, header.sh_size);

  for (size_t i = 0; i < count && gelf_getshdr(elf_getscn(elf_, i), &header) != nullptr; ++i) {
    Section section{.name = text_at(names, header.sh_name),
                    .type = header.sh_type,
                    .flags = header.sh_flags,
                    .range = {header.sh_addr, header.sh_addr + header.sh_size},
                    .link = header.sh_link,
                    .info = header.sh_info};
    if (header.sh_type != SHT_NOBITS && header.sh_type != SHT_NULL) {
      section.bytes = slice(contents_, header.sh_offset, header.sh_size);
      damaged_ = damaged_ || section.bytes.size() != header.sh_size;
    }
    sections_.push_back(section);
  }
}

const Section* ElfFile::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() || found->bytes.empty() ? nullptr : &*found;
}

bool ElfFile::is_variable(uint64_t address) const {
  return std::ranges::any_of(sections_, [&](const Section& section) {
    return (section.flags & (SHF_WRITE | SHF_TLS)) == SHF_WRITE && section.range.contains(address);
  });
}

bool ElfFile::is_code(uint64_t address) const { return element_at(code_, address) != nullptr; }

std::optional<uint64_t> ElfFile::address_of(uint64_t offset) const {
  for (const Segment& segment : segments_) {
    if (offset - segment.offset < segment.size) return segment.address + (offset - segment.offset);
  }
  return std::nullopt;
}

uint64_t ElfFile::linked_address(uint64_t pointer) const {
  if (copied_from_ == 0 || pointer < copied_from_ || segments_.empty()) return pointer;
  return pointer - copied_from_ + (segments_[0].address - segments_[0].offset);
}

std::string_view ElfFile::bytes_at(uint64_t address, size_t size) const {
  for (const Segment& segment : segments_) {
    const uint64_t into = address - segment.address;
    if (into < segment.size) {
      return contents_.substr(segment.offset + into, std::min(size, segment.size - into));
    }
  }
  return {};
}

std::optional<std::string> foreign_architecture(std::string_view header) {
  uint16_t machine = 0;
  constexpr size_t kMachineAt = offsetof(Elf64_Ehdr, e_machine);
  if (header.size() < kMachineAt + sizeof machine || !header.starts_with(ELFMAG)) {
    return std::nullopt;
  }
  std::memcpy(&machine, header.data() + kMachineAt, sizeof machine);
  if (machine == EM_386) return "32-bit x86";
  if (machine == EM_ARM) return "32-bit ARM";
  if (machine != kElfMachine) {
    return machine == EM_X86_64    ? "x86-64"
           : machine == EM_AARCH64 ? "aarch64"
                                   : fmt::format("ELF machine {}", machine);
  }
  if (header[EI_CLASS] != ELFCLASS64 || header[EI_DATA] != ELFDATA2LSB)
    return by_machine("x32", "big-endian or ILP32 aarch64");
  return std::nullopt;
}

}  // namespace hotstack
