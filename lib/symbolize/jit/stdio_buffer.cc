#include "symbolize/jit/stdio_buffer.h"

#include "arch/byte_reader.h"

namespace hotstack {
namespace {

// The start of FILE, which is part of glibc's binary interface.
struct GlibcStream {
  uint64_t before[4];
  uint64_t write_base;
  uint64_t write_pointer;
  uint64_t between[7];
  uint64_t next;
  int32_t descriptor;
};

}  // namespace

std::string unflushed_bytes(Address stream_list, const MemoryReader& read,
                            const std::function<bool(int)>& is_wanted) {
  constexpr int kMostStreams = 256;
  constexpr uint64_t kLargestBuffer = 4 << 20;
  uint64_t at = ByteReader(read(stream_list, sizeof at)).u64();
  for (int i = 0; at != 0 && i < kMostStreams; ++i) {
    const auto stream = ByteReader(read({at}, sizeof(GlibcStream))).read<GlibcStream>();
    const uint64_t size = stream.write_pointer - stream.write_base;
    if (size > 0 && size <= kLargestBuffer && is_wanted(stream.descriptor)) {
      return read({stream.write_base}, size);
    }
    at = stream.next;
  }
  return "";
}

}  // namespace hotstack
