#include "elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fmt/core.h>
#include <gelf.h>

#include <algorithm>
#include <cstring>

namespace hotstack {
namespace {

void start_libelf() { [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT); }

std::string read_build_id(Elf* elf) {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
  std::string text;
  for (ssize_t i = 0; i < std::min<ssize_t>(size, 64); ++i) {
    text += fmt::format("{:02x}", static_cast<const uint8_t*>(bytes)[i]);
  }
  return text;
}

}  // namespace

std::unique_ptr<ElfFile> ElfFile::open(std::shared_ptr<const Fd> file) {
  start_libelf();
  std::unique_ptr<ElfFile> result(new ElfFile);
  result->elf_ = elf_begin(file->get(), ELF_C_READ_MMAP, nullptr);
  result->file_ = std::move(file);
  return result->read_headers() ? std::move(result) : nullptr;
}

std::unique_ptr<ElfFile> ElfFile::from_image(std::string image) {
  start_libelf();
  std::unique_ptr<ElfFile> result(new ElfFile);
  result->image_ = std::move(image);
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
  return true;
}

std::optional<uint64_t> ElfFile::address_of(uint64_t offset) const {
  for (const Segment& segment : segments_) {
    if (offset - segment.offset < segment.size) return segment.address + (offset - segment.offset);
  }
  return std::nullopt;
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
  if (machine != EM_X86_64) return fmt::format("ELF machine {}", machine);
  if (header[EI_CLASS] != ELFCLASS64 || header[EI_DATA] != ELFDATA2LSB) return "x32";
  return std::nullopt;
}

}  // namespace hotstack
