#include "values/object.h"

#include <algorithm>

#include "arch/byte_reader.h"
#include "profile/values.h"

namespace hotstack::values {
namespace {

std::optional<Member> find_member(const Type& type, std::string_view name, int& steps_left) {
  if (type.kind != Type::Kind::structure) return std::nullopt;
  for (const Member& member : type.members) {
    if (name.empty() ? member.type->kind == Type::Kind::pointer : member.name == name) return member;
  }
  for (const Member& member : type.members) {
    if (--steps_left < 0) break;
    if (auto inner = find_member(*member.type, name, steps_left)) {
      inner->offset += member.offset;
      return inner;
    }
  }
  return std::nullopt;
}

}  // namespace

Object::Contents Object::read(uint64_t size) const {
  Contents contents;
  uint64_t skipped = offset;
  for (const Piece& piece : location.pieces) {
    if (contents.bytes.size() == size) break;
    if (skipped >= piece.size) {
      skipped -= piece.size;
      continue;
    }
    const uint64_t wanted = std::min(size - contents.bytes.size(), piece.size - skipped);
    const std::string bytes = piece.kind == Piece::Kind::memory
                                  ? memory->read(piece.address + skipped, wanted)
                                  : std::string(slice(piece.bytes, skipped, wanted));
    contents.bytes += bytes;
    if (bytes.size() < wanted) {
      contents.lack = piece.kind == Piece::Kind::optimized_out ? kOptimizedOut : kUnavailable;
      return contents;
    }
    skipped = 0;
  }
  if (contents.bytes.size() < size) contents.lack = kOptimizedOut;
  return contents;
}

std::optional<uint64_t> Object::number() const {
  if (type->size == 0 || type->size > sizeof(uint64_t)) return std::nullopt;
  Contents contents = read(type->size);
  contents.bytes.resize(sizeof(uint64_t));
  return contents.lack.empty() ? value_in<uint64_t>(contents.bytes) : std::nullopt;
}

std::optional<Object> Object::find(std::string_view name) const {
  int steps_left = 64;
  const auto member = find_member(*type, name, steps_left);
  return member ? std::optional(part(*member)) : std::nullopt;
}

}  // namespace hotstack::values
