// What the readers accept. docs/formats.md states the same figures.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hotstack {

inline constexpr size_t kMostInputBytes = size_t{1} << 30;   // after decompression
inline constexpr size_t kMostTokenBytes = size_t{16} << 20;  // a line of text, or a JSON string
inline constexpr size_t kMostTableBytes = size_t{1} << 30;   // what one file may take in memory
inline constexpr size_t kMostTextLines = 20'000'000;
inline constexpr size_t kMostNesting = 32;
// Stacks share their frames in a file but not in every output: this bounds the sum of their depths.
inline constexpr uint64_t kMostStackFrames = uint64_t{1} << 28;
inline constexpr uint64_t kMostSamples = uint64_t{1} << 50;

}  // namespace hotstack
