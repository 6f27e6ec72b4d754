#include "values/render.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "arch/byte_reader.h"
#include "values/sequences.h"
#include "values/text.h"

namespace hotstack::values {
namespace {

using Wide = unsigned __int128;

// How far inside a variable something is, which decides how much of it is shown.
enum class Depth : uint8_t {
  whole,
  item,    // of a sequence that is the whole
  member,  // a struct shows no members here
  beyond,  // and a sequence no items
};

constexpr int kMostRenderSteps = 4000;
constexpr int kDeepestNesting = 24;

std::string in_brackets(std::string_view lack) { return fmt::format("<{}>", lack); }

bool looks_like_text(std::string_view bytes) {
  return !bytes.empty() && std::ranges::all_of(bytes, [](char letter) {
    return (letter >= ' ' && letter <= '~') || letter == '\n' || letter == '\r' || letter == '\t';
  });
}

std::string real_text(const Type& type, std::string_view bytes) {
  if (type.size == sizeof(float)) return fmt::to_string(*value_in<float>(bytes));
  if (type.size == sizeof(double)) return fmt::to_string(*value_in<double>(bytes));
  if (type.size != sizeof(long double) || type.name != "long double") return "{…}";
  std::string text(64, '\0');
  text.resize(snprintf(text.data(), text.size(), "%.*Lg",
                       std::numeric_limits<long double>::digits10, *value_in<long double>(bytes)));
  return text;
}

std::string integer_text(const Type& type, Wide number, uint64_t bits) {
  const Wide mask = bits < 128 ? (Wide{1} << bits) - 1 : ~Wide{0};
  number &= mask;
  if (type.kind == Type::Kind::boolean && number <= 1) return number == 1 ? "true" : "false";
  const bool negative = type.is_signed && number >> (bits - 1) != 0;
  // An enumerator is written with as many bits as its compiler likes.
  const Wide compared = type.size < 8 ? (Wide{1} << 8 * type.size) - 1 : UINT64_MAX;
  for (const auto& [name, value] : type.enumerators) {
    if (bits <= 64 && (value & compared) == ((negative ? number | ~mask : number) & compared))
      return std::string(name.substr(0, kLongestText));
  }
  if (negative) return fmt::format("-{}", (~number & mask) + 1);
  if (type.kind == Type::Kind::character && number >= ' ' && number <= '~')
    return fmt::format("{} '{}'", number, static_cast<char>(number));
  return fmt::format("{}", number);
}

// For numbers of all kinds. `bits` is not 0 for a bit field.
std::string scalar_text(const Object& object, uint32_t first_bit = 0, uint32_t bits = 0) {
  const Type& type = *object.type;
  if (type.size == 0 || type.size > sizeof(Wide)) return "{…}";
  Object::Contents contents = object.read(bits > 0 ? (first_bit + bits + 7) / 8 : type.size);
  if (!contents.lack.empty()) return in_brackets(contents.lack);
  contents.bytes.resize(sizeof(Wide));
  if (type.kind == Type::Kind::real) return real_text(type, contents.bytes);
  return integer_text(type, *value_in<Wide>(contents.bytes) >> first_bit,
                      bits > 0 ? bits : 8 * type.size);
}

// Up to a NUL, or to the end of an array of `size`. Nothing if not a byte can be read.
std::optional<std::string> c_text(const Object& first, uint64_t size, Depth depth) {
  const size_t most = depth == Depth::whole ? kLongestText : kLongestInnerText;
  const std::string bytes = first.read(std::min<uint64_t>(size, most + 1)).bytes;
  if (bytes.empty()) return std::nullopt;
  const size_t end = bytes.find('\0');
  const bool whole = end != bytes.npos || (bytes.size() == size && size <= most);
  return in_quotes(bytes.substr(0, std::min(end, most))) + (whole ? "" : "…");
}

class Renderer {
 public:
  std::string show(const Object& object, Depth depth) {
    if (++steps_ > kMostRenderSteps || nesting_ == kDeepestNesting) return "…";
    ++nesting_;
    std::string text = show_by_kind(object, depth);
    --nesting_;
    return text;
  }

 private:
  std::string show_by_kind(const Object& object, Depth depth) {
    using enum Type::Kind;
    switch (object.type->kind) {
      case opaque:
        return "{…}";
      case pointer:
      case reference:
        return show_pointer(object, depth);
      case array:
        return show_array(object, depth);
      case choice:
        return show_choice(object, depth);
      case structure:
      case overlay:
        return show_structure(object, depth);
      default:
        return scalar_text(object);
    }
  }

  std::string show_pointer(const Object& object, Depth depth) {
    const auto address = object.number();
    if (!address) return in_brackets(object.read(sizeof(uint64_t)).lack);
    std::string text = fmt::format("{:#x}", *address);
    // Which member of a union is in use is not known.
    if (*address < kPageSize || overlays_ > 0) return text;
    const Object target = object.at(object.type->target(), *address);
    const Type& type = *target.type;
    if (object.type->kind == Type::Kind::pointer && type.kind == Type::Kind::character &&
        type.size == 1) {
      const auto letters = c_text(target, UINT64_MAX, depth);
      return letters ? text + " " + *letters : text;
    }
    if (depth != Depth::whole || std::exchange(followed_, true) ||
        type.kind == Type::Kind::opaque || target.read(1).bytes.empty()) {
      return text;
    }
    const std::string behind = show(target, depth);
    return behind == "{…}" || behind == "{}" ? text : text + " -> " + behind;
  }

  std::string show_items(const Object& first, uint64_t length, Depth depth) {
    const uint64_t size = first.type->size;
    if (size == 1 && first.type->kind <= Type::Kind::character) {
      const size_t most = depth == Depth::whole ? kLongestText : kLongestInnerText;
      const std::string bytes = first.read(std::min<uint64_t>(length, most)).bytes;
      if (looks_like_text(bytes)) return in_quotes(bytes) + (bytes.size() < length ? "…" : "");
    }
    const size_t most = depth == Depth::whole ? kMostItems : kMostInnerItems;
    List items(depth == Depth::beyond || size == 0 ? 0 : most);
    for (uint64_t i = 0; i < length && !items.full(); ++i) {
      items.add(show(first.part(first.type, i * size),
                     depth == Depth::whole ? Depth::item : Depth::beyond));
    }
    return items.within("[", "]", length);
  }

  std::string show_array(const Object& object, Depth depth) {
    const Object first = object.part(object.type->element, 0);
    const auto count = object.type->count;
    if (!count) return "[…]";
    // What follows a string's end is most often garbage, but not in an array of numbers.
    const std::string start = first.read(std::min<uint64_t>(*count, kLongestInnerText)).bytes;
    const size_t end = start.find('\0');
    const bool numbers = end != 0 && start.find_first_not_of('\0', end) != start.npos && end < 4 &&
                         !looks_like_text(start.substr(0, end));
    if (first.type->name == "char" && first.type->size == 1 && *count > 0 && !numbers)
      return c_text(first, *count, depth).value_or(in_brackets(first.read(1).lack));
    return show_items(first, *count, depth);
  }

  std::optional<std::string> show_sequence(const Object& object, Depth depth) {
    const auto sequence = overlays_ == 0 ? sequence_in(object) : std::nullopt;
    if (!sequence) return std::nullopt;
    const uint64_t length = sequence->length;
    if (!sequence->is_text)
      return fmt::format("len {} {}", length, show_items(sequence->first, length, depth));
    const size_t most = depth == Depth::whole ? kLongestText : kLongestInnerText;
    const Object::Contents contents = sequence->first.read(std::min<uint64_t>(length, most));
    if (!contents.lack.empty()) return std::nullopt;
    return quoted_start(contents.bytes, contents.bytes.size(), length);
  }

  // With those of its bases and anonymous structs in their stead, and without those that are empty.
  void list_members(const Type& type, uint64_t offset, std::vector<Member>& found,
                    int nesting = 0) {
    for (Member member : type.members) {
      if (++steps_ > kMostRenderSteps || found.size() > kMostMembers || nesting == kDeepestNesting)
        return;
      member.offset += offset;
      const Type& inner = *member.type;
      const bool is_struct = inner.kind == Type::Kind::structure && !inner.only_declared;
      if (is_struct && member.name.empty()) {
        list_members(inner, member.offset, found, nesting + 1);
        continue;
      }
      // C++ gives an empty class a size of one.
      std::vector<Member> within;
      if (is_struct && inner.size == 1) list_members(inner, 0, within, nesting + 1);
      if (!is_struct || inner.size > 1 || !within.empty()) found.push_back(member);
    }
  }

  std::string show_member(const Object& object, const Member& member, Depth depth) {
    const Object part = object.part(member);
    return member.bits > 0 ? scalar_text(part, member.first_bit, member.bits) : show(part, depth);
  }

  std::string show_structure(const Object& object, Depth depth) {
    if (auto text = show_sequence(object, depth)) return std::move(*text);
    const Type& type = *object.type;
    std::vector<Member> members;
    list_members(type, 0, members);
    if (members.size() == 1 && is_standard(type)) return show_member(object, members[0], depth);
    if (type.only_declared || (depth >= Depth::member && !members.empty())) return "{…}";
    const int overlay = type.kind == Type::Kind::overlay ? 1 : 0;
    overlays_ += overlay;
    std::string text = show_members(object, members, Depth::member);
    overlays_ -= overlay;
    return text;
  }

  // Rust calls the fields of a tuple `__0` and so on.
  std::string show_members(const Object& object, const std::vector<Member>& members, Depth depth) {
    const bool is_tuple = object.type->language == SourceLanguage::rust && !members.empty() &&
                          members[0].name == "__0";
    List parts(kMostMembers);
    for (const Member& member : members) {
      if (parts.full()) break;
      const std::string value =
          show_member(object, member, member.name.empty() ? Depth::item : depth);
      parts.add(is_tuple || member.name.empty()
                    ? value
                    : fmt::format("{} = {}", member.name.substr(0, kLongestInnerText), value));
    }
    return parts.within(is_tuple ? "(" : "{", is_tuple ? ")" : "}", members.size());
  }

  std::string show_choice(const Object& object, Depth depth) {
    const Type& type = *object.type;
    const Type::Variant* chosen = type.variants.size() == 1 ? type.variants.data() : nullptr;
    if (chosen == nullptr && !type.members.empty()) {
      const Object tag = object.part(type.members[0]);
      const uint64_t size = tag.type->size;
      if (size == 0 || size > 8) return "{…}";
      const auto number = tag.number();
      if (!number) return in_brackets(tag.read(size).lack);
      for (const Type::Variant& variant : type.variants) {
        const bool equal = variant.tag && (*variant.tag ^ *number) << (64 - 8 * size) == 0;
        if (equal || (!variant.tag && chosen == nullptr)) chosen = &variant;
      }
    }
    if (chosen == nullptr) return "{…}";
    const Object fields = object.part(chosen->member);
    std::string name(chosen->member.name.substr(0, kLongestInnerText));
    std::vector<Member> members;
    list_members(*fields.type, 0, members);
    if (members.empty()) return name;
    if (depth == Depth::beyond) return name + "(…)";
    const Depth inner = depth == Depth::member ? Depth::beyond : Depth::member;
    const bool is_wrapper = members.size() == 1 && depth == Depth::whole;
    return name + show_members(fields, members, is_wrapper ? Depth::item : inner);
  }

  int steps_ = 0;
  int nesting_ = 0;
  int overlays_ = 0;  // that the present object is within
  bool followed_ = false;
};

}  // namespace

void render(const Object& object, NamedValue& variable) {
  const std::vector<Piece>& pieces = object.location.pieces;
  const auto is = [&](Piece::Kind kind) {
    return std::ranges::count(pieces, kind, &Piece::kind) > 0;
  };
  if (!is(Piece::Kind::memory) && !is(Piece::Kind::bytes)) {
    variable.lack = is(Piece::Kind::unavailable) ? kUnavailable : kOptimizedOut;
    return;
  }
  if (pieces.size() == 1 && object.type->size > 0 && object.read(1).bytes.empty()) {
    variable.lack = kUnavailable;
    return;
  }
  variable.value = Renderer().show(object, Depth::whole);
  for (const std::string_view lack : {kOptimizedOut, kUnavailable}) {
    if (variable.value != in_brackets(lack)) continue;
    variable.lack = lack;
    variable.value.clear();
  }
}

}  // namespace hotstack::values
