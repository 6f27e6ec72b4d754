#include "elf/dwarf/values/declaration_reader.h"

#include <algorithm>
#include <set>

namespace hotstack::values {
namespace {

constexpr size_t kMostDeclared = 2048;  // in one scope
constexpr int kDeepestBlock = 64;

bool has(Dwarf_Die die, unsigned attribute) { return dwarf_hasattr(&die, attribute) != 0; }
bool has_code(Dwarf_Die die) { return has(die, DW_AT_low_pc) || has(die, DW_AT_ranges); }

std::string_view inherited(Dwarf_Die die, unsigned attribute) {
  return die_text(bearer_of(die, attribute), attribute);
}

std::optional<uint64_t> inherited_number(Dwarf_Die die, unsigned attribute) {
  return die_number(bearer_of(die, attribute), attribute);
}

std::string_view linkage_name_of(Dwarf_Die function) {
  const std::string_view name = inherited(function, DW_AT_linkage_name);
  return name.empty() ? inherited(function, DW_AT_name) : name;
}

// GNU's attributes came before those of DWARF 5.
unsigned either(Dwarf_Die die, unsigned standard, unsigned gnu) {
  return has(die, standard) ? standard : gnu;
}

std::optional<std::string_view> block_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Block block;
  if (dwarf_formblock(dwarf_attr(&die, name, &attribute), &block) != 0) return std::nullopt;
  return std::string_view(reinterpret_cast<const char*>(block.data), block.length);
}

std::string_view expression_of(const DeclarationReader& reader, Dwarf_Die die, unsigned name) {
  if (const auto block = block_of(die, name)) return *block;
  if (!has(die, name) || die.cu != reader.unit.cu) return {};
  return reader.lists.expression_at(die, name, reader.address);
}

std::optional<std::string> constant_of(Dwarf_Die die) {
  Dwarf_Attribute attribute;
  if (dwarf_attr(&die, DW_AT_const_value, &attribute) == nullptr) return std::nullopt;
  if (const auto block = block_of(die, DW_AT_const_value)) return std::string(*block);
  if (const char* text = dwarf_formstring(&attribute)) return std::string(text) + '\0';
  const auto number = die_number(die, DW_AT_const_value);
  if (!number) return std::nullopt;
  const bool negative =
      static_cast<int64_t>(*number) < 0 &&
      (attribute.form == DW_FORM_sdata || attribute.form == DW_FORM_implicit_const);
  std::string bytes(16, negative ? '\xff' : '\0');
  for (size_t i = 0; i < sizeof *number; ++i) bytes[i] = static_cast<char>(*number >> 8 * i);
  return bytes;
}

std::optional<DeclaredVariable::Bound> bound_of(const DeclarationReader& reader, Dwarf_Die die) {
  auto type = die_reference(bearer_of(die, DW_AT_type), DW_AT_type);
  Dwarf_Die array;
  Dwarf_Die range;
  if (!type || dwarf_peel_type(&*type, &array) != 0 || dwarf_child(&array, &range) != 0)
    return std::nullopt;
  const bool is_last_index = has(range, DW_AT_upper_bound);
  const unsigned name = is_last_index ? DW_AT_upper_bound : DW_AT_count;
  if (const auto block = block_of(range, name)) return {{*block, nullptr, is_last_index}};
  const auto variable = die_reference(range, name);
  if (!variable) return std::nullopt;
  return {{expression_of(reader, *variable, DW_AT_location), reader.types.type_of(*variable),
           is_last_index}};
}

std::optional<uint64_t> entry_of(const DeclarationReader& reader, Dwarf_Die function) {
  std::vector<FileRange> ranges;
  if (has_code(function)) reader.read_ranges(function, ranges);
  return ranges.empty() ? std::nullopt : std::optional(ranges[0].start);
}

std::vector<Dwarf_Die> own_variables(Dwarf_Die scope) {
  std::vector<Dwarf_Die> found;
  const auto take = [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    if ((tag == DW_TAG_formal_parameter || tag == DW_TAG_variable) && found.size() < kMostDeclared)
      found.push_back(child);
  };
  for_each_child(scope, [&](Dwarf_Die child) {
    if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack) for_each_child(child, take);
    take(child);
  });
  return found;
}

// An instance of a function leaves out static variables and some that are optimized out, and has
// the rest in any order.
std::vector<Dwarf_Die> all_variables(Dwarf_Die scope) {
  std::vector<Dwarf_Die> own = own_variables(scope);
  const auto origin = die_reference(scope, DW_AT_abstract_origin);
  if (!origin || has_code(*origin)) return own;
  std::vector<Dwarf_Die> all = own_variables(*origin);
  for (const Dwarf_Die& instance : own) {
    const auto of = die_reference(instance, DW_AT_abstract_origin);
    const auto place = of ? std::ranges::find(all, of->addr, &Dwarf_Die::addr) : all.end();
    (place != all.end() ? *place : all.emplace_back()) = instance;
  }
  return all;
}

void collect_variables(const DeclarationReader& reader, Dwarf_Die scope, bool own,
                       std::vector<Dwarf_Die>& found, const void*& walked_to, int depth) {
  if (own) std::ranges::copy(all_variables(scope), std::back_inserter(found));
  for_each_child(scope, [&](Dwarf_Die child) {
    const int tag = dwarf_tag(&child);
    const bool is_block =
        tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
    if (!is_block || child.addr <= walked_to || depth == kDeepestBlock) return;
    walked_to = child.addr;
    std::vector<FileRange> ranges;
    if (has_code(child)) reader.read_ranges(child, ranges);
    const bool here =
        std::ranges::any_of(ranges, [&](FileRange one) { return one.contains(reader.address); });
    if ((here || !has_code(child)) && found.size() < kMostDeclared)
      collect_variables(reader, child, here, found, walked_to, depth + 1);
  });
}

// Which DIEs are the first arguments in general registers, in their order. It ends at one whose way
// depends on more than its kind.
std::vector<void*> arguments_in_registers(const DeclarationReader& reader, Dwarf_Die function) {
  using enum Type::Kind;
  const SourceLanguage language = language_of(function);
  const Type::Kind result = reader.types.type_of(function)->kind;
  std::vector<void*> found;
  if ((language != SourceLanguage::c && language != SourceLanguage::cpp) || result == structure ||
      result == overlay || inherited_number(function, DW_AT_calling_convention)) {
    return found;
  }
  for (Dwarf_Die die : own_variables(function)) {
    if (dwarf_tag(&die) != DW_TAG_formal_parameter) continue;
    const Type& type = *reader.types.type_of(die);
    if (type.kind == real) continue;
    if (type.kind == opaque || type.kind >= array || type.size > sizeof(uint64_t)) break;
    found.push_back(die.addr);
  }
  return found;
}

// Those that a compiler makes up: `__func__`, the parts of a range-based `for`, Go's `~r0`.
bool is_made_up(Dwarf_Die die, std::string_view name) {
  return name.empty() || name[0] == '~' || name[0] == '.' ||
         (name.starts_with("__") && name != "__closure" &&
          has(bearer_of(die, DW_AT_artificial), DW_AT_artificial));
}

CallSite read_call_site(const DeclarationReader& reader, Dwarf_Die site) {
  CallSite call;
  if (const auto callee =
          die_reference(site, either(site, DW_AT_call_origin, DW_AT_abstract_origin))) {
    call.callee_entry = entry_of(reader, *callee);
    call.callee_name = linkage_name_of(*callee);
  }
  call.callee_expression =
      block_of(site, either(site, DW_AT_call_target, DW_AT_GNU_call_site_target)).value_or("");
  for_each_child(site, [&](Dwarf_Die argument) {
    const std::string_view place = block_of(argument, DW_AT_location).value_or("");
    const auto value =
        block_of(argument, either(argument, DW_AT_call_value, DW_AT_GNU_call_site_value));
    const unsigned number = place.size() == 1 ? static_cast<uint8_t>(place[0]) - DW_OP_reg0 : ~0U;
    if (value && number < 32) call.arguments.emplace_back(number, *value);
  });
  return call;
}

void read_calls(const DeclarationReader& reader, Dwarf_Die scope, Declarations& found,
                const void*& walked_to, int depth) {
  const bool whole =
      depth < kDeepestDie && for_each_child(scope, [&](Dwarf_Die child) {
        const int tag = dwarf_tag(&child);
        if (child.addr <= walked_to || tag == DW_TAG_subprogram) return;
        walked_to = child.addr;
        if (tag != DW_TAG_call_site && tag != DW_TAG_GNU_call_site)
          return read_calls(reader, child, found, walked_to, depth + 1);
        Dwarf_Attribute attribute;
        Dwarf_Addr returns_to = 0;
        dwarf_formaddr(
            dwarf_attr(&child, either(child, DW_AT_call_return_pc, DW_AT_low_pc), &attribute),
            &returns_to);
        if (has(child, DW_AT_call_tail_call) || has(child, DW_AT_GNU_tail_call)) {
          found.entered_once = false;
        } else if (returns_to == reader.address + 1) {
          found.call = read_call_site(reader, child);
        }
      });
  if (!whole) found.entered_once = false;
}

// With lines alone, nothing in a unit has a type.
bool describes_types(Dwarf_Die scope, int depth = 0) {
  constexpr int kDeepestNamespace = 3;
  bool found = false;
  for_each_child(scope, [&](Dwarf_Die child) {
    const int tag = found ? 0 : dwarf_tag(&child);
    found =
        found || tag == DW_TAG_base_type || tag == DW_TAG_imported_unit ||
        has(bearer_of(child, DW_AT_type), DW_AT_type) ||
        (tag == DW_TAG_namespace && depth < kDeepestNamespace && describes_types(child, depth + 1));
  });
  return found;
}

}  // namespace

Declarations DeclarationReader::read_function(Dwarf_Die function) const {
  Declarations found{
      .lacks_variables = language_of(function) != SourceLanguage::go &&
                         all_variables(function).empty() && !describes_types(unit),
      .entry = entry_of(*this, function).value_or(0),
      .linkage_name = linkage_name_of(function),
      .frame_base = expression_of(*this, function, DW_AT_frame_base),
      .entered_once =
          has(function, DW_AT_call_all_calls) || has(function, DW_AT_call_all_tail_calls) ||
          has(function, DW_AT_GNU_all_call_sites) || has(function, DW_AT_GNU_all_tail_call_sites),
      .addresses = lists.addresses,
      .type_at = [&table = types, root = unit](uint64_t offset) mutable {
        Dwarf_Die die;
        offset += dwarf_dieoffset(&root) - dwarf_cuoffset(&root);
        const bool there = dwarf_offdie(dwarf_cu_getdwarf(root.cu), offset, &die) != nullptr;
        return table.get(there ? std::optional(die) : std::nullopt);
      }};
  const void* walked_to = nullptr;
  read_calls(*this, function, found, walked_to, 0);
  return found;
}

std::vector<DeclaredVariable> DeclarationReader::read_variables(Dwarf_Die scope,
                                                                uint32_t line) const {
  std::vector<Dwarf_Die> dies;
  const void* walked_to = nullptr;
  collect_variables(*this, scope, true, dies, walked_to, 0);
  // GCC puts an instance's variables into a block that the origin lacks.
  std::set<void*> instantiated;
  for (const Dwarf_Die& die : dies) {
    if (const auto origin = die_reference(die, DW_AT_abstract_origin))
      instantiated.insert(origin->addr);
  }
  std::erase_if(dies, [&](const Dwarf_Die& die) { return instantiated.contains(die.addr); });
  const bool is_function = dwarf_tag(&scope) == DW_TAG_subprogram;
  const auto entry = is_function ? entry_of(*this, scope) : std::nullopt;
  std::vector<void*> in_registers;
  if (is_function) in_registers = arguments_in_registers(*this, scope);
  const bool knows_line = line > 0 && line >= inherited_number(scope, DW_AT_decl_line).value_or(0);

  std::vector<DeclaredVariable> variables;
  for (Dwarf_Die die : dies) {
    const std::string_view name = inherited(die, DW_AT_name);
    if (is_made_up(die, name) || has(die, DW_AT_declaration)) continue;
    // Go lists a function's results among its parameters.
    const bool argument = dwarf_tag(&die) == DW_TAG_formal_parameter &&
                          inherited_number(die, DW_AT_variable_parameter).value_or(0) == 0;
    DeclaredVariable variable{name, types.spelling_of(die), types.type_of(die), argument};
    const Dwarf_Die located = has(die, DW_AT_const_value) ? die : bearer_of(die, DW_AT_location);
    variable.location = expression_of(*this, located, DW_AT_location);
    if (!has(located, DW_AT_location))
      variable.constant = constant_of(bearer_of(die, DW_AT_const_value));
    if (variable.type->kind == Type::Kind::array && !variable.type->count)
      variable.bound = bound_of(*this, die);
    variable.fixed = block_of(located, DW_AT_location).has_value();
    if (entry && argument && !variable.fixed && has(die, DW_AT_location) && die.cu == unit.cu)
      variable.location_at_entry = lists.expression_at(die, DW_AT_location, *entry);
    variable.declared_further_on =
        !argument && knows_line && inherited_number(die, DW_AT_decl_line).value_or(0) > line;
    if (const auto at = std::ranges::find(in_registers, die.addr); at != in_registers.end())
      variable.passed_as = at - in_registers.begin();
    variables.push_back(std::move(variable));
  }
  std::stable_partition(variables.begin(), variables.end(),
                        [](const DeclaredVariable& one) { return one.argument; });
  return variables;
}

}  // namespace hotstack::values
