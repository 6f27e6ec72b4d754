#include "runtimes/python/locals.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "runtimes/python/frame_contents.h"
#include "values/text.h"

namespace hotstack::python {
namespace {

constexpr size_t kMostPagesOfLocals = 1024;
constexpr uint64_t kMostNames = 512;
constexpr uint64_t kMostTableSlots = 256;  // of a dict or a set, among which its first items are
constexpr int kDeepestObject = 2;

// Spells objects much as `repr` does.
class Speller {
 public:
  explicit Speller(Objects& objects) : objects_(objects) {}

  std::string show(Address object, int depth) {
    const std::string& type = objects_.type_name(object);
    if (type.empty() || objects_.pages_read() > kMostPagesOfLocals)
      return fmt::format("<{}>", kUnavailable);
    if (type == "NoneType") return "None";
    if (type == "bool") return objects_.integer(object) == 1U ? "True" : "False";
    for (const std::string_view base :
         {"int", "float", "str", "bytes", "list", "tuple", "set", "dict"}) {
      if (!objects_.is_a(object, base)) continue;
      const std::string value = show_as(base, object, depth);
      return type == base ? value : fmt::format("{}({})", type, value);
    }
    const std::string plain = fmt::format("<{} at {:#x}>", type, object.value);
    const bool is_instance =
        !objects_.is_a(object, "type") && type != "module" && type != "function";
    return depth == 0 && is_instance ? plain + show_attributes(object) : plain;
  }

 private:
  std::string show_as(std::string_view type, Address object, int depth) {
    if (type == "int") return show_integer(object);
    if (type == "float") return show_float(object);
    if (type == "str" || type == "bytes") return show_text(object, type == "bytes", depth);
    if (type == "list") return show_elements(object, "[", "]", depth);
    if (type == "tuple")
      return show_elements(object, "(", length_of(object) == 1 ? ",)" : ")", depth);
    if (type == "set") return show_elements(object, "{", "}", depth);
    return show_dict(object, depth);
  }

  uint64_t length_of(Address object) { return objects_.member(object, 0).value; }

  static values::List list_at(int depth) {
    if (depth >= kDeepestObject) return values::List(0);
    return values::List(depth == 0 ? values::kMostItems : values::kMostInnerItems);
  }

  static std::string with_length(std::string text, uint64_t length) {
    const bool cut = text.size() > 4 && text.compare(text.size() - 4, 3, "…") == 0;
    return cut ? fmt::format("len {} {}", length, text) : text;
  }

  std::string show_integer(Address object) {
    constexpr uint64_t kMostDigits = 4;
    constexpr uint64_t kDigitBits = 30;
    // From 3.12 the count of digits has flags below it; before, it has the sign.
    const uint64_t size = length_of(object);
    const bool flagged = objects_.layout.minor >= 12;
    const bool negative = flagged ? (size & 3) == 2 : size >> 63 != 0;
    const uint64_t digits = flagged ? size >> 3 : negative ? 0 - size : size;
    if (digits > kMostDigits)
      return fmt::format("<int of over {} bits>", (digits - 1) * kDigitBits);
    unsigned __int128 number = 0;
    const Address first = object + objects_.layout.object_body() + 8;
    for (uint64_t i = digits; i-- > 0;)
      number = number << kDigitBits | objects_.number<uint32_t>(first + 4 * i);
    return fmt::format("{}{}", negative ? "-" : "", number);
  }

  std::string show_float(Address object) {
    const std::string text =
        fmt::to_string(objects_.number<double>(object + objects_.layout.object_body()));
    return text.find_first_not_of("-0123456789") == text.npos ? text + ".0" : text;
  }

  std::string show_text(Address object, bool is_bytes, int depth) {
    const uint64_t length = length_of(object);
    const uint64_t most = depth == 0 ? values::kLongestText : values::kLongestInnerText;
    if (is_bytes) {
      const std::string bytes =
          objects_.bytes(object + objects_.layout.object_body() + 16, std::min(length, most));
      return "b" + values::quoted_start(bytes, bytes.size(), length);
    }
    const std::string text = objects_.text(object);
    size_t end = 0;
    uint64_t characters = 0;
    for (; end < text.size(); ++end) {
      if ((text[end] & 0xc0) == 0x80) continue;
      if (characters == most) break;
      ++characters;
    }
    return values::quoted_start(text.substr(0, end), characters, length);
  }

  std::string show_elements(Address object, std::string_view open, std::string_view close,
                            int depth) {
    const bool is_set = open == "{";
    const uint64_t length = objects_.member(object, is_set ? 1 : 0).value;
    if (is_set && length == 0) return "set()";
    values::List list = list_at(depth);
    for (const Address element :
         objects_.elements(object, is_set ? kMostTableSlots : values::kMostItems)) {
      if (!list.full()) list.add(show(element, depth + 1));
    }
    return with_length(list.within(open, close, length), length);
  }

  std::string show_dict(Address object, int depth) {
    values::List list = list_at(depth);
    for (const auto& [key, value] : objects_.items(object, kMostTableSlots)) {
      if (!list.full()) list.add(show(key, depth + 1) + ": " + show(value, depth + 1));
    }
    return with_length(list.within("{", "}", length_of(object)), length_of(object));
  }

  std::string show_attributes(Address object) {
    const std::vector<Objects::Item> attributes = objects_.attributes(object, kMostTableSlots);
    values::List list(values::kMostMembers);
    for (const auto& [key, value] : attributes) {
      if (list.full()) break;
      list.add(objects_.text(key).substr(0, values::kLongestInnerText) + " = " + show(value, 1));
    }
    return attributes.empty() ? "" : list.within(" {", "}", attributes.size());
  }

  Objects& objects_;
};

// A frame's variables, in the order of their slots.
struct Slots {
  std::vector<Address> names;
  std::vector<bool> in_cell;  // so that an inner function can share it
  uint64_t arguments = 0;
};

Slots slots_of(Objects& objects, const Call& call) {
  constexpr uint32_t kTakesRest = 4 | 8;  // the flags for `*args` and `**kwargs`
  constexpr char kCellOrFree = '\xc0';
  const uint32_t minor = objects.layout.minor;
  const Address code = call.code + objects.layout.wider;
  // The counts of those that are positional only, and then keyword only, follow that of the first.
  const Address counts = code + (minor < 11 ? 16 : minor == 11 ? 56 : 52);
  const auto flags = objects.number<uint32_t>(code + (minor < 11 ? 36 : 48));
  Slots slots{.arguments = uint64_t{objects.number<uint32_t>(counts)} +
                           objects.number<uint32_t>(counts + 8) +
                           static_cast<uint64_t>(std::popcount(flags & kTakesRest))};
  const auto add_names = [&](uint64_t offset, bool in_cell) {
    const uint64_t room = kMostNames - slots.names.size();
    for (const Address name : objects.elements(objects.pointer(code + offset), room)) {
      slots.names.push_back(name);
      slots.in_cell.push_back(in_cell);
    }
  };
  if (minor < 11) {
    add_names(72, false);  // co_varnames
    add_names(88, true);   // co_cellvars
    add_names(80, true);   // co_freevars
    return slots;
  }
  add_names(96, false);  // co_localsplusnames, with their kinds after it
  const std::string kinds = objects.contents(objects.pointer(code + 104));
  for (size_t i = 0; i < std::min(kinds.size(), slots.names.size()); ++i)
    slots.in_cell[i] = (kinds[i] & kCellOrFree) != 0;
  return slots;
}

void read_variables(Objects& objects, const Call& call, CallLocals& locals) {
  const Slots slots = slots_of(objects, call);
  const auto arguments =
      std::span(slots.names).first(std::min(slots.arguments, slots.names.size()));
  const Address first = first_variable(objects.layout, call);
  size_t left_out = 0;
  // Before 3.11, an argument that is in a cell has moved to that cell's slot.
  const auto position = [&](size_t slot) {
    return static_cast<size_t>(std::ranges::find(arguments, slots.names[slot]) - arguments.begin());
  };
  std::vector<size_t> order(slots.names.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, position);
  for (const size_t i : order) {
    Address object = untagged(objects.pointer(first + 8 * i));
    if (slots.in_cell[i] && objects.type_name(object) == "cell") object = objects.member(object, 0);
    if (object == Address{}) continue;
    if (locals.variables.size() == values::kMostVariables) {
      ++left_out;
      continue;
    }
    NamedValue variable{.name = objects.text(slots.names[i]).substr(0, values::kLongestText),
                        .type = objects.type_name(object),
                        .value = Speller(objects).show(object, 0),
                        .argument = position(i) < arguments.size()};
    if (variable.value == fmt::format("<{}>", kUnavailable))
      variable = {variable.name, "", "", std::string(kUnavailable), variable.argument};
    locals.variables.push_back(std::move(variable));
  }
  if (left_out > 0) locals.lack = values::more_variables(left_out);
}

}  // namespace

std::vector<CallLocals> read_locals(const Layout& layout, const TargetMemory& memory,
                                    std::span<const Call> calls) {
  Objects objects(layout, memory);
  std::vector<CallLocals> found;
  for (const Call& call : calls.first(std::min(calls.size(), values::kMostFrames))) {
    const Code* code = objects.code(call.code);
    if (code == nullptr || instruction_index(layout, call) >= code->length) break;
    if (is_shim(*code)) continue;
    CallLocals& locals =
        found.emplace_back(CallLocals{code->frame_at(layout, instruction_index(layout, call))});
    const Address runs = untagged(objects.pointer(call.frame + layout.frame.code));
    if (objects.pages_read() > kMostPagesOfLocals) {
      locals.lack = "not read, to keep the thread's stop short";
    } else if (runs != call.code) {
      locals.lack = "it had returned by the time they were read";
    } else {
      read_variables(objects, call, locals);
    }
  }
  return found;
}

std::vector<CallLocals> read_moving_locals(const Layout& layout, const TargetMemory& memory,
                                           std::span<const Call> calls) {
  std::vector<CallLocals> first = read_locals(layout, memory, calls);
  const std::vector<CallLocals> second = read_locals(layout, memory, calls);
  for (size_t i = 0; i < first.size(); ++i) {
    for (NamedValue& variable : first[i].variables) {
      if (i >= second.size() || std::ranges::count(second[i].variables, variable) == 0)
        variable = {variable.name, "", "", std::string(kUnavailable), variable.argument};
      variable.read_later = variable.lack.empty();
    }
  }
  return first;
}

}  // namespace hotstack::python
