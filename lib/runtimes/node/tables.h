// The packed tables that lead from code to source. These are pure functions of untrusted bytes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

namespace hotstack::nodejs {

struct Position {
  int32_t character = -1;  // in the script; -1 if it is not known
  int32_t inlining = -1;   // which inlined call it is in; -1 for none

  auto operator<=>(const Position&) const = default;
};
Position unpack_position(uint64_t packed);

// Values that hold from some offset in code up to the next entry.
template <class Value>
using Steps = std::vector<std::pair<int64_t, Value>>;

template <class Value>
std::optional<Value> value_at(const Steps<Value>& steps, int64_t offset) {
  const auto after = std::ranges::upper_bound(steps, offset, {}, &std::pair<int64_t, Value>::first);
  return after == steps.begin() ? std::nullopt : std::optional(after[-1].second);
}

// A source position table, of bytecode or of machine code.
Steps<Position> decode_positions(std::string_view table, int version);

// The offset of the bytecode that each piece of baseline code stands for; -1 for the prologue.
// `sizes` is Layout::bytecode_sizes. Empty if the three do not fit together.
Steps<int32_t> decode_baseline(std::string_view table, std::string_view bytecode,
                               std::string_view sizes);

// Optimized code ends in a row of exits to the interpreter. Their positions, by their numbers.
std::map<uint32_t, Position> decode_exits(std::string_view relocations);

// From Maglev's table of safepoints: the offset after each call, and that of its exit.
Steps<uint32_t> decode_maglev_calls(std::string_view table, int version);

// A translation tells the interpreter's frames that an exit leads to. V8 13.6 and later.
struct InterpretedCall {
  int32_t offset;   // in the bytecode
  int32_t literal;  // the index of its function among the code's literals
};
// Of the one at `start`, outermost first. Empty if it is damaged.
std::vector<InterpretedCall> decode_translation(std::string_view translations, size_t start);

}  // namespace hotstack::nodejs
