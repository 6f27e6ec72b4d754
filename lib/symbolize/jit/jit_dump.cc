#include "symbolize/jit/jit_dump.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "os/fd.h"
#include "os/limits/spare_memory.h"
#include "os/parse.h"
#include "symbolize/jit/jit_name.h"

namespace hotstack {
namespace {

struct DumpHeader {
  uint32_t magic;
  uint32_t version;
  uint32_t size;
  uint32_t machine;
  uint32_t padding;
  uint32_t pid;
  uint64_t time;
  uint64_t flags;
};

struct RecordHeader {
  uint32_t kind;
  uint32_t size;
  uint64_t time;
};

enum RecordKind : uint32_t { kCodeLoad = 0, kCodeMove = 1, kCodeLines = 2 };

constexpr uint32_t kDumpMagic = 0x4a695444;
constexpr uint64_t kTimeIsCycles = 1;
constexpr uint32_t kLargestRecord = 256 << 20;
// A load record goes on with the code itself, which we do not need.
constexpr uint32_t kMostOfLoad = 64 << 10;

}  // namespace

JitDump::JitDump(std::string path, std::shared_ptr<const Fd> file,
                 std::function<std::string()> unflushed)
    : path_(std::move(path)), file_(std::move(file)), unflushed_(std::move(unflushed)) {}

bool JitDump::is_dump_path(std::string_view path) {
  return base_name(path).starts_with("jit-") && path.ends_with(".dump");
}

void JitDump::give_up(const std::string& reason) {
  given_up_ = true;
  report(fmt::format("{} {}, so generated code lacks names", path_, reason));
}

bool JitDump::read_header() {
  const std::string bytes = read_at(*file_, 0, sizeof(DumpHeader));
  if (bytes.size() < sizeof(DumpHeader)) return false;
  const auto header = ByteReader(bytes).read<DumpHeader>();
  if (header.magic != kDumpMagic || header.size < sizeof header) {
    give_up("is not a jitdump file");
    return false;
  }
  // CLOCK_MONOTONIC, which is ours, is only recommended. Without it the newest code counts.
  const uint64_t now = Nanos(Clock::now().time_since_epoch()).count();
  timed_ = (header.flags & kTimeIsCycles) == 0 && header.time <= now;
  offset_ = header.size;
  return true;
}

void JitDump::update() {
  if (given_up_ || (offset_ == 0 && !read_header())) return;
  const uint64_t size = size_of(*file_);
  read_flushed(size);
  if (!given_up_ && offset_ <= size) read_unflushed(size);
}

void JitDump::read_flushed(uint64_t size) {
  while (offset_ + sizeof(RecordHeader) <= size) {
    const auto header =
        ByteReader(read_at(*file_, offset_, sizeof(RecordHeader))).read<RecordHeader>();
    const bool sound = header.size >= sizeof header && header.size <= kLargestRecord;
    if (sound && offset_ + header.size > size) return;
    // What is kept of the records is no larger than they are.
    constexpr uint64_t kPortion = 128 << 10;
    if (sound && (offset_ + header.size) / kPortion > offset_ / kPortion &&
        !may_spend_memory(kPortion)) {
      return give_up("is too large for the memory that is left");
    }
    const size_t wanted =
        header.kind == kCodeLines ? header.size : std::min(header.size, kMostOfLoad);
    if (!sound || !read_record(read_at(*file_, offset_, wanted), flushed_lines_)) {
      return give_up(fmt::format("is damaged at byte {}", offset_));
    }
    offset_ += header.size;
    taken_unflushed_.clear();
  }
}

// These records are read again from the file, so a flush in between costs nothing.
void JitDump::read_unflushed(uint64_t size) {
  std::string bytes = read_at(*file_, offset_, size - offset_);
  if (unflushed_) bytes += unflushed_();
  if (size_of(*file_) != size) return;
  if (!bytes.starts_with(taken_unflushed_)) taken_unflushed_.clear();
  if (taken_unflushed_.empty()) unflushed_lines_ = flushed_lines_;
  for (std::string_view rest = slice(bytes, taken_unflushed_.size()); !rest.empty();) {
    const uint32_t record_size = ByteReader(rest).read<RecordHeader>().size;
    const std::string_view record = rest.substr(0, record_size);
    if (record.size() < record_size || !read_record(record, unflushed_lines_)) return;
    taken_unflushed_ += record;
    rest.remove_prefix(record.size());
  }
}

bool JitDump::read_record(std::string_view bytes, LinesAhead& lines_ahead) {
  ByteReader record(bytes);
  const auto header = record.read<RecordHeader>();
  const uint64_t time = timed_ ? header.time : 0;
  if (header.kind == kCodeLoad) read_load(record, time, lines_ahead);
  if (header.kind == kCodeMove) read_move(record, time);
  if (header.kind == kCodeLines) {
    const uint64_t start = ByteReader(record.rest()).u64();
    lines_ahead[start] = record.rest();
  }
  return record.ok();
}

void JitDump::read_load(ByteReader& record, uint64_t time, LinesAhead& lines_ahead) {
  record.take(16);  // the process, the thread, and the address once more
  const Address start{record.u64()};
  const uint64_t size = record.u64();
  record.u64();  // its serial number
  Code code{std::string(record.text())};
  if (const auto lines = lines_ahead.extract(start.value)) {
    code.lines = read_lines(lines.mapped(), jit_frame(code.name).file);
  }
  if (!code.name.empty()) history_.add({start, start + size}, time, std::move(code));
}

void JitDump::read_move(ByteReader& record, uint64_t time) {
  record.take(16);
  const Address from{record.u64()};
  const Address to{record.u64()};
  const uint64_t size = record.u64();
  if (const auto* old = history_.find(from, UINT64_MAX))
    history_.add({to, to + size}, time, old->code);
}

// The V8 of node 20 frees a file's name before it writes it, so the bytes are garbled and may hold
// NULs. Their number is right, though, and the function's name has the file too: `own_file`.
std::vector<JitDump::Line> JitDump::read_lines(std::string_view record,
                                               const std::string& own_file) {
  constexpr size_t kMostPadding = 7;
  constexpr uint64_t kElfHeaderSize = 0x40;
  const auto is_control = [](unsigned char c) { return c < ' '; };
  for (const bool garbled : {false, true}) {
    ByteReader reader(record);
    const uint64_t start = reader.u64();
    std::vector<Line> lines;
    for (uint64_t count = reader.u64(); count > 0 && reader.ok(); --count) {
      Line line{reader.u64() - start, nullptr, reader.u32()};
      reader.u32();  // the column
      const std::string_view file = garbled ? std::string_view(own_file) : reader.text();
      if (garbled) reader.take(file.size() + 1);
      if (line.offset > UINT32_MAX || std::ranges::any_of(file, is_control)) reader.fail();
      if (!reader.ok()) break;
      const bool as_before = file == "\xff" && !lines.empty();
      line.file = as_before ? lines.back().file : &*files_.emplace(file).first;
      lines.push_back(line);
    }
    if (!reader.ok() || reader.rest().size() > kMostPadding) continue;
    std::ranges::stable_sort(lines, {}, &Line::offset);
    if (lines.empty()) break;
    // LLVM has a line for a function's first byte, and only V8 puts the file into the name.
    if (lines[0].offset < kElfHeaderSize) {
      line_shift_ = 0;
    } else if (!line_shift_ && (lines[0].offset == kElfHeaderSize || !own_file.empty())) {
      line_shift_ = kElfHeaderSize;
    }
    return lines;
  }
  return {};
}

std::vector<Frame> JitDump::name(Address address, const JitMoment& moment) {
  const auto* entry = history_.find(address, Nanos(moment.time.time_since_epoch()).count());
  if (entry == nullptr) return {};
  Frame frame = jit_frame(entry->code.name);
  const auto& lines = entry->code.lines;
  const uint64_t offset = address - entry->range.start + line_shift_.value_or(0);
  const auto after = std::ranges::upper_bound(lines, offset, {}, &Line::offset);
  if (after != lines.begin()) {
    frame.file = *std::prev(after)->file;
    frame.line = std::prev(after)->number;
  }
  return {frame};
}

}  // namespace hotstack
