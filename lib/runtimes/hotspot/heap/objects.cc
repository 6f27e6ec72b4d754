#include "runtimes/hotspot/heap/objects.h"

#include <algorithm>

#include "runtimes/hotspot/encodings.h"
#include "runtimes/utf8.h"

namespace hotstack::hotspot {

bool Objects::learn_format() {
  if (learned_) return true;
  const TargetMemory memory = vm_.memory();
  const Layout& layout = vm_.layout;
  if (memory.pointer(layout.klass.thread_class) == Address{}) return false;
  Format format{.narrow_references = flags_.is_on("UseCompressedOops"),
                .narrow_classes = flags_.is_on("UseCompressedClassPointers"),
                .compact_headers = flags_.is_on("UseCompactObjectHeaders"),
                .reference_base = memory.pointer(layout.heap.oop_base),
                .reference_shift = memory.read<uint32_t>(layout.heap.oop_shift).value_or(0) % 32,
                .class_base = memory.pointer(layout.heap.class_base),
                .class_shift = memory.read<uint32_t>(layout.heap.class_shift).value_or(0) % 32};
  if (flags_.is_on("UseZGC"))
    z_.emplace(vm_, layout.version >= 25 || flags_.is_on("ZGenerational"));
  format_ = format;
  learned_ = true;
  return true;
}

ZReferences::Target Objects::from_wide(uint64_t bits, Evidence& evidence) const {
  return z_ ? z_->resolve(bits, evidence) : ZReferences::Target{{bits}};
}

Address Objects::from_narrow(uint64_t bits) const {
  return bits != 0 ? format_.reference_base + (bits << format_.reference_shift) : Address{};
}

Object Objects::at(Address address, Evidence& evidence) {
  constexpr unsigned kCompactClassShift = 42;
  constexpr uint64_t kMoved = 0b11;
  constexpr size_t kHeadSize = 128;
  if (address == Address{}) return {};
  // The first word is no evidence, since locking and hashing change it.
  std::string header = vm_.memory().bytes(address, kHeadSize);
  const uint64_t mark = value_in<uint64_t>(header).value_or(kMoved);
  Address klass;
  if (format_.compact_headers || format_.narrow_classes) {
    const uint64_t narrow = format_.compact_headers ? mark >> kCompactClassShift
                                                    : evidence.take<uint32_t>(header, address, 8);
    klass = format_.class_base + (narrow << format_.class_shift);
  } else {
    klass = evidence.take<Address>(header, address, 8);
  }
  auto type = classes_.at(klass);
  if (!type) return {};
  return {.address = address,
          .type = std::move(type),
          .current = (mark & kMoved) != kMoved,
          .head = std::move(header)};
}

Object Objects::in_root(Address slot, Evidence& evidence) {
  if (!learn_format()) return {};
  const auto target = from_wide(evidence.read<uint64_t>(vm_.memory(), slot), evidence);
  Object object = at(target.address, evidence);
  object.current = object.current && target.current;
  return object;
}

Object Objects::in_handle(Address handle, Evidence& evidence) {
  const auto slot = evidence.read<Address>(vm_.memory(), handle);
  return slot != Address{} ? in_root(slot, evidence) : Object{};
}

uint64_t Objects::offset_of(const Object& object, std::string_view name) {
  return object ? classes_.offset_of(*object.type, name) : 0;
}

Object Objects::field(const Object& object, std::string_view name, Evidence& evidence) {
  return in_slot(object, offset_of(object, name), evidence);
}

Object Objects::in_slot(const Object& object, uint64_t offset, Evidence& evidence) {
  if (!object || offset == 0) return {};
  Object value = format_.narrow_references
                     ? at(from_narrow(value_at<uint32_t>(object, offset, evidence)), evidence)
                     : in_root(object.address + offset, evidence);
  value.current = value.current && object.current;
  return value;
}

Object Objects::mirror_of(const JavaClass& type) {
  Evidence unused;
  const Address field = type.address + vm_.layout.klass.mirror;
  const Object mirror = vm_.layout.version == 8 ? in_root(field, unused) : in_handle(field, unused);
  return mirror.is_a("java/lang/Class") ? mirror : Object{};
}

Object Objects::static_field(JavaClass& type, std::string_view name) {
  Evidence unused;
  return in_slot(mirror_of(type), classes_.offset_of_static(type, name), unused);
}

std::optional<int32_t> Objects::static_int(JavaClass& type, std::string_view name) {
  const Object mirror = mirror_of(type);
  const uint64_t offset = classes_.offset_of_static(type, name);
  return mirror.current && offset != 0 ? vm_.memory().read<int32_t>(mirror.address + offset)
                                       : std::nullopt;
}

uint32_t Objects::instance_size(const Object& object) const {
  const Address field = object.type->address + vm_.layout.klass.instance_size;
  return vm_.memory().read<uint32_t>(field).value_or(0) & ~1U;  // that bit is a flag
}

uint64_t Objects::length_offset() const {
  return format_.compact_headers ? 8 : (format_.narrow_classes ? 12 : 16);
}

bool Objects::for_each_element(const Object& array,
                               const std::function<bool(const Object&)>& visit) {
  constexpr uint64_t kMostElements = 1 << 21;
  if (!array.current || !array.type->name.starts_with("[L")) return true;
  const TargetMemory memory = vm_.memory();
  const uint64_t size = format_.narrow_references ? 4 : 8;
  uint64_t first = length_offset() + sizeof(uint32_t);
  if (vm_.layout.version < 25 || size == 8) first += first % 8;
  const uint64_t length = memory.read<uint32_t>(array.address + length_offset()).value_or(0);
  const std::string slots =
      memory.bytes(array.address + first, std::min(length, kMostElements) * size);
  for (size_t offset = 0; offset < slots.size(); offset += size) {
    if (slice(slots, offset, size).find_first_not_of('\0') == std::string_view::npos) continue;
    Evidence unused;
    const Object element = in_slot(array, first + offset, unused);
    if (element && !visit(element)) return false;
  }
  return true;
}

std::string Objects::text_of(const Object& string, Evidence& evidence) {
  constexpr uint64_t kLongestText = 1024;
  if (!string.is_a("java/lang/String")) return "";
  const TargetMemory memory = vm_.memory();
  const Object array = field(string, "value", evidence);
  const bool of_chars = array.is_a("[C");  // in version 8
  if (!of_chars && !array.is_a("[B")) return "";
  const uint64_t length_at = length_offset();
  uint64_t data_at = length_at + sizeof(uint32_t);
  if (vm_.layout.version < 25) data_at += data_at % 8;
  const uint64_t length = value_at<uint32_t>(array, length_at, evidence);
  const std::string bytes = evidence.bytes(memory, array.address + data_at,
                                           std::min(length * (of_chars ? 2 : 1), kLongestText));
  const bool wide = of_chars || number<uint8_t>(string, "coder", evidence) != 0;
  std::u16string units;
  for (ByteReader reader(bytes); !reader.empty();) {
    units += static_cast<char16_t>(wide ? reader.u16() : reader.u8());
  }
  return from_utf16(units);
}

bool Objects::stands_for(uint64_t word, const Object& object) const {
  Evidence unused;
  return word == object.address.value ||
         (format_.narrow_references && from_narrow(word & UINT32_MAX) == object.address) ||
         (z_ && (z_->resolve(word, unused).address == object.address ||
                 z_->has_moved({word}, object.address)));
}

bool Objects::refers_to(const Object& object, const Object& other) {
  constexpr uint32_t kLargestInstance = 1024;
  if (!object || !other) return false;
  const TargetMemory memory = vm_.memory();
  const uint32_t size = instance_size(object);
  const std::string fields = memory.bytes(object.address, std::min(size, kLargestInstance));
  Evidence unused;
  for (size_t offset = 8; offset < fields.size(); offset += format_.narrow_references ? 4 : 8) {
    const Address value =
        format_.narrow_references
            ? from_narrow(value_in<uint32_t>(fields, offset).value_or(0))
            : from_wide(value_in<uint64_t>(fields, offset).value_or(0), unused).address;
    if (value == other.address) return true;
  }
  return false;
}

}  // namespace hotstack::hotspot
