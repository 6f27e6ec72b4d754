#include "runtimes/hotspot/heap/classes.h"

#include <algorithm>
#include <bit>

#include "runtimes/hotspot/encodings.h"
#include "runtimes/hotspot/methods.h"

namespace hotstack::hotspot {

std::string JavaClass::short_name() const {
  const size_t dimensions = std::min(name.find_first_not_of('['), name.size());
  std::string element = name.substr(dimensions);
  if (dimensions > 0 && element.size() > 2) {
    element = element.substr(1, element.size() - 2);  // between L and ;
  } else if (dimensions > 0) {
    static const std::map<std::string, std::string> kPrimitives = {
        {"B", "byte"}, {"C", "char"}, {"D", "double"}, {"F", "float"},
        {"I", "int"},  {"J", "long"}, {"S", "short"},  {"Z", "boolean"}};
    if (const auto found = kPrimitives.find(element); found != kPrimitives.end())
      element = found->second;
  }
  element = class_name(element.substr(element.rfind('/') + 1));
  for (size_t i = 0; i < dimensions; ++i) element += "[]";
  return element;
}

std::shared_ptr<JavaClass> Classes::at(Address address, int depth) {
  constexpr int kDeepestInheritance = 64;
  constexpr size_t kMostClasses = 4096;
  if (address == Address{} || depth > kDeepestInheritance) return nullptr;
  const TargetMemory memory = vm_.memory();
  if (const auto known = known_.find(address.value); known != known_.end()) {
    // The JDK's own classes are never unloaded.
    const std::string& name = known->second->name;
    if (name.starts_with("java/") || name == "[B" || known->second->evidence.holds(memory))
      return known->second;
    known_.erase(known);
  }
  auto type = std::make_shared<JavaClass>();
  const auto& layout = vm_.layout.klass;
  Evidence& evidence = type->evidence;
  type->address = address;
  type->name = read_symbol(vm_, evidence.read<Address>(memory, address + layout.name), evidence);
  if (type->name.empty()) return nullptr;
  type->super = at(evidence.read<Address>(memory, address + layout.super), depth + 1);
  if ((!type->super && type->name != "java/lang/Object") || !evidence.holds(memory)) return nullptr;
  if (known_.size() >= kMostClasses) known_.clear();
  return known_[address.value] = type;
}

void Classes::read_fields(JavaClass& type) const {
  constexpr uint32_t kLargestFieldTable = 8192;
  constexpr uint32_t kStaticField = 8;
  const TargetMemory memory = vm_.memory();
  const Layout& layout = vm_.layout;
  const Address pool = memory.pointer(type.address + layout.klass.constants);
  const Address array = memory.pointer(type.address + layout.klass.fields);
  const bool packed = layout.version >= 21;
  const uint32_t length = std::min(memory.read<uint32_t>(array).value_or(0), kLargestFieldTable);
  const std::string table = memory.bytes(array + sizeof length, length * (packed ? 1 : 2));
  ByteReader reader(table);
  const auto number = [&] {
    return packed ? read_unsigned5(reader, layout.version) : reader.u16();
  };

  const uint32_t count =
      packed ? number()
             : memory.read<uint16_t>(type.address + layout.klass.field_count).value_or(0);
  if (packed) number();  // of the fields that the JVM adds
  for (uint32_t i = 0; i < count && reader.ok(); ++i) {
    uint32_t name_index = 0;
    uint32_t offset = 0;
    uint32_t access = 0;
    if (packed) {
      // Name, type, offset, access, flags, and a number for each of three of the flags.
      constexpr uint32_t kFlagsWithNumber = 0b10101;
      name_index = number();
      number();
      offset = number();
      access = number();
      for (int more = std::popcount(number() & kFlagsWithNumber); more > 0; --more) number();
    } else {
      // Access, name, type, initial value, and the offset above two bits of tag.
      access = number();
      name_index = number();
      reader.u32();
      offset = reader.u32() >> 2;
    }
    Evidence unused;
    const std::string name = read_constant(vm_, pool, name_index, unused);
    ((access & kStaticField) != 0 ? type.statics : type.fields).emplace(name, offset);
  }
  type.has_read_fields = true;
}

uint64_t Classes::offset_of(JavaClass& type, std::string_view field) {
  if (!type.super || type.name.starts_with('[')) return 0;
  if (const uint64_t inherited = offset_of(*type.super, field); inherited != 0) return inherited;
  return offset_of_own(type, field);
}

uint64_t Classes::offset_of_own(JavaClass& type, std::string_view field) {
  if (!type.has_read_fields) read_fields(type);
  const auto found = type.fields.find(field);
  return found != type.fields.end() ? found->second : 0;
}

uint64_t Classes::offset_of_static(JavaClass& type, std::string_view field) {
  if (!type.has_read_fields) read_fields(type);
  const auto found = type.statics.find(field);
  return found != type.statics.end() ? found->second : 0;
}

}  // namespace hotstack::hotspot
