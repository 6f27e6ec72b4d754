// What debug information says of the variables at one address of code. Its views point into the
// file's sections, and last as long as the DebugInfo that it came from.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "elf/dwarf/values/type.h"

namespace hotstack::values {

struct DeclaredVariable {
  std::string_view name;
  std::string type_name;  // as the source spells it
  const Type* type = nullptr;
  bool argument = false;
  // A DWARF expression. With neither that nor a constant, it is optimized out.
  std::string_view location;
  std::optional<std::string> constant;
  std::string_view location_at_entry;  // of an argument
  // The location is the same all through its scope, and so does not say when it has been filled.
  bool fixed = false;
  bool declared_further_on = false;
  // Of the arguments that go in general registers, which one it is, if that is certain.
  std::optional<unsigned> passed_as;
  // Of an array whose length is not fixed.
  struct Bound {
    std::string_view expression;
    const Type* stored_as = nullptr;  // if the expression is a variable's location, and no number
    bool is_last_index = false;
  };
  std::optional<Bound> bound;
};

// A function, or a call that is inlined.
struct DeclaredScope {
  std::string function;
  std::vector<DeclaredVariable> variables;  // arguments, then blocks from the outside in
};

// The call that returns to just after the address.
struct CallSite {
  // What it calls, by one of these.
  std::optional<uint64_t> callee_entry;
  std::string_view callee_name;
  std::string_view callee_expression;
  // Registers by their DWARF numbers, and expressions for what they held at the call.
  std::vector<std::pair<unsigned, std::string_view>> arguments;
};

struct Declarations {
  std::vector<DeclaredScope> scopes;  // innermost first
  std::optional<CallSite> call;
  bool lacks_variables = false;  // its unit has only lines, as with -g1

  // Of the function.
  uint64_t entry = 0;
  std::string_view linkage_name;
  std::string symbol;  // left to whoever has the symbol table
  std::string_view frame_base;
  bool in_prologue = false;
  bool is_one_line = false;  // so that its lines do not tell where its prologue ends
  // It makes no tail call, so the call that its frame returns to is the one that entered it.
  bool entered_once = false;

  // Of the unit, for expressions.
  std::string_view addresses;
  std::function<const Type*(uint64_t offset)> type_at;
};

}  // namespace hotstack::values
