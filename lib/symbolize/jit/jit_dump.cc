#include "symbolize/jit/jit_dump.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "os/parse.h"
#include "symbolize/jit/growing_file.h"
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
  uint64_t time;  // CLOCK_MONOTONIC, as ours
};

enum RecordKind : uint32_t { kCodeLoad = 0, kCodeMove = 1, kCodeLines = 2 };

constexpr uint32_t kDumpMagic = 0x4a695444;
constexpr uint64_t kTimeIsCycles = 1;
constexpr uint32_t kLargestRecord = 256 << 20;
// A load record goes on with the code itself, which we do not need.
constexpr size_t kMostOfLoad = 16 << 10;

}  // namespace

JitDump::JitDump(std::string path, std::shared_ptr<const Fd> file)
    : path_(std::move(path)), file_(std::move(file)) {}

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
  timed_ = (header.flags & kTimeIsCycles) == 0;
  offset_ = header.size;
  return true;
}

void JitDump::update() {
  if (given_up_ || (offset_ == 0 && !read_header())) return;
  for (const uint64_t size = size_of(*file_); offset_ + sizeof(RecordHeader) <= size;) {
    const auto header =
        ByteReader(read_at(*file_, offset_, sizeof(RecordHeader))).read<RecordHeader>();
    const auto damaged = [&] { give_up(fmt::format("is damaged at byte {}", offset_)); };
    if (header.size < sizeof header || header.size > kLargestRecord) return damaged();
    if (offset_ + header.size > size) return;  // the rest is still in the writer's buffer
    if (header.kind <= kCodeLines) {
      const size_t body = header.size - sizeof header;
      const std::string bytes =
          read_at(*file_, offset_ + sizeof header,
                  header.kind == kCodeLines ? body : std::min(body, kMostOfLoad));
      ByteReader record(bytes);
      const uint64_t time = timed_ ? header.time : 0;
      if (header.kind == kCodeLoad) read_load(record, time);
      if (header.kind == kCodeMove) read_move(record, time);
      if (header.kind == kCodeLines) read_lines(record);
      if (!record.ok()) return damaged();
    }
    offset_ += header.size;
  }
}

void JitDump::read_load(ByteReader& record, uint64_t time) {
  record.take(16);  // the process, the thread, and the address once more
  const Address start{record.u64()};
  const uint64_t size = record.u64();
  record.u64();  // its serial number
  Code code{std::string(record.rest().substr(0, record.rest().find('\0')))};
  if (auto lines = lines_ahead_.extract(start.value)) code.lines = std::move(lines.mapped());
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

// They come before the load record of their code.
void JitDump::read_lines(ByteReader& record) {
  const uint64_t start = record.u64();
  std::vector<Line> lines;
  for (uint64_t count = record.u64(); count > 0 && record.ok(); --count) {
    Line line{record.u64() - start, nullptr, record.u32()};
    record.u32();  // the column
    const std::string_view file = record.text();
    const bool as_before = file == "\xff" && !lines.empty();
    line.file = as_before ? lines.back().file : &*files_.emplace(file).first;
    if (line.offset < line_shift_) line_shift_ = 0;
    lines.push_back(line);
  }
  std::ranges::stable_sort(lines, {}, &Line::offset);
  lines_ahead_[start] = std::move(lines);
}

std::vector<Frame> JitDump::name(Address address, const JitMoment& moment) {
  const auto* entry = history_.find(address, Nanos(moment.time.time_since_epoch()).count());
  if (entry == nullptr) return {};
  Frame frame = jit_frame(entry->code.name);
  const auto& lines = entry->code.lines;
  const auto after = std::ranges::upper_bound(lines, address - entry->range.start + line_shift_, {},
                                              &Line::offset);
  if (after != lines.begin()) {
    frame.file = *std::prev(after)->file;
    frame.line = std::prev(after)->number;
  }
  return {frame};
}

}  // namespace hotstack
