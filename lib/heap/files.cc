#include "heap/files.h"

#include <array>
#include <cctype>
#include <cstring>

#include "arch/byte_reader.h"
#include "elf/loaded_headers.h"
#include "modules/module_cache.h"
#include "symbolize/demangle.h"

namespace hotstack::heap {
namespace {

// std::make_shared puts the object inside one of these.
std::string plain_type(std::string name) {
  for (const std::string_view wrapper :
       {"std::_Sp_counted_ptr_inplace<", "std::__1::__shared_ptr_emplace<"}) {
    if (!name.starts_with(wrapper)) continue;
    int depth = 0;
    for (size_t at = wrapper.size(); at < name.size(); ++at) {
      if (name[at] == ',' && depth == 0)
        return "shared " + name.substr(wrapper.size(), at - wrapper.size());
      depth += name[at] == '<' || name[at] == '(' ? 1 : name[at] == '>' || name[at] == ')' ? -1 : 0;
    }
  }
  return name;
}

}  // namespace

Files::Opened& Files::opened(const Area& area) {
  const Mapping& mapping = area.mapping;
  const auto [entry, added] = files_.try_emplace({mapping.inode, mapping.path});
  if (!added || area.anonymous) return entry->second;
  MappedFile mapped{subject_.access(), subject_.tid(), mapping};
  bool has_code = false;
  for (const Area& other : areas_) {
    if (other.mapping.inode != mapping.inode || other.mapping.path != mapping.path) continue;
    mapped.parts.push_back(other.mapping);
    has_code = has_code || other.mapping.executable;
  }
  if (has_code) entry->second.file = open_mapped_elf(std::move(mapped));
  return entry->second;
}

const Area* Files::file_area(uint64_t address) const {
  const Area* area = area_at(areas_, address);
  return area != nullptr && area->mapping.path.starts_with('/') && !area->anonymous ? area
                                                                                    : nullptr;
}

std::optional<uint64_t> Files::constant(uint64_t address) {
  const Area* area = address % 8 == 0 ? file_area(address) : nullptr;
  if (area == nullptr) return std::nullopt;
  if (memory_.page_state(address) != Page::blank) return memory_.word(address);
  const ElfFile* file = file_of(*area);
  const uint64_t offset = area->mapping.offset + (address - area->mapping.range.start.value);
  if (file == nullptr || offset > file->contents().size() - 8) return std::nullopt;
  uint64_t word = 0;
  std::memcpy(&word, file->contents().data() + offset, sizeof word);
  return word;
}

std::string Files::abort_message() {
  constexpr size_t kLongest = 128;
  constexpr size_t kTextOffset = 4;  // after its size
  const auto first = std::ranges::find_if(
      areas_, [](const Area& area) { return is_glibc(area) && area.mapping.offset == 0; });
  const ElfFile* file = first != areas_.end() ? file_of(*first) : nullptr;
  const auto variable = file != nullptr ? find_variable(*file, "__abort_msg") : std::nullopt;
  const uint64_t message = variable ? memory_.word_or_zero(first->range.start + *variable) : 0;
  std::array<uint64_t, kLongest / 8> words{};
  for (size_t i = 0; message != 0 && i < words.size(); ++i)
    words[i] = memory_.word_or_zero(message + 8 * i);
  return std::string(text_at({reinterpret_cast<const char*>(words.data()), kLongest}, kTextOffset));
}

std::string Files::mangled_name_at(uint64_t address) {
  constexpr size_t kLongest = 4096;
  std::string name;
  for (uint64_t at = address; name.size() < kLongest; ++at) {
    const auto word = constant(at & ~uint64_t{7});
    if (!word) break;
    const auto letter = static_cast<unsigned char>(*word >> at % 8 * 8);
    if (letter == 0) return name;
    if (letter == '*' && at == address) continue;  // a type that only one file knows
    if (std::isalnum(letter) == 0 && letter != '_' && letter != '$' && letter != '.' &&
        letter < 0x80)
      break;
    name += static_cast<char>(letter);
  }
  return "";
}

std::string Files::vtable_symbol_at(uint64_t address) {
  const Area& area = *file_area(address);
  Opened& module = opened(area);
  if (!module.file) return "";
  const uint64_t offset = area.mapping.offset + (address - area.mapping.range.start.value);
  for (const Elf64_Phdr& segment : program_headers_in(module.file->contents())) {
    if (segment.p_type != PT_LOAD || offset - segment.p_offset >= segment.p_filesz) continue;
    if (!module.symbols) module.symbols = std::make_unique<SymbolTable>(*module.file);
    const Symbol* symbol =
        module.symbols->find_variable(offset - segment.p_offset + segment.p_vaddr);
    if (symbol != nullptr && symbol->name.starts_with("_ZTV"))
      return std::string(without_clone_suffix(symbol->name).substr(4));
  }
  return "";
}

// Before a vtable come the distance to the start of the object, and its type's description, whose
// second word is its name.
std::string Files::type_with_vtable(uint64_t word) {
  if (file_area(word) == nullptr || constant(word - 16) != 0) return "";
  const auto description = constant(word - 8);
  if (!description) return "";
  std::string mangled;
  if (*description == 0) {
    mangled = vtable_symbol_at(word);
  } else if (file_area(constant(*description).value_or(0)) != nullptr) {
    mangled = mangled_name_at(constant(*description + 8).value_or(0));
  }
  // A single letter would do as the name of a basic type, which has no vtable.
  if (mangled.size() < 2) return "";
  constexpr std::string_view kLead = "vtable for ";
  const std::string name = demangle("_ZTV" + mangled);
  return name.starts_with(kLead) ? plain_type(name.substr(kLead.size())) : "";
}

}  // namespace hotstack::heap
