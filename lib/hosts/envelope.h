// How a saved profile gets through a launcher's standard output, which many hosts share and which
// the launcher may prefix, interleave and cut anywhere: as lines of one length with a checksum.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace hotstack {

// Letters and digits only, which mean nothing to a shell or a launcher.
std::string hex_of_bytes(std::string_view bytes);
std::optional<std::string> bytes_of_hex(std::string_view hex);

// A sender says hello, and then ends with one of the others.
enum class LetterKind : char { hello = 'h', profile = 'p', failure = 'f', no_rank = 'n' };

// Writes letters to a descriptor. Throws if that fails.
class LetterWriter {
 public:
  explicit LetterWriter(int fd);
  void send(LetterKind kind, std::string_view bytes);

 private:
  int fd_;
  uint64_t sender_;
  uint32_t next_ = 0;
};

// What one line carries.
struct Envelope {
  uint64_t sender = 0;
  uint32_t number = 0;  // among the sender's lines, from 0
  LetterKind kind = LetterKind::hello;
  bool last = false;  // of its letter
  std::string bytes;
  std::string prefix;  // what the launcher put before the line
};

// Finds the lines in a stream, and joins those that other output has cut in two.
class EnvelopeScanner {
 public:
  void feed(std::string_view bytes, const std::function<void(Envelope)>& found);

 private:
  std::optional<Envelope> close_segment();

  std::string segment_;            // since the last end mark
  std::deque<std::string> heads_;  // of the lines whose end has not come
};

// Whether a line of a launcher's output is, or has a part of, such a line.
bool has_envelope(std::string_view line);

}  // namespace hotstack
