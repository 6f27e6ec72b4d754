#include "runtimes/hotspot/objects.h"

#include <bit>
#include <map>

#include "runtimes/hotspot/encodings.h"
#include "runtimes/hotspot/methods.h"

namespace hotstack::hotspot {
namespace {

constexpr uint64_t kMostFlags = 4096;
constexpr uint32_t kLargestFieldTable = 8192;
constexpr uint32_t kLongestThreadName = 1024;

}  // namespace

void Objects::read_flags(Format& format) const {
  const TargetMemory memory = vm_.memory();
  const auto& layout = vm_.layout.flag;
  const uint64_t count = std::min(memory.read<uint64_t>(layout.count).value_or(0), kMostFlags);
  const std::string flags = memory.bytes(memory.pointer(layout.all), count * layout.size);
  bool z = false;
  bool generational = vm_.layout.version >= 25;
  const std::map<std::string_view, bool*> wanted = {
      {"UseCompressedOops", &format.narrow_references},
      {"UseCompressedClassPointers", &format.narrow_classes},
      {"UseCompactObjectHeaders", &format.compact_headers},
      {"UseZGC", &z},
      {"ZGenerational", &generational}};

  constexpr size_t kNameSize = 32;
  const auto field = [&](size_t flag, uint64_t offset) {
    return value_in<Address>(flags, flag * layout.size + offset).value_or(Address{});
  };
  std::string names(count * kNameSize, '\0');
  std::vector<Transfer> transfers;
  for (size_t i = 0; i < count; ++i) {
    const Address name = field(i, layout.name);
    transfers.push_back({{name, name + kNameSize}, &names[i * kNameSize]});
  }
  memory.gather(transfers);
  for (size_t i = 0; i < count; ++i) {
    const auto flag = wanted.find(text_at(slice(names, i * kNameSize, kNameSize), 0));
    if (flag != wanted.end()) *flag->second = memory.read<uint8_t>(field(i, layout.value)) == 1;
  }
  format.colored_references = z && generational;
}

// 0 if the class has no such field.
uint64_t Objects::field_offset(Address klass, std::string_view name) const {
  const TargetMemory memory = vm_.memory();
  const Layout& layout = vm_.layout;
  const Address pool = memory.pointer(klass + layout.klass.constants);
  const Address array = memory.pointer(klass + layout.klass.fields);
  const bool packed = layout.version >= 21;
  const uint32_t length = std::min(memory.read<uint32_t>(array).value_or(0), kLargestFieldTable);
  const std::string table = memory.bytes(array + sizeof length, length * (packed ? 1 : 2));
  ByteReader reader(table);
  const auto number = [&] {
    return packed ? read_unsigned5(reader, layout.version) : reader.u16();
  };

  const uint32_t count =
      packed ? number() : memory.read<uint16_t>(klass + layout.klass.field_count).value_or(0);
  if (packed) number();  // of the fields that the JVM adds
  for (uint32_t i = 0; i < count && reader.ok(); ++i) {
    uint32_t name_index = 0;
    uint32_t offset = 0;
    if (packed) {
      // Name, type, offset, access, flags, and a number for each of three of the flags.
      constexpr uint32_t kFlagsWithNumber = 0b10101;
      name_index = number();
      number();
      offset = number();
      number();
      for (int more = std::popcount(number() & kFlagsWithNumber); more > 0; --more) number();
    } else {
      // Access, name, type, initial value, and the offset above two bits of tag.
      number();
      name_index = number();
      reader.u32();
      offset = reader.u32() >> 2;
    }
    Evidence unused;
    if (read_constant(vm_, pool, name_index, unused) == name) return offset;
  }
  return 0;
}

bool Objects::learn_format() {
  if (format_.name != 0) return true;
  const TargetMemory memory = vm_.memory();
  const Layout& layout = vm_.layout;
  const Address thread = memory.pointer(layout.klass.thread_class);
  const Address string = memory.pointer(layout.klass.string_class);
  if (thread == Address{} || string == Address{} || Clock::now() < next_try_) return false;
  next_try_ = Clock::now() + std::chrono::seconds(1);
  Format format{.reference_base = memory.pointer(layout.heap.oop_base),
                .reference_shift = memory.read<uint32_t>(layout.heap.oop_shift).value_or(0) % 32,
                .class_base = memory.pointer(layout.heap.class_base),
                .class_shift = memory.read<uint32_t>(layout.heap.class_shift).value_or(0) % 32,
                .name = field_offset(thread, "name"),
                .native_thread = field_offset(thread, "eetop"),
                .value = field_offset(string, "value"),
                .coder = field_offset(string, "coder")};
  if (format.name == 0 || format.native_thread == 0 || format.value == 0 || format.coder == 0) {
    return false;
  }
  read_flags(format);
  format_ = format;
  return true;
}

Address Objects::wide_reference(Address slot, Evidence& evidence) const {
  const auto bits = evidence.read<uint64_t>(vm_.memory(), slot);
  if (!format_.colored_references) return {bits};
  // One of bits 12 to 15 is set, and the address begins just above it.
  const uint64_t remapped = bits & 0xf000;
  return {remapped != 0 ? bits >> std::bit_width(remapped) : 0};
}

Address Objects::reference(Address slot, Evidence& evidence) const {
  if (!format_.narrow_references) return wide_reference(slot, evidence);
  const uint64_t narrow = evidence.read<uint32_t>(vm_.memory(), slot);
  return narrow != 0 ? format_.reference_base + (narrow << format_.reference_shift) : Address{};
}

bool Objects::is_a(Address object, std::string_view name, Evidence& evidence) const {
  constexpr unsigned kCompactClassShift = 10;  // in the upper half of the header
  const TargetMemory memory = vm_.memory();
  Address klass;
  if (format_.compact_headers || format_.narrow_classes) {
    const uint64_t narrow =
        format_.compact_headers
            ? memory.read<uint32_t>(object + 4).value_or(0) >> kCompactClassShift
            : evidence.read<uint32_t>(memory, object + 8);
    klass = format_.class_base + (narrow << format_.class_shift);
  } else {
    klass = evidence.read<Address>(memory, object + 8);
  }
  Evidence unused;
  return read_symbol(vm_, memory.pointer(klass + vm_.layout.klass.name), unused) == name;
}

std::string Objects::text_of(Address string, Evidence& evidence) const {
  const TargetMemory memory = vm_.memory();
  if (!is_a(string, "java/lang/String", evidence)) return "";
  const Address array = reference(string + format_.value, evidence);
  if (!is_a(array, "[B", evidence)) return "";
  const uint64_t length_at = format_.compact_headers ? 8 : (format_.narrow_classes ? 12 : 16);
  uint64_t data_at = length_at + sizeof(uint32_t);
  if (vm_.layout.version < 25) data_at += data_at % 8;
  const uint32_t size = evidence.read<uint32_t>(memory, array + length_at);
  const std::string bytes =
      evidence.bytes(memory, array + data_at, std::min(size, kLongestThreadName));
  const bool wide = evidence.read<uint8_t>(memory, string + format_.coder) != 0;
  std::u16string units;
  for (ByteReader reader(bytes); !reader.empty();) {
    units += static_cast<char16_t>(wide ? reader.u16() : reader.u8());
  }
  return from_utf16(units);
}

std::string Objects::thread_name(Address java_thread, Evidence& evidence) {
  const TargetMemory memory = vm_.memory();
  const auto handle = evidence.read<Address>(memory, java_thread + vm_.layout.thread.object);
  if (handle == Address{} || !learn_format()) return "";
  const Address thread = wide_reference(handle, evidence);
  if (evidence.read<Address>(memory, thread + format_.native_thread) != java_thread) return "";
  const std::string name = text_of(reference(thread + format_.name, evidence), evidence);
  return evidence.holds(memory) ? name : "";
}

}  // namespace hotstack::hotspot
