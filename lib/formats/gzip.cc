#include "formats/gzip.h"

#include <zlib.h>

#include <new>
#include <streambuf>
#include <vector>

namespace hotstack {
namespace {

class GzipBuffer : public std::streambuf {
 public:
  explicit GzipBuffer(std::ostream& out) : out_(out) {
    constexpr int kGzipWindow = 16 + MAX_WBITS;
    // On columns of numbers, higher levels take twice the time for 2% of the size.
    constexpr int kLevel = 5;
    if (deflateInit2(&zlib_, kLevel, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc();
    }
    setp(plain_.data(), plain_.data() + plain_.size());
  }
  GzipBuffer(const GzipBuffer&) = delete;
  ~GzipBuffer() override { deflateEnd(&zlib_); }

  void finish() { compress_buffer(Z_FINISH); }

 private:
  int_type overflow(int_type c) override {
    compress_buffer(Z_NO_FLUSH);
    return c == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(c));
  }

  void compress_buffer(int flush) {
    zlib_.next_in = reinterpret_cast<Bytef*>(pbase());
    zlib_.avail_in = pptr() - pbase();
    do {
      zlib_.next_out = reinterpret_cast<Bytef*>(packed_.data());
      zlib_.avail_out = packed_.size();
      deflate(&zlib_, flush);
      out_.write(packed_.data(), packed_.size() - zlib_.avail_out);
    } while (zlib_.avail_out == 0);
    setp(plain_.data(), plain_.data() + plain_.size());
  }

  std::ostream& out_;
  z_stream zlib_{};
  std::vector<char> plain_ = std::vector<char>(65536);
  std::vector<char> packed_ = std::vector<char>(65536);
};

}  // namespace

void write_gzipped(std::ostream& out, const Producer& produce) {
  GzipBuffer buffer(out);
  std::ostream plain(&buffer);
  produce(plain);
  buffer.finish();
}

Producer gzipped(Producer plain) {
  return [plain = std::move(plain)](std::ostream& out) { write_gzipped(out, plain); };
}

std::string_view unpacked_name(std::string_view path) {
  return path.substr(0, path.size() - (path.ends_with(".gz") ? 3 : 0));
}

}  // namespace hotstack
