// How values are spelled, whatever their language.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace hotstack::values {

// How much is shown of a variable, and of what is inside one.
inline constexpr size_t kLongestText = 200;
inline constexpr size_t kLongestInnerText = 60;
inline constexpr size_t kMostItems = 8;
inline constexpr size_t kMostInnerItems = 4;
inline constexpr size_t kMostMembers = 24;
// A list takes no further part once it is this long.
inline constexpr size_t kLongestList = 400;
inline constexpr size_t kMostVariables = 100;  // of a frame
inline constexpr size_t kMostFrames = 100;     // of a stack, from the innermost

// In double quotes, with C's commonest escapes. Each format deals with other bytes, as in any text
// of a target's.
std::string quoted(std::string_view bytes);
// The same for the start of a text: `"abc"… (len 5000)`.
std::string quoted_start(std::string_view bytes, uint64_t shown_length, uint64_t whole_length);

// `1, 2, 3, …`
class List {
 public:
  explicit List(size_t most) : room_(most) {}

  bool full() const { return room_ == 0 || text_.size() >= kLongestList; }
  void add(const std::string& part);
  // `whole` is how many parts there are to it.
  std::string within(std::string_view open, std::string_view close, uint64_t whole) const;

 private:
  std::string text_;
  size_t room_;
  uint64_t count_ = 0;
};

// The words for variables that are left out.
std::string more_variables(size_t count);

}  // namespace hotstack::values
