#include "runtimes/node/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace hotstack::nodejs {
namespace {

// Those of node 18, 20, 22, 24, 25 and 26. A release of node keeps its V8.
constexpr std::array kVersions = {1002, 1103, 1204, 1306, 1401, 1406};

class Constants {
 public:
  Constants(const TargetMemory& memory, MappedModule& module) : memory_(memory), module_(module) {}

  std::optional<uint32_t> variable(const std::string& name) {
    const auto range = module_.symbol(name);
    return range ? memory_.read<uint32_t>(range->start) : std::nullopt;
  }
  std::optional<uint32_t> find(const std::string& name) { return variable("v8dbg_" + name); }
  // By the first of its names that this version has.
  uint32_t need(std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (const auto value = find(name)) return *value;
    }
    lacking = *names.begin();
    return 0;
  }
  InstanceType type(const std::string& name) { return find("type_" + name).value_or(kNoType); }
  InstanceType needed_type(const std::string& name) { return need({("type_" + name).c_str()}); }

  std::string lacking;

 private:
  const TargetMemory& memory_;
  MappedModule& module_;
};

void read_types(Constants& constants, Layout& layout) {
  layout.type = {.function = constants.needed_type("JSFunction__JS_FUNCTION_TYPE"),
                 .shared = constants.needed_type("SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"),
                 .scope_info = constants.needed_type("ScopeInfo__SCOPE_INFO_TYPE"),
                 .script = constants.needed_type("Script__SCRIPT_TYPE"),
                 .debug_info = constants.type("DebugInfo__DEBUG_INFO_TYPE"),
                 .interpreter_data = constants.type("InterpreterData__INTERPRETER_DATA_TYPE"),
                 .bytecode = constants.needed_type("BytecodeArray__BYTECODE_ARRAY_TYPE"),
                 .code = constants.needed_type("Code__CODE_TYPE"),
                 .instructions = constants.type("InstructionStream__INSTRUCTION_STREAM_TYPE"),
                 .bytes = constants.needed_type("ByteArray__BYTE_ARRAY_TYPE"),
                 .trusted_bytes = constants.type("TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE"),
                 .regexp = constants.needed_type("JSRegExp__JS_REG_EXP_TYPE"),
                 .regexp_data = constants.type("IrRegExpData__IR_REG_EXP_DATA_TYPE")};
  if (layout.type.instructions == kNoType) layout.type.instructions = layout.type.code;
}

// The plain numbers are of fields that no constant and no installed header tells. Each leads to an
// object whose type is checked.
void read_code(Constants& constants, Layout& layout) {
  const bool has_trusted_space = layout.version >= 1204;
  auto& code = layout.code;
  code.header = constants.need({"class_InstructionStream__instruction_start__uintptr_t",
                                "class_Code__instruction_start__uintptr_t"});
  code.deoptimization = has_trusted_space ? 8 : 16;
  code.positions = code.deoptimization + 8;
  code.relocations = has_trusted_space ? 16 : 8;
  const bool unexported = layout.version == 1103;
  code.flags = unexported ? 48 : constants.need({"class_Code__flags__uint32_t"});
  code.size = unexported ? 56 : constants.need({"class_Code__instruction_size__int"});
  code.regexp = layout.version >= 1406 ? 4 : 3;
  code.baseline = constants.need({"CodeKindBaseline"});

  layout.bytecode = {.positions = has_trusted_space ? 24U : 32U,
                     .data = constants.need({"class_BytecodeArray__data__uintptr_t"})};
  const uint64_t inlinings = constants.find("DeoptimizationDataInliningPositionsIndex").value_or(7);
  layout.deoptimization = {
      .literals = constants.find("DeoptimizationDataLiteralArrayIndex").value_or(2),
      .shared = inlinings - 1,
      .inlinings = inlinings,
      .first_exit = inlinings + 1};
}

}  // namespace

std::variant<Layout, std::string> read_layout(const TargetMemory& memory, MappedModule& module) {
  Constants constants(memory, module);
  const auto major = constants.variable("_ZN2v88internal7Version6major_E");
  const auto minor = constants.variable("_ZN2v88internal7Version6minor_E");
  if (!major || !minor) return "hides the version of its V8";
  Layout layout;
  layout.version = *major < 100 && *minor < 100 ? static_cast<int>(*major * 100 + *minor) : 0;
  if (std::ranges::count(kVersions, layout.version) == 0) {
    return fmt::format("has V8 {}.{}, and hotstack knows those of node 18, 20, 22 and 24 to 26",
                       *major, *minor);
  }
  if (constants.find("TaggedSize") != 8) return "was built with pointer compression";

  read_types(constants, layout);
  read_code(constants, layout);
  layout.function = {.shared = constants.need({"class_JSFunction__shared__SharedFunctionInfo"}),
                     .context = constants.need({"class_JSFunction__context__Context"})};
  const uint64_t script =
      constants.need({"class_SharedFunctionInfo__script__Tagged_HeapObject_",
                      "class_SharedFunctionInfo__script_or_debug_info__HeapObject"});
  layout.shared = {.scope = script - 16,
                   .script = script,
                   .literal_id = constants.need({"class_SharedFunctionInfo__flags__int"}) + 4};
  const uint64_t locals = constants.need({"scopeinfo_idx_first_vars"});
  layout.scope = {.locals = locals, .position_first = locals > 3};
  const auto marker = [&](const char* name) {
    return uint64_t{constants.find(name).value_or(0)} * 2;
  };
  layout.marker = {.regexp = marker("frametype_IrregexpFrame"),
                   .wasm = marker("frametype_WasmFrame")};
  if (!constants.lacking.empty()) return "lacks the constant v8dbg_" + constants.lacking;

  if (const auto sizes = module.symbol("_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE")) {
    layout.bytecode_sizes = memory.bytes(sizes->start, std::min<uint64_t>(sizes->size(), 3 * 256));
  }
  return layout;
}

}  // namespace hotstack::nodejs
