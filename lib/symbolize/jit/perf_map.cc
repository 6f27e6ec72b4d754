#include "symbolize/jit/perf_map.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "os/fd.h"
#include "os/limits/spare_memory.h"
#include "os/parse.h"
#include "symbolize/jit/code_blob.h"
#include "symbolize/jit/jit_name.h"

namespace hotstack {
namespace {

constexpr size_t kLongestMapLine = 1 << 20;
// Of a map that has grown for months only the end is read, which has the newest code.
constexpr uint64_t kMostMapBytes = 256 << 20;
constexpr uint64_t kMemoryPerMapByte = 5;

}  // namespace

PerfMap::PerfMap(std::string path, std::shared_ptr<const Fd> file, MemoryReader memory)
    : path_(std::move(path)), file_(std::move(file)), memory_(std::move(memory)) {}

void PerfMap::update() {
  if (read_at(*file_, offset_ - last_line_.size(), last_line_.size()) != last_line_) {
    *this = PerfMap(path_, file_, memory_);
  }
  const uint64_t size = size_of(*file_);
  const uint64_t unread = given_up_ ? 0 : size - std::min(size, offset_);
  if (unread > kMostMapBytes) {
    report(
        fmt::format("{} is very large; only its last {} MB were read", path_, kMostMapBytes >> 20));
  }
  uint64_t wanted = std::min(unread, kMostMapBytes);
  while (!may_spend_memory(wanted * kMemoryPerMapByte)) wanted /= 2;
  if (wanted < unread) {
    offset_ = size - wanted;
    offset_ += read_at(*file_, offset_, kLongestMapLine).find('\n') + 1;
    last_line_.clear();
  }
  while (!given_up_ && offset_ < size) {
    const std::string piece = read_at(*file_, offset_, std::min(kLongestMapLine, size - offset_));
    // A last line without its end is still being written.
    std::string_view lines(piece.data(), piece.rfind('\n') + 1);
    if (lines.empty()) {
      given_up_ = piece.size() == kLongestMapLine;
      if (given_up_) report(path_ + " is not a perf map, so generated code lacks names");
      return;
    }
    std::string_view line;
    while (!lines.empty()) {
      line = take_until(lines, '\n');
      add_line(line);
      offset_ += line.size() + 1;
    }
    last_line_ = std::string(line) + '\n';
  }
}

void PerfMap::add_line(std::string_view line) {
  if (++lines_ == 1 && line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
  if (trim(line).empty()) return;
  const auto range = take_range(line);
  if (!range) {
    report(fmt::format("{}: line {} is not `START SIZE name`; lines like it were left out", path_,
                       lines_));
  } else if (!trim(line).empty()) {
    if (trim(line) == "Interpreter") interpreter_ = range;
    history_.add(*range, offset_, std::string(trim(line)));
  }
}

std::optional<AddressRange> PerfMap::take_range(std::string_view& line) {
  const auto start = parse_integer<uint64_t>(take_word(line), 16);
  const auto size = parse_integer<uint64_t>(take_word(line), 16);
  if (!start || !size || *start + *size < *start) return std::nullopt;
  return AddressRange{{*start}, {*start + *size}};
}

// The interpreter's header shows whether such headers can be read: not with every JVM, and not
// once the process has ended.
bool PerfMap::outdated(AddressRange code, Address address) const {
  return memory_ && !blob_header_confirms(code, address, memory_) &&
         blob_header_confirms(*interpreter_, interpreter_->start, memory_);
}

std::vector<Frame> PerfMap::name(Address address, const JitMoment& moment) {
  const auto* entry = history_.find(address, moment.perf_map_size);
  // HotSpot lists its code once, when asked to, and goes on compiling.
  if (interpreter_ && (entry == nullptr || outdated(entry->range, address))) {
    report(path_ +
           " is out of date, so newer code lacks names; run jcmd PID Compiler.perfmap again");
    return {};
  }
  if (entry == nullptr) return {};
  return {jit_frame(entry->code)};
}

}  // namespace hotstack
