#include "corefile/core_access.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "arch/byte_reader.h"
#include "arch/ranges.h"
#include "os/files/root_dir.h"
#include "os/parse.h"
#include "os/verbose.h"

namespace hotstack {
namespace {

// A core has no inode numbers. These count down from one that no file has: files_[i] gets
// kFirstInode - i, and all files that are not code get kDataInode.
constexpr uint64_t kDataInode = UINT64_MAX;
constexpr uint64_t kFirstInode = kDataInode - 1;

bool holds_code(const Mapping& mapping, std::string_view head) {
  return std::ranges::any_of(program_headers_in(head), [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
           segment.p_offset < mapping.offset + mapping.range.size() &&
           mapping.offset < segment.p_offset + segment.p_filesz;
  });
}

}  // namespace

CoreAccess::CoreAccess(CoreFile core, const CoreOptions& options,
                       const std::vector<std::string>& folders)
    : ProcessAccess(core.pid(), ProcDir::none()), core_(std::move(core)), options_(options) {
  if (const auto root = CoreAccess::open_root(0); !root) {
    throw Error(fmt::format("cannot open the folder {}: {}", options.root, root.error().text()));
  }
  if (!options.executable.empty()) {
    if (const auto file = reopen_regular(Fd::open(options.executable, O_PATH)); !file) {
      throw Error(
          fmt::format("cannot open the program {}: {}", options.executable,
                      file.error().code == EINVAL ? "it is no regular file" : file.error().text()));
    }
  }
  list_files();
  for (CodeFile& file : files_) find(file, folders);
  list_mappings();
  hide_lacking_files();
  core_.read_threads([this](Address at) {
    return value_in<uint64_t>(read_bytes(0, {at, at + kSlotSize}));
  });
}

void CoreAccess::list_files() {
  constexpr size_t kMostFiles = 16384;
  mappings_ = core_.files();
  const Mapping* program = element_at(mappings_, core_.entry(), &Mapping::range);
  if (program != nullptr) executable_ = program->path;
  // Where the core has the first pages, a file without one is data.
  const bool has_heads = std::ranges::any_of(mappings_, [&](const Mapping& mapping) {
    return mapping.offset == 0 && mapping.path == executable_ &&
           core_.bytes(mapping.range.start, SELFMAG) == ELFMAG;
  });
  std::set<std::string_view> with_code;
  for (const Mapping& mapping : core_.files()) {
    const CoreFile::Segment* segment = core_.segment_at(mapping.range.start);
    if (segment != nullptr ? segment->executable : !has_heads) with_code.insert(mapping.path);
  }
  // One path can stand for several builds in turn, of which the older ones are deleted.
  std::map<std::pair<std::string_view, bool>, size_t> latest;
  for (Mapping& mapping : mappings_) {
    const std::pair<std::string_view, bool> key(mapping.path, mapping.deleted);
    const auto known = latest.find(key);
    if (mapping.offset == 0 && files_.size() < kMostFiles) {
      std::string head = core_.bytes(mapping.range.start, kPageSize);
      if (head.size() < kPageSize) head.clear();
      const bool is_elf = head.starts_with(ELFMAG);
      if (known == latest.end()
              ? is_elf || (head.empty() && with_code.contains(mapping.path))
              : is_elf && build_id_in(head) != build_id_in(files_[known->second].wanted.head)) {
        latest[key] = files_.size();
        files_.push_back(
            {mapping.path, mapping.range.start, {head, mapping.deleted, core_.written()}});
      }
    }
    const auto found = latest.find(key);
    mapping.inode = found == latest.end() ? kDataInode : kFirstInode - found->second;
    // Nothing but `open_mapped` is to find a file for it.
    mapping.deleted = true;
  }
}

void CoreAccess::find(CodeFile& file, const std::vector<std::string>& folders) const {
  const bool is_program = file.path == executable_;
  std::string tried = options_.root + file.path;
  const auto try_file = [&](const std::string& path, Result<Fd> candidate, bool vouched) {
    FileMatch match = match_file(file.wanted, std::move(candidate), vouched);
    verbose("{}: {} {}", file.path, path, match.file ? "matches the core" : match.remark);
    return match;
  };
  if (is_program && !options_.executable.empty()) {
    tried = options_.executable;
    file.match = try_file(tried, reopen_regular(Fd::open(tried, O_PATH)), true);
  } else {
    const RootDir root(CoreAccess::open_root(0).value_or({}));
    file.match = try_file(tried, root.open_regular(file.path), !options_.root.empty());
    for (size_t i = 0; i < folders.size() && !file.match.file; ++i) {
      const std::string path = fmt::format("{}/{}", folders[i], base_name(file.path));
      FileMatch other = try_file(path, reopen_regular(Fd::open(path, O_PATH)), false);
      if (!other.file) continue;
      file.match = std::move(other);
      tried = path;
    }
  }
  if (file.match.remark.empty()) return;
  file.warning = fmt::format("{} {}; ", tried, file.match.remark);
  if (file.match.file) {
    file.warning += "its names are right only if it is the very file that ran";
  } else if (file.wanted.head.empty() && !is_program) {
    file.warning += "if it is the very file that ran, vouch for it with --root /";
  } else {
    file.warning +=
        fmt::format("to name its frames, give the file that ran with {}",
                    is_program ? "--exe FILE" : "--root DIR, or put it beside the core");
  }
}

// The kernel gives each mapping a segment. gcore gives none to what is unchanged in its file.
void CoreAccess::list_mappings() {
  for (Mapping& mapping : mappings_) {
    const CoreFile::Segment* segment = core_.segment_at(mapping.range.start);
    const CodeFile* file = file_of(mapping);
    mapping.readable = segment == nullptr || segment->readable;
    if (segment != nullptr) {
      mapping.executable = segment->executable;
    } else if (file != nullptr) {
      const std::string& head = file->match.file ? file->match.head : file->wanted.head;
      mapping.executable = head.empty() || holds_code(mapping, head);
    }
  }
  for (const CoreFile::Segment& segment : core_.segments()) {
    const auto next = std::ranges::upper_bound(core_.files(), segment.range.start, {},
                                               [](const Mapping& one) { return one.range.end; });
    if (next != core_.files().end() && next->range.start < segment.range.end) continue;
    mappings_.push_back({.range = segment.range,
                         .readable = segment.readable,
                         .executable = segment.executable,
                         .path = segment.range.start == core_.vdso() ? "[vdso]" : ""});
  }
  std::ranges::sort(mappings_, {}, &Mapping::range);
}

// A file that cannot be had is read from memory, which is sound only if the core holds its code.
void CoreAccess::hide_lacking_files() {
  std::set<uint64_t> lacking;
  for (const Mapping& mapping : mappings_) {
    const CodeFile* file = file_of(mapping);
    if (file == nullptr || file->match.file || !mapping.readable) continue;
    if (core_.bytes(mapping.range.end - 1, 1).empty()) lacking.insert(mapping.inode);
  }
  for (Mapping& mapping : mappings_) {
    if (lacking.contains(mapping.inode)) mapping.readable = false;
  }
}

const CoreAccess::CodeFile* CoreAccess::file_of(const Mapping& mapping) const {
  const uint64_t index = kFirstInode - mapping.inode;
  return index < files_.size() ? &files_[index] : nullptr;
}

bool CoreAccess::is_code(Address address) const {
  const Mapping* mapping = element_at(mappings_, address, &Mapping::range);
  return mapping != nullptr && mapping->executable;
}

size_t CoreAccess::read_some(Address address, std::span<char> buffer) const {
  const Mapping* mapping = element_at(mappings_, address, &Mapping::range);
  const CodeFile* file = mapping != nullptr ? file_of(*mapping) : nullptr;
  if (file == nullptr || !file->match.file) return core_.read(address, buffer);
  // The file may be an unstripped twin, with another header. The header in memory is what modules
  // are checked against, so it is the twin's that is shown.
  const uint64_t into_head = address - file->start;
  if (into_head < sizeof(Elf64_Ehdr)) {
    return file->match.head.copy(
        buffer.data(), std::min(buffer.size(), sizeof(Elf64_Ehdr) - into_head), into_head);
  }
  // What a cut-off core was to hold may differ from the file.
  const CoreFile::Segment* segment = core_.segment_at(address);
  if (segment != nullptr && address - segment->range.start < segment->stored) {
    return core_.read(address, buffer);
  }
  const size_t size = std::min(buffer.size(), mapping->range.end - address);
  const uint64_t offset = mapping->offset + (address - mapping->range.start);
  return std::max<ssize_t>(pread(file->match.file.get(), buffer.data(), size, offset), 0);
}

Errno CoreAccess::read_memory(pid_t /*tid*/, std::span<Transfer> transfers) {
  for (Transfer& transfer : transfers) {
    const std::span buffer(transfer.buffer, transfer.range.size());
    for (transfer.copied = 0; transfer.copied < buffer.size();) {
      const size_t count =
          read_some(transfer.range.start + transfer.copied, buffer.subspan(transfer.copied));
      if (count == 0) break;
      transfer.copied += count;
    }
  }
  return Errno{0};
}

Result<Fd> CoreAccess::open_root(pid_t /*tid*/) const {
  return Fd::open(options_.root.empty() ? "/" : options_.root, O_PATH | O_DIRECTORY);
}

Result<Fd> CoreAccess::open_mapped(pid_t /*tid*/, const Mapping& mapping) const {
  const CodeFile* file = file_of(mapping);
  if (file == nullptr || !file->match.file) return Errno{ENOENT};
  return file->match.file.duplicate();
}

}  // namespace hotstack
