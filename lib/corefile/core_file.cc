#include "corefile/core_file.h"

#include <fmt/format.h>
#include <sys/procfs.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "arch/byte_reader.h"
#include "elf/elf_file.h"
#include "os/files/root_dir.h"

namespace hotstack {
namespace {

// The kernel's own limit on mappings is 65,530 by default. A thread's notes take up to 12 KB.
constexpr uint64_t kMostSegments = 1 << 21;
constexpr uint64_t kMostNoteBytes = 1 << 30;
constexpr std::string_view kCutOffRemedy =
    "copy it again, or raise `ulimit -c` and make room on the disk before the next crash";

std::string describe_other_content(std::string_view start) {
  constexpr std::pair<std::string_view, std::string_view> kPackers[] = {
      {"\x28\xb5\x2f\xfd", "zstd"},
      {"\x1f\x8b", "gzip"},
      {"\xfd\x37zXZ", "xz"},
      {"\x04\x22\x4d\x18", "lz4"},
      {"BZh", "bzip2"}};
  if (start.empty()) return "it is empty; raise `ulimit -c` and make room on the disk";
  for (const auto& [magic, packer] : kPackers) {
    if (!start.starts_with(magic)) continue;
    return fmt::format("it is compressed; unpack it with `{} -d`, or `coredumpctl dump -o FILE`",
                       packer);
  }
  if (start.starts_with("ProblemType:"))
    return "it is Apport's report; take the CoreDump that `apport-unpack` finds in it";
  return "it is not a core file; `hotstack report` reads saved profiles and the text of gdb";
}

// Sorts by address, and returns whether it had to drop any that were empty or overlapped.
template <class Entry>
bool drop_overlaps(std::vector<Entry>& entries) {
  std::ranges::stable_sort(entries, {}, [](const Entry& entry) { return entry.range.start; });
  Address end;
  return std::erase_if(entries, [&](const Entry& entry) {
           if (entry.range.start < end || entry.range.size() == 0) return true;
           end = entry.range.end;
           return false;
         }) > 0;
}

}  // namespace

CoreFile::CoreFile(std::string path) : path_(std::move(path)) {
  open();
  uint64_t needed = 0;
  for (const Elf64_Phdr& header : read_headers()) {
    if (header.p_filesz > INT64_MAX || header.p_offset > INT64_MAX - header.p_filesz) {
      damaged("a segment lies at an impossible offset");
      continue;
    }
    if (header.p_filesz > 0) needed = std::max(needed, header.p_offset + header.p_filesz);
    if (header.p_type == PT_NOTE && statuses_.empty()) read_notes(header);
    if (header.p_type != PT_LOAD) continue;
    segments_.push_back({.range = {{header.p_vaddr}, {header.p_vaddr + header.p_memsz}},
                         .readable = (header.p_flags & PF_R) != 0,
                         .executable = (header.p_flags & PF_X) != 0,
                         .offset = header.p_offset,
                         .stored = std::min(header.p_filesz, header.p_memsz)});
  }
  if (drop_overlaps(segments_)) damaged("its segments overlap");
  if (drop_overlaps(files_)) damaged("its mapped files overlap");

  const std::string cut = fmt::format("cut off after {} of {} bytes", size_, needed);
  if (statuses_.empty() && needed > size_) {
    fail(fmt::format("it is {}, before the registers of its threads; {}", cut, kCutOffRemedy));
  }
  if (statuses_.empty())
    fail("it is damaged: " + (damage_.empty() ? "it lists no thread" : damage_));
  if (needed > size_) {
    warnings_.push_back(fmt::format("{} is {}, so stacks and threads may be missing; {}", path_,
                                    cut, kCutOffRemedy));
  } else if (!damage_.empty()) {
    warnings_.push_back(
        fmt::format("{} is damaged: {}; stacks and threads may be missing", path_, damage_));
  } else if (files_.empty()) {
    warnings_.push_back(fmt::format(
        "{} lists no mapped files, so its frames lack names; the kernel leaves the list out if "
        "it is larger than kernel.core_file_note_size_limit",
        path_));
  }
  if (pid_ <= 0) pid_ = statuses_[0].pr_pid;
}

void CoreFile::fail(std::string_view problem) const {
  throw Error(fmt::format("cannot read the core {}: {}", path_, problem));
}

void CoreFile::damaged(std::string what) {
  if (damage_.empty()) damage_ = std::move(what);
}

void CoreFile::open() {
  auto file = reopen_regular(Fd::open(path_ == "-" ? "/dev/stdin" : path_, O_PATH));
  if (!file && file.error().code == EINVAL)
    fail("it is no regular file; name the core file itself, or save the stream to a file");
  struct stat info {};
  if (!file || fstat(file->get(), &info) != 0) fail(file ? Errno{}.text() : file.error().text());
  file_ = std::move(*file);
  size_ = info.st_size;
  written_ = std::chrono::seconds(info.st_mtim.tv_sec) + Nanos(info.st_mtim.tv_nsec);
}

std::string CoreFile::file_bytes(uint64_t offset, uint64_t size) const {
  if (offset >= size_) return "";
  std::string bytes(std::min(size, size_ - offset), '\0');
  const ssize_t count = pread(file_.get(), bytes.data(), bytes.size(), offset);
  if (count < 0) fail(Errno{}.text());
  bytes.resize(count);
  return bytes;
}

std::vector<Elf64_Phdr> CoreFile::read_headers() const {
  const auto cut_off = [&] {
    fail(fmt::format("it is cut off after {} bytes, within its headers; {}", size_, kCutOffRemedy));
  };
  const std::string start = file_bytes(0, sizeof(Elf64_Ehdr));
  if (!start.starts_with(ELFMAG)) fail(describe_other_content(start));
  if (start.size() < sizeof(Elf64_Ehdr)) cut_off();
  if (const auto architecture = foreign_architecture(start)) {
    fail(fmt::format("it is for {}, and hotstack unwinds only {}", *architecture, kMachineName));
  }
  const auto header = ByteReader(start).read<Elf64_Ehdr>();
  if (header.e_type != ET_CORE) fail("it is a program or a library, not a core file");

  uint64_t count = header.e_phnum;
  if (count == PN_XNUM) {
    const std::string first = file_bytes(header.e_shoff, sizeof(Elf64_Shdr));
    if (first.size() < sizeof(Elf64_Shdr)) cut_off();
    count = ByteReader(first).read<Elf64_Shdr>().sh_info;
  }
  if (count > kMostSegments || header.e_phentsize != sizeof(Elf64_Phdr)) {
    fail("it is damaged: its table of segments makes no sense");
  }
  std::vector<Elf64_Phdr> headers(count);
  const std::string table = file_bytes(header.e_phoff, count * sizeof(Elf64_Phdr));
  ByteReader reader(table);
  for (Elf64_Phdr& one : headers) one = reader.read<Elf64_Phdr>();
  if (!reader.ok()) cut_off();
  return headers;
}

void CoreFile::read_notes(const Elf64_Phdr& segment) {
  const std::string bytes =
      file_bytes(segment.p_offset, std::min(segment.p_filesz, kMostNoteBytes));
  std::string_view rest = bytes;
  for (const ElfNote& note : take_notes(rest)) take(note);
  if (!rest.empty()) damaged("a note runs past the end of the notes");
}

void CoreFile::read_threads(const WordReader& read) {
  for (const elf_prstatus& status : statuses_) threads_.push_back(core_thread_of(status, read));
}

void CoreFile::take(const ElfNote& note) {
  by_debugger_ = by_debugger_ || note.owner == "GDB";
  if (note.owner.empty()) damaged("its notes are overwritten");
  if (note.owner != "CORE") return;
  ByteReader reader(note.content);
  if (note.type == NT_PRSTATUS) {
    const auto status = reader.read<elf_prstatus>();
    if (!reader.ok() || status.pr_pid <= 0) return damaged("a thread's record makes no sense");
    statuses_.push_back(status);
  } else if (note.type == NT_PRPSINFO) {
    const auto info = reader.read<elf_prpsinfo>();
    pid_ = info.pr_pid;
    parent_ = info.pr_ppid;
    name_.assign(info.pr_fname, strnlen(info.pr_fname, sizeof info.pr_fname));
  } else if (note.type == NT_SIGINFO && statuses_.size() == 1) {
    take_signal(note.content);
  } else if (note.type == NT_FILE) {
    take_files(note.content);
  } else if (note.type == NT_AUXV) {
    while (!reader.empty()) {
      const auto entry = reader.read<Elf64_auxv_t>();
      if (entry.a_type == AT_ENTRY) entry_ = {entry.a_un.a_val};
      if (entry.a_type == AT_SYSINFO_EHDR) vdso_ = {entry.a_un.a_val};
    }
  }
}

void CoreFile::take_signal(std::string_view content) {
  const auto info = ByteReader(content).read<siginfo_t>();
  signal_ = {.number = info.si_signo, .code = info.si_code};
  // The code says which member of the union is meant.
  if (info.si_code <= 0) {
    signal_->sender = info.si_pid;
  } else if (info.si_code != SI_KERNEL) {
    signal_->address = reinterpret_cast<uint64_t>(info.si_addr);
  }
}

void CoreFile::take_files(std::string_view content) {
  constexpr uint64_t kEntrySize = 3 * sizeof(uint64_t);
  ByteReader reader(content);
  const uint64_t count = reader.u64();
  const uint64_t page_size = reader.u64();
  ByteReader entries(reader.take(std::min(count, content.size()) * kEntrySize));
  files_.clear();
  while (!entries.empty()) {
    Mapping& file = files_.emplace_back();
    file.range = {{entries.u64()}, {entries.u64()}};
    file.offset = entries.u64() * page_size;
    std::string_view path = reader.text();
    file.deleted = strip_deleted(path);
    file.path = path;
  }
  // Names that have slipped against their addresses are worse than none.
  if (reader.ok() && reader.rest().find_first_not_of('\0') == std::string_view::npos) return;
  files_.clear();
  damaged("its list of mapped files makes no sense");
}

std::optional<CoreFile::Signal> CoreFile::fatal_signal() const {
  constexpr int kDumping[] = {SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
                              SIGFPE,  SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS};
  // A debugger records the signal at which it stopped the process: its own, as a rule.
  if (!signal_ || std::ranges::count(kDumping, signal_->number) == 0 ||
      (by_debugger_ && signal_->number == SIGTRAP)) {
    return std::nullopt;
  }
  return signal_;
}

const CoreFile::Segment* CoreFile::segment_from(Address address) const {
  const auto next = std::ranges::upper_bound(
      segments_, address, {}, [](const Segment& segment) { return segment.range.end; });
  return next == segments_.end() ? nullptr : &*next;
}

const CoreFile::Segment* CoreFile::segment_at(Address address) const {
  const Segment* next = segment_from(address);
  return next != nullptr && next->range.contains(address) ? next : nullptr;
}

size_t CoreFile::read(Address address, std::span<char> buffer) const {
  const Segment* segment = segment_at(address);
  if (segment == nullptr || address - segment->range.start >= segment->stored) return 0;
  const uint64_t into = address - segment->range.start;
  const size_t size = std::min(buffer.size(), segment->stored - into);
  return std::max<ssize_t>(pread(file_.get(), buffer.data(), size, segment->offset + into), 0);
}

std::string CoreFile::bytes(Address address, size_t size) const {
  std::string bytes(size, '\0');
  bytes.resize(read(address, bytes));
  return bytes;
}

}  // namespace hotstack
