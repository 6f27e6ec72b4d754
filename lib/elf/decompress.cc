#include "elf/decompress.h"

#include <elf.h>
#include <libdeflate.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zstd.h>

#include <algorithm>
#include <array>

#include "arch/byte_reader.h"

namespace hotstack {
namespace {

constexpr uint32_t kZstdCompression = 2;  // ELFCOMPRESS_ZSTD, which glibc has from 2.37

// A small file must not be able to fill our memory. Debug information shrinks 3 to 20 times.
uint64_t most_unpacked(std::string_view packed) {
  return std::min(100 * packed.size() + (uint64_t{1} << 20), uint64_t{8} << 30);
}

std::optional<OwnedBytes> room_for(uint64_t size, std::string_view packed) {
  constexpr size_t kHugePage = 2 << 20;
  if (size > most_unpacked(packed)) return std::nullopt;
  // Faults on small pages take half as long as the unpacking itself.
  const bool huge = size >= kHugePage / 4;
  const size_t whole = huge ? (size + kHugePage - 1) / kHugePage * kHugePage : size + 1;
  OwnedBytes room{.size = size};
  room.data.reset(static_cast<char*>(huge ? aligned_alloc(kHugePage, whole) : malloc(whole)));
  if (!room.data) return std::nullopt;
  if (huge) madvise(room.data.get(), whole, MADV_HUGEPAGE);
  return room;
}

bool inflate_into(std::string_view packed, OwnedBytes& plain) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  return inflater &&
         libdeflate_zlib_decompress(inflater.get(), packed.data(), packed.size(), plain.data.get(),
                                    plain.size, nullptr) == LIBDEFLATE_SUCCESS;
}

Elf64_Chdr take_compression_header(const Section& section, ByteReader& reader) {
  if ((section.flags & SHF_COMPRESSED) != 0) return reader.read<Elf64_Chdr>();
  if (reader.take(4) != "ZLIB") return {};
  return {.ch_type = ELFCOMPRESS_ZLIB, .ch_size = __builtin_bswap64(reader.u64())};
}

}  // namespace

bool is_compressed(const Section& section) {
  return (section.flags & SHF_COMPRESSED) != 0 || section.name.starts_with(".zdebug");
}

uint64_t unpacked_size(const Section& section) {
  ByteReader reader(section.bytes);
  const uint64_t size = take_compression_header(section, reader).ch_size;
  return size <= most_unpacked(reader.rest()) ? size : 0;
}

std::optional<OwnedBytes> decompress(const Section& section) {
  ByteReader reader(section.bytes);
  const Elf64_Chdr header = take_compression_header(section, reader);
  const std::string_view packed = reader.rest();
  if (header.ch_type == ELFCOMPRESS_ZLIB) return decompress_zlib(packed, header.ch_size);
  auto plain = header.ch_type == kZstdCompression ? room_for(header.ch_size, packed) : std::nullopt;
  if (!plain || ZSTD_decompress(plain->data.get(), plain->size, packed.data(), packed.size()) !=
                    plain->size) {
    return std::nullopt;
  }
  return plain;
}

std::optional<OwnedBytes> decompress_zlib(std::string_view packed, uint64_t size) {
  auto plain = room_for(size, packed);
  if (!plain || !inflate_into(packed, *plain)) return std::nullopt;
  return plain;
}

std::optional<uint64_t> unpacked_size_of_xz(std::string_view packed) {
  constexpr uint64_t kMostDictionary = 256 << 20;
  lzma_stream stream = LZMA_STREAM_INIT;
  const std::unique_ptr<lzma_stream, void (*)(lzma_stream*)> owner(&stream, lzma_end);
  lzma_ret status = lzma_stream_decoder(&stream, kMostDictionary, 0);
  stream.next_in = reinterpret_cast<const uint8_t*>(packed.data());
  stream.avail_in = packed.size();
  for (std::array<uint8_t, 16 << 10> unused;
       status == LZMA_OK && stream.total_out < most_unpacked(packed);) {
    stream.next_out = unused.data();
    stream.avail_out = unused.size();
    status = lzma_code(&stream, LZMA_FINISH);
  }
  return status == LZMA_STREAM_END ? std::optional(stream.total_out) : std::nullopt;
}

}  // namespace hotstack
