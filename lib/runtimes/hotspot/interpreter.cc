#include "runtimes/hotspot/interpreter.h"

#include "arch/byte_reader.h"

namespace hotstack::hotspot {

void Interpreter::read_codelets() {
  constexpr uint32_t kLargestInterpreter = 4 << 20;
  constexpr uint32_t kSmallestCodelet = 16;
  const TargetMemory memory = vm_.memory();
  const auto& layout = vm_.layout.interpreter;
  // No Java code runs before this class is loaded, which comes after the interpreter is made.
  if (memory.pointer(vm_.layout.klass.thread_class) == Address{}) return;
  const Address queue = memory.pointer(vm_.layout.code_cache.interpreter);
  const Address start = memory.pointer(queue + layout.buffer);
  const uint32_t size = memory.read<uint32_t>(queue + layout.end).value_or(0);
  const std::string code = memory.bytes(start, std::min(size, kLargestInterpreter));

  std::map<Address, Codelet> codelets;
  for (size_t at = 0; at < code.size();) {
    const uint32_t length = value_in<uint32_t>(code, at + layout.codelet_size).value_or(0);
    if (length < kSmallestCodelet) break;
    Codelet codelet{.start = start + at, .bytes = std::string(slice(code, at, length))};
    const Address text =
        value_in<Address>(code, at + layout.codelet_description).value_or(Address{});
    const std::string purpose = memory.text(text, 128).value_or("");
    if (purpose.starts_with("method entry point")) {
      codelet.kind = Stage::Kind::entering;
      codelet.set_up = interpreter_frame_set_up(codelet.bytes);
    } else if (purpose.starts_with("deoptimization")) {
      codelet.kind = Stage::Kind::unpacked;
    } else if (purpose.ends_with("return entry points")) {
      codelet.kind = Stage::Kind::resuming;
    }
    at += length;
    codelets.emplace(start + at, std::move(codelet));
  }
  codelets_ = std::move(codelets);
}

std::optional<Interpreter::Stage> Interpreter::stage_at(Address pc) {
  if (codelets_.empty() && sought_for_ != vm_.snapshot) {
    read_codelets();
    sought_for_ = vm_.snapshot;
  }
  const auto found = codelets_.upper_bound(pc);
  if (found == codelets_.end() || pc < found->second.start) return std::nullopt;
  const Codelet& codelet = found->second;
  const size_t offset = pc - codelet.start;
  if (codelet.kind == Stage::Kind::entering) {
    if (offset <= codelet.set_up.entering) return Stage{Stage::Kind::entering};
    if (offset < codelet.set_up.linked) return Stage{Stage::Kind::linking};
  }
  if (const auto exit = interpreter_exit(codelet.bytes, offset)) {
    return Stage{Stage::Kind::leaving, *exit};
  }
  return Stage{codelet.kind == Stage::Kind::entering ? Stage::Kind::entered : codelet.kind};
}

}  // namespace hotstack::hotspot
