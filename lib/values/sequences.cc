#include "values/sequences.h"

#include <algorithm>
#include <initializer_list>

#include "arch/byte_reader.h"

namespace hotstack::values {
namespace {

constexpr uint64_t kLargestSequence = uint64_t{1} << 44;  // in bytes

const Type kByte{.kind = Type::Kind::character, .size = 1};

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view one) { return name.starts_with(one); });
}

std::optional<uint64_t> number_in(const Object& object, std::string_view member) {
  const auto found = object.find(member);
  return found ? found->number() : std::nullopt;
}

// With no `item`, they are of the type that `pointer` points to.
std::optional<Sequence> items_at(const std::optional<Object>& pointer,
                                 std::optional<uint64_t> length, const Type* item = nullptr) {
  if (!pointer || pointer->type->kind != Type::Kind::pointer || !length) return std::nullopt;
  const auto address = pointer->number();
  if (item == nullptr) item = pointer->type->target();
  if (!address || item->size == 0 || *length > kLargestSequence / item->size) return std::nullopt;
  return Sequence{pointer->at(item, *address), *length, item == &kByte};
}

std::optional<Sequence> items_between(const Object& vector, std::string_view first,
                                      std::string_view last) {
  const auto begin = vector.find(first);
  if (!begin || begin->type->kind != Type::Kind::pointer) return std::nullopt;
  const auto start = begin->number();
  const auto end = number_in(vector, last);
  const uint64_t size = begin->type->target()->size;
  if (!start || !end || size == 0 || (*end - *start) % size != 0) return std::nullopt;
  return items_at(begin, (*end - *start) / size);
}

// These go by the layout, since clang describes no members of a class that its library compiles.
std::optional<Sequence> cpp_string_in(const Object& object, bool is_llvm) {
  const Object::Contents contents = object.read(is_llvm ? 24 : 16);
  if (!contents.lack.empty()) return std::nullopt;
  ByteReader words(contents.bytes);
  uint64_t address = words.u64();
  const uint64_t length = words.u64();
  if (is_llvm) {
    // A short one is within the object, after a byte with twice its length.
    if (address % 2 == 0) return Sequence{object.part(&kByte, 1), (address & 0xff) / 2, true};
    address = words.u64();
  }
  if (length > kLargestSequence) return std::nullopt;
  return Sequence{object.at(&kByte, address), length, true};
}

std::optional<Sequence> cpp_sequence_in(const Object& object) {
  const std::string& name = object.type->name;
  if (name.starts_with("std::__cxx11::basic_string<char,")) return cpp_string_in(object, false);
  if (name.starts_with("std::__1::basic_string<char,")) return cpp_string_in(object, true);
  if (name.starts_with("std::basic_string_view<char,"))
    return items_at(object.find(""), number_in(object, "_M_len"), &kByte);
  if (name.starts_with("std::__1::basic_string_view<char,")) {
    const auto length = number_in(object, "__size_");
    return items_at(object.find(""), length ? length : number_in(object, "__size"), &kByte);
  }
  if (name.starts_with("std::span<"))
    return items_at(object.find("_M_ptr"), number_in(object, "_M_extent_value"));
  if (name.starts_with("std::vector<")) return items_between(object, "_M_start", "_M_finish");
  if (name.starts_with("std::__1::vector<")) return items_between(object, "__begin_", "__end_");
  return std::nullopt;
}

std::optional<Sequence> rust_sequence_in(const Object& object) {
  std::string_view name = object.type->name;
  if (name == "alloc::string::String")
    return items_at(object.find(""), number_in(object, "len"), &kByte);
  if (name.starts_with("alloc::vec::Vec<") && object.type->element != nullptr)
    return items_at(object.find(""), number_in(object, "len"), object.type->element);
  for (const std::string_view start : {"&mut ", "&", "*const ", "*mut ", "alloc::boxed::Box<"}) {
    if (!name.starts_with(start)) continue;
    name.remove_prefix(start.size());
    const bool is_text = name == "str" || name.starts_with("str,") || name == "std::path::Path" ||
                         name == "std::ffi::os_str::OsStr";
    if (!is_text && !name.starts_with('[')) break;
    return items_at(object.find("data_ptr"), number_in(object, "length"),
                    is_text ? &kByte : nullptr);
  }
  return std::nullopt;
}

std::optional<Sequence> go_sequence_in(const Object& object) {
  const std::vector<Member>& members = object.type->members;
  const bool is_string = members.size() == 2 && members[0].name == "str";
  const bool is_slice = members.size() == 3 && members[0].name == "array" && members[2].name == "cap";
  if ((!is_string && !is_slice) || members[1].name != "len") return std::nullopt;
  return items_at(object.part(members[0]), object.part(members[1]).number(),
                  is_string ? &kByte : nullptr);
}

}  // namespace

std::optional<Sequence> sequence_in(const Object& object) {
  switch (object.type->language) {
    case SourceLanguage::cpp:
      return cpp_sequence_in(object);
    case SourceLanguage::rust:
      return rust_sequence_in(object);
    case SourceLanguage::go:
      return go_sequence_in(object);
    default:
      return std::nullopt;
  }
}

bool is_standard(const Type& type) {
  if (type.language != SourceLanguage::rust) return type.name.starts_with("std::");
  return starts_with_any(type.name, {"std::", "core::", "alloc::"});
}

}  // namespace hotstack::values
