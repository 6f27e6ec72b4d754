#include "hosts/envelope.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <random>

#include "os/fd.h"
#include "os/parse.h"

namespace hotstack {
namespace {

// A line is: ^, the sender, the number, the kind, + or . for whether more follows, the bytes with
// padding, the checksum, and ~. With its newline it divides the buffers that launchers read into,
// and is below the 1024 bytes at which srun breaks lines.
constexpr char kBeginMark = '^';
constexpr char kEndMark = '~';
constexpr size_t kLineSize = 511;
constexpr size_t kHeadingSize = 1 + 16 + 7 + 2;
constexpr size_t kSumSize = 16;
constexpr size_t kSummedSize = kLineSize - kSumSize - 1;
constexpr size_t kBytesPerLine = (kSummedSize - kHeadingSize) / 2;
constexpr size_t kMostHeads = 2048;
constexpr size_t kMostSegment = 1 << 20;

// The checksum adds up a term for each character, so trying the next place of a cut costs one step.
uint64_t sum_term(size_t position, char c) {
  static const auto weights = [] {
    std::array<uint64_t, kSummedSize> made{};
    std::mt19937_64 fixed;  // the standard defines its sequence
    for (uint64_t& weight : made) weight = fixed() | 1;
    return made;
  }();
  return weights[position] * static_cast<uint8_t>(c);
}

uint64_t sum_of_line(std::string_view line) {
  uint64_t sum = 0;
  for (size_t i = 0; i < kSummedSize; ++i) sum += sum_term(i, line[i]);
  return sum;
}

std::optional<uint64_t> stated_sum(std::string_view line) {
  return parse_integer<uint64_t>(line.substr(kSummedSize, kSumSize), 16);
}

// The line that begins as `head` does and ends as `tail` does, if there is one.
std::optional<std::string> join_pieces(const std::string& head, const std::string& tail) {
  const std::optional<uint64_t> stated = stated_sum(tail);
  uint64_t sum = sum_of_line(tail);
  for (size_t cut = 1; cut <= kSummedSize; ++cut) {
    sum += sum_term(cut - 1, head[cut - 1]) - sum_term(cut - 1, tail[cut - 1]);
    if (sum == stated) return head.substr(0, cut) + tail.substr(cut);
  }
  const std::string whole = fmt::format("{:016x}", sum);
  size_t agreed = 0;
  while (agreed < kSumSize && head[kSummedSize + agreed] == whole[agreed]) ++agreed;
  if (tail.compare(kSummedSize + agreed, kSumSize - agreed, whole, agreed) == 0) return head;
  return std::nullopt;
}

std::optional<Envelope> open_envelope(std::string_view line) {
  const auto sender = parse_integer<uint64_t>(line.substr(1, 16), 16);
  const auto number = parse_integer<uint32_t>(line.substr(17, 7), 16);
  std::string_view padded = line.substr(kHeadingSize, kSummedSize - kHeadingSize);
  auto bytes = bytes_of_hex(take_until(padded, '-'));
  if (!sender || !number || !bytes) return std::nullopt;
  return Envelope{*sender, *number, LetterKind{line[24]}, line[25] == '.', std::move(*bytes)};
}

}  // namespace

std::string hex_of_bytes(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const uint8_t byte : bytes) hex.append({kDigits[byte >> 4], kDigits[byte & 15]});
  return hex;
}

std::optional<std::string> bytes_of_hex(std::string_view hex) {
  std::string bytes;
  for (; hex.size() >= 2; hex.remove_prefix(2)) {
    const auto byte = parse_integer<uint8_t>(hex.substr(0, 2), 16);
    if (!byte) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  return hex.empty() ? std::optional(std::move(bytes)) : std::nullopt;
}

LetterWriter::LetterWriter(int fd) : fd_(fd) {
  std::random_device random;
  sender_ = uint64_t{random()} << 32 | random();
}

void LetterWriter::send(LetterKind kind, std::string_view bytes) {
  do {
    const std::string_view part = bytes.substr(0, kBytesPerLine);
    bytes.remove_prefix(part.size());
    std::string line =
        fmt::format("{}{:016x}{:07x}{}{}{}", kBeginMark, sender_, next_++, static_cast<char>(kind),
                    bytes.empty() ? '.' : '+', hex_of_bytes(part));
    line.resize(kSummedSize, '-');
    line += fmt::format("{:016x}{}\n", sum_of_line(line), kEndMark);
    if (const Errno error = write_all(fd_, line); error.code != 0) {
      throw Error("cannot answer through the launcher: " + error.text());
    }
  } while (!bytes.empty());
}

void EnvelopeScanner::feed(std::string_view bytes, const std::function<void(Envelope)>& found) {
  for (size_t end = 0; (end = bytes.find(kEndMark)) != std::string_view::npos;) {
    segment_ += bytes.substr(0, end + 1);
    bytes.remove_prefix(end + 1);
    if (auto envelope = close_segment()) found(std::move(*envelope));
    segment_.clear();
  }
  segment_ += bytes;
  if (segment_.size() > kMostSegment) segment_.erase(0, segment_.size() - kMostSegment / 2);
}

std::optional<Envelope> EnvelopeScanner::close_segment() {
  const size_t start = segment_.size() - std::min(segment_.size(), kLineSize);
  std::string tail = segment_.substr(start);
  tail.insert(0, kLineSize - tail.size(), '\0');
  const bool intact = tail[0] == kBeginMark && sum_of_line(tail) == stated_sum(tail);
  const size_t heads_end = intact ? start : segment_.size();
  for (size_t at = 0; (at = segment_.find(kBeginMark, at)) < heads_end; ++at) {
    heads_.push_back(segment_.substr(at, kLineSize));
    heads_.back().resize(kLineSize);
    if (heads_.size() > kMostHeads) heads_.pop_front();
  }
  if (intact) {
    auto envelope = open_envelope(tail);
    const size_t line = segment_.rfind('\n', start) + 1;
    if (envelope) envelope->prefix = segment_.substr(line, start - line);
    return envelope;
  }
  for (auto head = heads_.begin(); head != heads_.end(); ++head) {
    if (const auto line = join_pieces(*head, tail)) {
      heads_.erase(head);
      return open_envelope(*line);
    }
  }
  return std::nullopt;
}

bool has_envelope(std::string_view line) {
  return line.find(kBeginMark) != std::string_view::npos || trim(line).ends_with(kEndMark);
}

}  // namespace hotstack
