#pragma once

#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "elf/elf_file.h"

namespace hotstack {

struct OwnedBytes {
  struct Free {
    void operator()(char* bytes) const { std::free(bytes); }
  };

  std::unique_ptr<char, Free> data;
  size_t size = 0;

  std::string_view view() const { return {data.get(), size}; }
};

bool is_compressed(const Section& section);
// What a compressed section says that it unpacks to.
uint64_t unpacked_size(const Section& section);
// The contents of a section compressed with zlib or zstd; nothing if it is damaged.
std::optional<OwnedBytes> decompress(const Section& section);
// A zlib stream that unpacks to exactly `size` bytes.
std::optional<OwnedBytes> decompress_zlib(std::string_view packed, uint64_t size);
// Nothing if the stream is damaged, or unpacks to more than real symbols do.
std::optional<uint64_t> unpacked_size_of_xz(std::string_view packed);

}  // namespace hotstack
