// Where the values of a JSON document go as they are parsed, for any type that fields.h describes.
#pragma once

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <limits>
#include <memory>
#include <stdexcept>

#include "formats/json/json_writer.h"
#include "formats/read/input_limits.h"
#include "os/parse.h"
#include "profile/fields.h"

namespace hotstack::slots {

// The value is not what its place calls for. The parser adds the place.
struct Misfit : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Scalar {
  enum Kind { null, boolean, number, string } kind = null;
  std::string_view text;
};

class Budget {
 public:
  void spend(size_t bytes) {
    spent_ += bytes;
    if (spent_ <= kMostTableBytes) return;
    throw Misfit(fmt::format("the profile takes more than {} GiB of memory, the limit",
                             kMostTableBytes >> 30));
  }

 private:
  size_t spent_ = 0;
};

class Container;
using ContainerPtr = std::unique_ptr<Container>;

// An object or array that is being read. `key` is empty in an array. This base skips everything.
class Container {
 public:
  virtual ~Container() = default;
  virtual void put(std::string_view /*key*/, const Scalar& /*value*/) {}
  virtual ContainerPtr open(std::string_view /*key*/, bool /*is_object*/) {
    return std::make_unique<Container>();
  }
  virtual void close() {}
};

template <class T>
concept FixedArray = Sequence<T> && requires {
  std::tuple_size<T>::value;
};

template <class T>
[[noreturn]] void misfit() {
  if constexpr (Optional<T>) {
    misfit<typename T::value_type>();
  } else if constexpr (std::is_same_v<T, bool>) {
    throw Misfit("expected true or false");
  } else if constexpr (std::is_same_v<T, std::string> || NamedEnum<T>) {
    throw Misfit("expected a string");
  } else if constexpr (Sequence<T>) {
    throw Misfit(kInColumns<typename T::value_type> ? "expected an object" : "expected an array");
  } else if constexpr (HasFields<T>) {
    throw Misfit("expected an object");
  } else if constexpr (std::is_integral_v<T>) {
    throw Misfit(fmt::format("expected a whole number from {} to {}", std::numeric_limits<T>::min(),
                             std::numeric_limits<T>::max()));
  } else {
    throw Misfit("expected a number");
  }
}

inline double real_of(const Scalar& value) {
  double real = 0;
  const char* end = value.text.data() + value.text.size();
  if (value.kind != Scalar::number ||
      std::from_chars(value.text.data(), end, real).ec != std::errc{}) {
    misfit<double>();
  }
  return real;
}

template <class T>
T integer_of(const Scalar& value) {
  const bool hexadecimal = value.kind == Scalar::string && value.text.starts_with("0x");
  if (value.kind != Scalar::number && !hexadecimal) misfit<T>();
  if (const auto exact = parse_integer<T>(value.text, hexadecimal ? 16 : 10)) return *exact;
  // jq and JavaScript write large numbers as 1.7e+18.
  const double real = real_of(value);
  using Range = std::numeric_limits<T>;
  if (real != std::floor(real) || real < Range::min() || real >= std::ldexp(1, Range::digits)) {
    misfit<T>();
  }
  return static_cast<T>(real);
}

template <class T>
void assign(T& target, const Scalar& value) {
  if constexpr (Optional<T>) {
    if (value.kind != Scalar::null) assign(target.emplace(), value);
  } else if constexpr (std::is_same_v<T, bool>) {
    if (value.kind != Scalar::boolean) misfit<T>();
    target = value.text == "true";
  } else if constexpr (std::is_same_v<T, double>) {
    target = real_of(value);
  } else if constexpr (std::is_integral_v<T>) {
    target = integer_of<T>(value);
  } else if constexpr (std::is_same_v<T, Nanos>) {
    target = Nanos(integer_of<int64_t>(value));
    // Sums and differences of times must not overflow.
    if (target < -Nanos::max() / 4 || target > Nanos::max() / 2) throw Misfit("an impossible time");
  } else if constexpr (std::is_same_v<T, std::string>) {
    if (value.kind != Scalar::string) misfit<T>();
    target = unescape_bytes(value.text);
  } else if constexpr (std::is_same_v<T, FrameKind>) {
    if (value.kind != Scalar::string) misfit<T>();
    target = frame_kind(value.text);
    const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
    if (saved_name(target) != value.text || !std::ranges::all_of(value.text, is_letter)) {
      throw Misfit(fmt::format("\"{:.40}\" is not a kind of frame", value.text));
    }
  } else if constexpr (NamedEnum<T>) {
    if (value.kind != Scalar::string) misfit<T>();
    for (uint8_t i = 0; !saved_name(T{i}).empty(); ++i) {
      target = T{i};
      if (saved_name(target) == value.text) return;
    }
    throw Misfit(fmt::format("\"{:.40}\" is not a value that this hotstack knows", value.text));
  } else if constexpr (TableId<T>) {
    target = T{value.kind == Scalar::null ? UINT32_MAX : integer_of<uint32_t>(value)};
  } else {
    misfit<T>();
  }
}

template <class T>
ContainerPtr open_into(T& target, bool is_object, Budget& budget);

template <HasFields T>
class Members : public Container {
 public:
  Members(T& target, Budget& budget) : target_(target), budget_(budget) {}

  void put(std::string_view key, const Scalar& value) override {
    for_each_field<T>([&](std::string_view name, auto member) {
      if (name == key) assign(target_.*member, value);
    });
  }
  ContainerPtr open(std::string_view key, bool is_object) override {
    ContainerPtr inner;
    for_each_field<T>([&](std::string_view name, auto member) {
      if (name == key) inner = open_into(target_.*member, is_object, budget_);
    });
    return inner ? std::move(inner) : Container::open(key, is_object);
  }

 private:
  T& target_;
  Budget& budget_;
};

// Gathers the rows of a vector, an Interned or a std::array, and hands them over at the end.
template <Sequence T>
class Rows : public Container {
 public:
  using Row = typename T::value_type;

  Rows(T& target, Budget& budget) : target_(target), budget_(budget) {}

  void put(std::string_view /*key*/, const Scalar& value) override { assign(add(), value); }
  ContainerPtr open(std::string_view /*key*/, bool is_object) override {
    return open_into(add(), is_object, budget_);
  }
  void close() override {
    if constexpr (FixedArray<T>) {
      if (rows_.size() != target_.size()) {
        throw Misfit(fmt::format("expected {} elements", target_.size()));
      }
      std::ranges::move(rows_, target_.begin());
    } else {
      rows_.shrink_to_fit();
      target_ = T(std::move(rows_));
    }
  }

  Row& add() {
    budget_.spend(sizeof(Row));
    return rows_.emplace_back();
  }
  std::vector<Row>& rows() { return rows_; }

 private:
  T& target_;
  Budget& budget_;
  std::vector<Row> rows_;
};

// The first column of a table makes its rows, and each other must be as long.
template <class Table, class Member>
class Column : public Container {
 public:
  Column(Table& table, Member member, bool first) : table_(table), member_(member), first_(first) {}

  void put(std::string_view /*key*/, const Scalar& value) override {
    if (first_) table_.add();
    if (size_ == table_.rows().size()) throw Misfit("this column is longer than those before it");
    assign(table_.rows()[size_++].*member_, value);
  }
  ContainerPtr open(std::string_view /*key*/, bool /*is_object*/) override {
    throw Misfit("expected a number or a string");
  }
  void close() override {
    if (size_ < table_.rows().size()) throw Misfit("this column is shorter than those before it");
  }

 private:
  Table& table_;
  Member member_;
  bool first_;
  size_t size_ = 0;
};

template <Sequence T>
class Columns : public Rows<T> {
 public:
  using Rows<T>::Rows;

  void put(std::string_view key, const Scalar& /*value*/) override { open(key, true); }
  ContainerPtr open(std::string_view key, bool is_object) override {
    ContainerPtr column;
    for_each_field<typename T::value_type>([&]<class Member>(std::string_view name, Member member) {
      if (name != key) return;
      if (is_object) throw Misfit("expected an array");
      column = std::make_unique<Column<Rows<T>, Member>>(*this, member, first_);
      first_ = false;
    });
    // NOLINTNEXTLINE(bugprone-parent-virtual-call): an unknown column is skipped, not made a row
    return column ? std::move(column) : Container::open(key, is_object);
  }

 private:
  bool first_ = true;
};

template <class T>
ContainerPtr open_into(T& target, bool is_object, Budget& budget) {
  if constexpr (Optional<T>) {
    return open_into(target.emplace(), is_object, budget);
  } else if constexpr (HasFields<T>) {
    if (is_object) return std::make_unique<Members<T>>(target, budget);
  } else if constexpr (Sequence<T>) {
    if constexpr (kInColumns<typename T::value_type>) {
      if (is_object) return std::make_unique<Columns<T>>(target, budget);
    } else {
      if (!is_object) return std::make_unique<Rows<T>>(target, budget);
    }
  }
  misfit<T>();
}

}  // namespace hotstack::slots
