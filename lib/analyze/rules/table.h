// Processes as rows and their attributes as columns, and the rules that select rows.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hotstack::rules {

using Rows = std::vector<uint32_t>;

enum class Unit : uint8_t { text, count, bytes, seconds, millicpus };

// A limit that is not set.
inline constexpr uint64_t kUnlimited = UINT64_MAX;

// One column. Each distinct value has a code, and the codes of numbers are in their order.
struct Attribute {
  std::string name;
  Unit unit = Unit::text;
  std::vector<std::string> texts;  // by code
  std::vector<uint64_t> numbers;   // by code, unless the unit is `text`
  std::vector<uint64_t> floors;    // where codes stand for spans, from these up to `numbers`
  std::vector<uint32_t> codes;     // by row

  uint32_t values() const { return unit == Unit::text ? texts.size() : numbers.size(); }
  // The code of a value that was not recorded. It passes no test.
  uint32_t missing() const { return values(); }
};

using Table = std::vector<Attribute>;

enum class Test : uint8_t { equal, unequal, at_most, at_least };

struct Condition {
  uint32_t attribute = 0;
  Test test = Test::equal;
  uint32_t code = 0;

  bool operator==(const Condition&) const = default;

  bool holds(const Table& table, uint32_t row) const {
    const uint32_t found = table[attribute].codes[row];
    if (test == Test::equal) return found == code;
    if (test == Test::at_most) return found <= code;
    return found != table[attribute].missing() &&
           (test == Test::unequal ? found != code : found >= code);
  }
};

// It covers the rows for which all its conditions hold.
using Rule = std::vector<Condition>;

}  // namespace hotstack::rules
