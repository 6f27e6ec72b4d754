#include "formats/read/input.h"

#include <fmt/format.h>
#include <poll.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/stringbuffer.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <utility>

#include "formats/read/folders.h"
#include "formats/read/input_limits.h"
#include "os/fd.h"
#include "os/parse.h"

namespace hotstack {
namespace {

constexpr size_t kPieceBytes = 65536;
constexpr size_t kHeadBytes = 4096;

[[noreturn]] void fail_reading(std::string_view name, std::string_view problem) {
  throw Error(fmt::format("cannot read {}: {}", name, problem));
}

std::string too_large() {
  return fmt::format("it holds more than {} GiB, the limit; split it, or record for less time",
                     kMostInputBytes >> 30);
}

std::string read_piece(int fd, const std::string& name) {
  std::string piece(kPieceBytes, '\0');
  for (;;) {
    if (const ssize_t size = read(fd, piece.data(), piece.size()); size >= 0) {
      piece.resize(size);
      return piece;
    }
    if (errno == EAGAIN) {
      pollfd readable{fd, POLLIN};
      poll(&readable, 1, -1);
    } else if (errno != EINTR) {
      fail_reading(name, Errno{}.text());
    }
  }
}

std::string at_least(size_t size, std::string bytes, const Input::Source& source) {
  while (bytes.size() < size) {
    const std::string more = source();
    if (more.empty()) break;
    bytes += more;
  }
  return bytes;
}

}  // namespace

class Input::Inflater {
 public:
  explicit Inflater(std::string head) : packed_(std::move(head)) {
    if (inflateInit2(&zlib_, 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
    point_at_packed();
  }
  Inflater(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&zlib_); }

  std::string next(const Input& input) {
    std::string plain(kPieceBytes, '\0');
    zlib_.next_out = reinterpret_cast<Bytef*>(plain.data());
    zlib_.avail_out = plain.size();
    while (zlib_.avail_out == plain.size()) {
      if (zlib_.avail_in == 0) {
        packed_ = input.source_();
        point_at_packed();
        if (offset_ > kMostInputBytes) input.fail(too_large());
        if (packed_.empty() && ended_) break;
      }
      // As gzip does, read on into a second member.
      if (std::exchange(ended_, false)) inflateReset(&zlib_);
      const int result = inflate(&zlib_, Z_NO_FLUSH);
      ended_ = result == Z_STREAM_END;
      if (result == Z_BUF_ERROR) {
        input.fail(
            fmt::format("the gzip data is cut off at byte {}; copy the file again", offset_));
      }
      if (result != Z_OK && !ended_) {
        input.fail(fmt::format("the gzip data is damaged before byte {} ({}); copy the file again",
                               offset_ - zlib_.avail_in, zlib_.msg ? zlib_.msg : zError(result)));
      }
    }
    plain.resize(plain.size() - zlib_.avail_out);
    return plain;
  }

 private:
  void point_at_packed() {
    zlib_.next_in = reinterpret_cast<Bytef*>(packed_.data());
    zlib_.avail_in = packed_.size();
    offset_ += packed_.size();
  }

  z_stream zlib_{};
  std::string packed_;
  size_t offset_ = 0;  // in the file, of the end of `packed_`
  bool ended_ = false;
};

// RapidJSON decodes, since iconv loads its converters at run time, which a static binary cannot.
// This is the stream of bytes that it reads.
class Input::Decoder {
 public:
  using Ch = char;

  Decoder(Input& input, std::string head) : input_(input), bytes_(std::move(head)), units_(*this) {}

  std::string next() {
    using Transcoder = rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>;
    rapidjson::StringBuffer text;
    while (!bytes_.empty() && text.GetSize() < kPieceBytes) {
      if (!Transcoder::Transcode(units_, text)) {
        input_.fail("it is not in the encoding that its byte order mark names; save it as UTF-8");
      }
    }
    return {text.GetString(), text.GetSize()};
  }

  // NOLINTBEGIN(readability-identifier-naming)
  const char* Peek4() const { return bytes_.size() >= 4 ? bytes_.data() : nullptr; }
  char Take() {
    if (taken_ == bytes_.size()) {
      bytes_ = input_.next_unpacked();
      taken_ = 0;
    }
    return bytes_.empty() ? '\0' : bytes_[taken_++];
  }
  // NOLINTEND(readability-identifier-naming)

 private:
  Input& input_;
  std::string bytes_;  // empty once `units_`, which reads one ahead, has passed the end
  size_t taken_ = 0;
  rapidjson::AutoUTFInputStream<unsigned, Decoder> units_;
};

Input::Input(std::string name, Source source) : name_(std::move(name)) {
  // A terminal gives the end of input only once.
  source_ = [source = std::move(source), ended = false]() mutable {
    std::string piece = ended ? "" : source();
    ended = piece.empty();
    return piece;
  };
}

Input::~Input() = default;

Input Input::open(const std::string& path) {
  if (path == "-") {
    return {"standard input", [] { return read_piece(STDIN_FILENO, "standard input"); }};
  }
  auto opened = Fd::open(path, O_RDONLY | O_NOCTTY);
  if (!opened && opened.error().code == ENOENT && parse_integer<pid_t>(path))
    fail_reading(path, opened.error().text() + "; to sample a process, use: hotstack " + path);
  if (!opened) fail_reading(path, opened.error().text());
  struct stat info {};
  fstat(opened->get(), &info);
  if (S_ISDIR(info.st_mode)) {
    const std::string saved = fmt::format("{}/{}", path, kIncidentProfile);
    if (stat(saved.c_str(), &info) == 0 && S_ISREG(info.st_mode)) return open(saved);
    fail_reading(path, "it is a folder, and holds no incident of `watch`; name the files in it");
  }
  if (std::cmp_greater(info.st_size, kMostInputBytes)) fail_reading(path, too_large());
  const auto file = std::make_shared<Fd>(std::move(*opened));
  return {path, [file, path] { return read_piece(file->get(), path); }};
}

Input Input::of_bytes(std::string name, std::string bytes) {
  return {std::move(name), [bytes = std::move(bytes), offset = size_t{0}]() mutable {
            std::string piece = bytes.substr(offset, kPieceBytes);
            offset += piece.size();
            return piece;
          }};
}

void Input::start() {
  started_ = true;
  std::string head = at_least(kHeadBytes, "", source_);
  size_ = head.size();
  if (head.starts_with("\x1f\x8b")) {
    inflater_ = std::make_unique<Inflater>(std::move(head));
    size_ = 0;
    head = at_least(kHeadBytes, "", [this] { return next_unpacked(); });
  }
  if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff")) {
    if (head.size() >= 4) decoder_ = std::make_unique<Decoder>(*this, std::move(head));
  } else {
    ahead_ = head.substr(head.starts_with("\xef\xbb\xbf") ? 3 : 0);
  }
}

const std::string& Input::peek() {
  if (!started_) start();
  if (ahead_.empty()) ahead_ = decoder_ ? decoder_->next() : next_unpacked();
  return ahead_;
}

std::string Input::next() {
  peek();
  return std::exchange(ahead_, {});
}

std::string Input::next_unpacked() {
  std::string piece = inflater_ ? inflater_->next(*this) : source_();
  size_ += piece.size();
  if (size_ > kMostInputBytes) fail(too_large());
  return piece;
}

void Input::fail(std::string_view problem) const { fail_reading(name_, problem); }

}  // namespace hotstack
