#include "runtimes/julia/heap.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "arch/kernel_interface.h"
#include "runtimes/julia/julia.h"

namespace hotstack::julia {
namespace {

// The word before an object holds the address of its type, or one of these, above four flags.
constexpr uint64_t kDataTypeTag = 2 << 4;
constexpr uint64_t kUnionAllTag = 3 << 4;
constexpr uint64_t kSymbolTag = 7 << 4;
constexpr uint64_t kModuleTag = 8 << 4;
constexpr uint64_t kSimpleVectorTag = 9 << 4;
constexpr uint64_t kStringTag = 10 << 4;
constexpr uint64_t kInt64Tag = 16 << 4;
constexpr uint64_t kTagFlags = 15;

constexpr uint64_t kSymbolText = 24;
constexpr size_t kLongestSymbol = 4096;
constexpr uint64_t kMostParameters = 8;
constexpr int kDeepestType = 2;

}  // namespace

Address Heap::field(Address object, uint64_t index) const {
  return memory_.pointer(object + index * sizeof(Address));
}

uint64_t Heap::tag_of(Address object) const {
  if (object.value < kPageSize || object.value % sizeof(Address) != 0) return 0;
  return memory_.pointer(object - sizeof(Address)).value & ~kTagFlags;
}

bool Heap::is(Address object, std::string_view type) {
  const uint64_t tag = tag_of(object);
  if (const auto known = core_types_.find(tag); known != core_types_.end()) {
    return known->second == type;
  }
  if (type_name({tag}) != type) return false;
  const Address module = field(field({tag}, 0), 1);
  if (tag_of(module) != kModuleTag || symbol(field(module, 0)) != "Core") return false;
  core_types_.emplace(tag, type);
  return true;
}

std::optional<std::string> Heap::symbol(Address object) const {
  if (tag_of(object) != kSymbolTag) return std::nullopt;
  return memory_.text(object + kSymbolText, kLongestSymbol);
}

bool Heap::is_string(Address object) const { return tag_of(object) == kStringTag; }

std::optional<std::string> Heap::type_name(Address type) const {
  if (tag_of(type) != kDataTypeTag) return std::nullopt;
  return symbol(field(field(type, 0), 0));
}

std::optional<Frame> Heap::method_of(Address instance) {
  if (!is(instance, "MethodInstance")) return std::nullopt;
  const Address method = field(instance, 0);
  if (!is(method, "Method")) return std::nullopt;
  auto name = symbol(field(method, 0));
  auto file = symbol(field(method, 2));
  const auto line = memory_.read<int32_t>(method + 3 * sizeof(Address));
  if (!name || !file || !line) return std::nullopt;
  return Frame{.function = std::move(*name),
               .file = std::move(*file),
               .line = static_cast<uint32_t>(std::max(*line, 0)),
               .kind = kJuliaFrame};
}

bool Heap::is_top_level(Address instance) {
  return is(instance, "MethodInstance") && tag_of(field(instance, 0)) == kModuleTag;
}

// Beyond kMostParameters, one null stands for the rest.
std::optional<std::vector<Address>> Heap::parameters_of(Address type) const {
  if (tag_of(type) != kDataTypeTag) return std::nullopt;
  const Address vector = field(type, 2);
  if (tag_of(vector) != kSimpleVectorTag) return std::nullopt;
  const uint64_t count = field(vector, 0).value;
  std::vector<Address> parameters;
  for (uint64_t i = 0; i < std::min(count, kMostParameters); ++i) {
    parameters.push_back(field(vector, 1 + i));
  }
  if (count > kMostParameters) parameters.emplace_back();
  return parameters;
}

std::string Heap::type_words(Address type, int depth) const {
  if (tag_of(type) == kInt64Tag) return std::to_string(static_cast<int64_t>(field(type, 0).value));
  if (const auto text = symbol(type)) return ":" + *text;
  if (tag_of(type) == kUnionAllTag && depth >= 0) return type_words(field(type, 1), depth - 1);
  const auto name = type_name(type);
  const auto parameters = parameters_of(type);
  if (!name || !parameters) return "…";
  // The type of the function `f` is called `#f`.
  if (name->rfind('#') == 0 && name->find_first_of("0123456789") != 1) {
    return fmt::format("typeof({})", name->substr(1));
  }
  if (parameters->empty()) return *name;
  if (depth <= 0) return *name + "{…}";
  std::vector<std::string> words;
  for (const Address parameter : *parameters) words.push_back(type_words(parameter, depth - 1));
  if (name == "Array" && words.size() == 2 && (words[1] == "1" || words[1] == "2")) {
    return fmt::format("{}{{{}}}", words[1] == "1" ? "Vector" : "Matrix", words[0]);
  }
  return fmt::format("{}{{{}}}", *name, fmt::join(words, ", "));
}

std::string Heap::arguments_of(Address instance) {
  // A tuple of types, the first of which is the function's own.
  const auto types = parameters_of(field(instance, 1));
  if (!types || types->empty()) return "";
  std::vector<std::string> words;
  for (size_t i = 1; i < types->size(); ++i) {
    const std::string type = type_words((*types)[i], kDeepestType);
    words.push_back(type == "…" ? type : "::" + type);
  }
  return fmt::format("({})", fmt::join(words, ", "));
}

}  // namespace hotstack::julia
