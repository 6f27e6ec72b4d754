#include "values/frame_values.h"

#include <algorithm>
#include <span>

#include "arch/function_arguments.h"
#include "values/render.h"
#include "values/text.h"

namespace hotstack::values {
namespace {

// A compiler's copy of a function, such as `f.isra.0`, takes other arguments than the source's.
bool is_clone(const Declarations& code) { return code.symbol.find('.') != code.symbol.npos; }

// It is not if the function that was called has jumped to this one.
bool is_callee(const Declarations& code, const MachineFrame& frame, const CallUnderWay& call) {
  if (!code.entered_once) return false;
  if (call.callee) return call.callee->value == code.entry + frame.state.bias;
  return !call.callee_name.empty() && !code.symbol.empty() && !is_clone(code) &&
         (call.callee_name == code.symbol || call.callee_name == code.linkage_name);
}

CallUnderWay read_call(const Declarations& code, const FrameState& state, StackMemory& memory) {
  const auto of_its_moment = [&](std::string_view expression) {
    memory.read_later = false;
    const auto number = compute(expression, code, state, memory);
    return memory.read_later ? std::nullopt : number;
  };
  const CallSite& site = *code.call;
  CallUnderWay call{.callee_name = std::string(site.callee_name)};
  if (site.callee_entry) call.callee = Address{*site.callee_entry + state.bias};
  if (const auto target = of_its_moment(site.callee_expression)) call.callee = Address{*target};
  for (const auto& [number, value] : site.arguments) call.arguments[number] = of_its_moment(value);
  return call;
}

// Before the prologue has stored an argument, only the calling convention tells where it is.
Location locate_in_prologue(const DeclaredVariable& variable, const Declarations& code,
                            const MachineFrame& frame) {
  const auto registers = argument_registers();
  if (frame.address == code.entry && !is_clone(code) && variable.passed_as &&
      *variable.passed_as < registers.size()) {
    if (const auto number = frame.state.registers.get(registers[*variable.passed_as].number))
      return Location::of(*number);
  }
  return {{{Piece::Kind::unavailable}}};
}

std::optional<uint64_t> length_by(const DeclaredVariable::Bound& bound, const Declarations& code,
                                  const FrameState& state, StackMemory& memory) {
  const auto number =
      bound.stored_as == nullptr
          ? compute(bound.expression, code, state, memory)
          : Object{bound.stored_as, locate(bound.expression, code, state, memory), &memory}
                .number();
  return number && bound.is_last_index ? *number + 1 : number;
}

NamedValue read_variable(const DeclaredVariable& declared, const Declarations& code,
                         const MachineFrame& frame, StackMemory& memory) {
  NamedValue variable{.name = std::string(declared.name.substr(0, kLongestText)),
                      .type = declared.type_name,
                      .argument = declared.argument};
  memory.read_later = false;
  Object object{declared.type,
                declared.constant ? Location::of(*declared.constant)
                                  : locate(declared.location, code, frame.state, memory),
                &memory};
  if (declared.fixed && object.location.in_frame) {
    const Piece& place = object.location.pieces[0];
    const bool in_prologue = code.in_prologue && !frame.in_call;
    if (declared.declared_further_on) {
      variable.lack = kNotYetDeclared;
      return variable;
    }
    // The caller has filled what is in its own frame.
    const bool passed_on_stack = frame.state.cfa && place.kind == Piece::Kind::memory &&
                                 place.address >= *frame.state.cfa &&
                                 declared.type->language != SourceLanguage::go;
    const bool passed_in_register = declared.argument && place.kind == Piece::Kind::bytes;
    if (in_prologue && !passed_on_stack && !passed_in_register)
      object.location = locate_in_prologue(declared, code, frame);
  }
  // Go lists a variable that it has moved to the heap as `&name`, a pointer.
  if (variable.name.starts_with('&') && object.type->kind == Type::Kind::pointer) {
    variable.name.erase(0, 1);
    if (variable.type.starts_with('*')) variable.type.erase(0, 1);
    if (const auto address = object.number()) object = object.at(object.type->target(), *address);
  }
  Type with_length;
  if (declared.bound) {
    with_length = *declared.type;
    with_length.count = length_by(*declared.bound, code, frame.state, memory);
    object.type = &with_length;
  }
  render(object, variable);
  variable.read_later = memory.read_later && variable.lack.empty();
  return variable;
}

// What an argument was when the function was called, under gdb's name for that.
std::optional<NamedValue> read_at_entry(const DeclaredVariable& declared, const Declarations& code,
                                        const FrameState& now, StackMemory& memory) {
  FrameState then{.entry_values = now.entry_values};
  for (const auto& [number, value] : now.entry_values) then.registers.set(number, value);
  memory.read_later = false;
  const Location location = locate(declared.location_at_entry, code, then, memory);
  // Memory may have changed since.
  if (location.reads_memory) return std::nullopt;
  NamedValue variable{.name = std::string(declared.name.substr(0, kLongestText)) + "@entry",
                      .type = declared.type_name,
                      .argument = true};
  render({declared.type, location, &memory}, variable);
  variable.read_later = memory.read_later;
  return variable.lack.empty() ? std::optional(variable) : std::nullopt;
}

}  // namespace

ReadFrame read_frame(const Declarations& code, MachineFrame frame, const CallUnderWay& from_caller,
                     StackMemory& memory) {
  if (!frame.in_call && frame.address == code.entry) {
    for (const auto& [name, number] : argument_registers())
      frame.state.entry_values[number] = frame.state.registers.get(number);
  } else if (is_callee(code, frame, from_caller)) {
    frame.state.entry_values = from_caller.arguments;
  }
  if (code.in_prologue && !frame.in_call) frame.state.unsettled = UINT64_MAX;

  ReadFrame read;
  for (const DeclaredScope& declared : code.scopes) {
    ReadFrame::Scope& scope = read.scopes.emplace_back(ReadFrame::Scope{declared.function});
    const size_t count = std::min(declared.variables.size(), kMostVariables);
    scope.left_out = declared.variables.size() - count;
    for (const DeclaredVariable& variable : std::span(declared.variables).first(count)) {
      NamedValue& value =
          scope.variables.emplace_back(read_variable(variable, code, frame, memory));
      const auto hides = [&](const DeclaredVariable& other) {
        return &other > &variable && other.name == variable.name;
      };
      if (std::ranges::any_of(std::span(declared.variables).first(count), hides))
        value.name += "@outer";
      if (value.lack.empty()) continue;
      if (auto passed = read_at_entry(variable, code, frame.state, memory))
        scope.variables.push_back(std::move(*passed));
    }
  }
  if (code.call && frame.in_call) read.call = read_call(code, frame.state, memory);
  return read;
}

}  // namespace hotstack::values
