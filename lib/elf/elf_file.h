#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/fd.h"

struct Elf;

namespace hotstack {

// [start, end) in the addresses that a file was linked for, which its tables and symbols use.
struct FileRange {
  uint64_t start = 0;
  uint64_t end = 0;

  bool operator==(const FileRange&) const = default;
  bool contains(uint64_t address) const { return start <= address && address < end; }
};

struct Section {
  std::string_view name;
  uint32_t type = 0;
  uint64_t flags = 0;
  FileRange range;         // where it is loaded
  std::string_view bytes;  // as stored; none in a debug file's placeholder for code
  uint32_t link = 0;
  uint32_t info = 0;

  bool executable() const;
};

// An ELF file for our machine. It and everything made from it belong to one thread; another thread
// opens its own from the same descriptor. The file is mapped, so any call may wait for its
// filesystem.
class ElfFile {
 public:
  // The most that `fingerprint` holds.
  static constexpr size_t kFingerprintSize = 1024;

  // Null if the bytes are not such a file.
  static std::unique_ptr<ElfFile> open(std::shared_ptr<const Fd> file);
  // `copied_from` is where the image began in a process, if it is from one.
  static std::unique_ptr<ElfFile> from_image(std::string image, uint64_t copied_from = 0);
  ElfFile(const ElfFile&) = delete;
  ~ElfFile();

  // In hexadecimal; empty if there is none.
  const std::string& build_id() const { return build_id_; }
  // The file's first bytes: its headers and, where they follow closely, its build-id. They stand
  // unchanged at the start of its mapping, and so tell whether this is the file that is mapped.
  const std::string& fingerprint() const { return fingerprint_; }
  // It is in memory of its own, which may be changed.
  bool is_copy() const { return !image_.empty(); }
  uint64_t copied_from() const { return copied_from_; }
  uint64_t entry() const { return entry_; }

  // The address of the code at `offset` in the file. This is the only part that reads nothing.
  std::optional<uint64_t> address_of(uint64_t offset) const;
  // What is loaded at `address`: `size` bytes, or fewer at the end of a segment.
  std::string_view bytes_at(uint64_t address, size_t size) const;
  std::string_view contents() const { return contents_; }
  // What a pointer in the file points to. In a copy from a process, the loader may have moved it.
  uint64_t linked_address(uint64_t pointer) const;

  // By their numbers. A file need not have any.
  const std::vector<Section>& sections() const { return sections_; }
  // It has no section headers, so `sections` are made from its segments, and numbered anew.
  bool has_stand_in_sections() const { return stand_in_sections_; }
  // Null unless the file stores a section of that name.
  const Section* section(std::string_view name) const;
  // Whether a section of code holds `address`. The debug information of code that the linker
  // dropped stays in the file, with addresses near 0 or -1.
  bool is_code(uint64_t address) const;
  // Whether a section of writable data holds it. This reads nothing.
  bool is_variable(uint64_t address) const;
  // An object file that no linker has seen, as JIT compilers hand to debuggers.
  bool relocatable() const { return relocatable_; }
  // Its section headers, or what they describe, lie beyond its end or make no sense.
  bool damaged() const { return damaged_; }

  // For the rest of this folder.
  Elf* handle() const { return elf_; }

 private:
  struct Segment {
    uint64_t address;
    uint64_t offset;
    uint64_t size;
  };

  ElfFile() = default;
  bool read_headers();
  void read_sections();

  std::shared_ptr<const Fd> file_;
  std::string image_;
  Elf* elf_ = nullptr;
  std::string_view contents_;
  std::vector<Segment> segments_;
  std::vector<Section> sections_;
  std::vector<FileRange> code_;
  std::string build_id_;
  std::string fingerprint_;
  uint64_t entry_ = 0;
  uint64_t copied_from_ = 0;
  bool stand_in_sections_ = false;
  bool relocatable_ = false;
  bool damaged_ = false;
};

// A build-id as it is written in paths.
std::string to_hex(std::string_view bytes);

// What the first 20 bytes of an ELF file say that it is for, such as "32-bit x86", unless that is
// the architecture that hotstack unwinds.
std::optional<std::string> foreign_architecture(std::string_view header);

}  // namespace hotstack
