#include "support/full_profile.h"

#include "profile/fields.h"

namespace hotstack::test {

const std::string kHostileName =
    "</script><img src=x onerror=alert(1)>]]>&amp;\"'a;b,c\n\r\x1b[2J\x7f\xc2\x9b\xff\xc0\\x41 é😀 "
    "7";

namespace {

// Every table gets two rows, and every id points at the second.
template <class T>
void fill_in(T& value, int& counter) {
  ++counter;
  if constexpr (std::is_same_v<T, StackTable>) {
    value.intern(std::vector{FrameId{0}}, StackEnd::root);
    value.intern(std::vector{FrameId{1}, FrameId{0}}, StackEnd::damaged);
  } else if constexpr (std::is_same_v<T, FrameKind>) {
    value = frame_kind("language");
  } else if constexpr (std::is_same_v<T, bool> || std::is_enum_v<T>) {
    value = T{1};
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = std::to_string(counter) + kHostileName;
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, Nanos>) {
    value = static_cast<T>(counter);
  } else if constexpr (Optional<T>) {
    fill_in(value.emplace(), counter);
  } else if constexpr (HasFields<T>) {
    for_each_field<T>([&](auto, auto member) { fill_in(value.*member, counter); });
  } else if constexpr (requires { value.fill({}); }) {
    for (auto& element : value) fill_in(element, counter);
  } else {
    std::vector<typename T::value_type> rows(2);
    for (auto& row : rows) fill_in(row, counter);
    value = T(std::move(rows));
  }
}

}  // namespace

Profile full_profile() {
  Profile profile;
  int counter = 0;
  fill_in(profile, counter);
  for (Thread& thread : profile.threads) thread.process = 1;
  for (Thread& thread : profile.followed.threads) thread.process = 1;
  return profile;
}

}  // namespace hotstack::test
