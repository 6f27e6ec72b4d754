// What debug information says of a type, with nothing of libdw in it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hotstack::values {

enum class SourceLanguage : uint8_t { c, cpp, rust, go, other };

struct Type;

struct Member {
  std::string_view name;  // empty for a base class, and for an anonymous struct or union
  const Type* type = nullptr;
  uint64_t offset = 0;
  // Of a bit field, from `offset`.
  uint32_t first_bit = 0;
  uint32_t bits = 0;
};

// Typedefs and qualifiers are seen through. Types point to each other, and never to null unless that
// is said. In a damaged file they can form a ring.
struct Type {
  enum class Kind : uint8_t {
    opaque,  // void, a function, or what is not understood
    integer,
    character,
    boolean,
    real,
    enumeration,
    pointer,
    reference,
    array,
    structure,
    overlay,  // a union
    choice,   // an enum of Rust
  };
  struct Enumerator {
    std::string_view name;
    uint64_t value = 0;
  };
  struct Variant {
    std::optional<uint64_t> tag;  // none for the one that all other tags mean
    Member member;
  };

  Kind kind = Kind::opaque;
  SourceLanguage language = SourceLanguage::other;
  std::string name;  // with its namespaces
  uint64_t size = 0;
  bool is_signed = false;
  bool only_declared = false;  // so it has no members, and no size

  // Of an array; of a template, its first argument. Else null.
  const Type* element = nullptr;
  std::optional<uint64_t> count;  // of an array, if it is fixed
  // What a pointer leads to. It is read on demand, since pointers lead to all of a program's types.
  std::function<const Type*()> target;
  std::vector<Member> members;  // of a choice, its tag
  std::vector<Enumerator> enumerators;
  std::vector<Variant> variants;
};

}  // namespace hotstack::values
