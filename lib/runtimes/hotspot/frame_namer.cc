#include "runtimes/hotspot/frame_namer.h"

#include "runtimes/hotspot/scopes.h"
#include "runtimes/hotspot/walker.h"

namespace hotstack::hotspot {
namespace {

class FrameNamer {
 public:
  FrameNamer(Jvm& jvm, const Anchors& anchors, const CopiedMemory& memory)
      : jvm_(jvm), anchors_(anchors), memory_(memory) {}

  // Frames come innermost first.
  PlaceId name(const RawFrame& frame) {
    using Stage = Interpreter::Stage::Kind;
    if (const auto stage = jvm_.interpreter.stage_at(frame.code.value())) {
      // Until deoptimization has filled its new frames, they hold what the stack held before.
      unpacking_ = unpacking_ && stage->kind == Stage::unpacked;
      const bool frameless = stage->kind == Stage::leaving ||
                             (stage->kind == Stage::entering && frame.code.is_return());
      if (unpacking_ || frameless) return stub("Interpreter");
      return checked(interpreted(frame, stage->kind), "Interpreter");
    }
    const auto blob = jvm_.code.blob_at(frame.code.inside());
    unpacking_ = blob && blob->deoptimizes();
    if (!blob) return checked(std::nullopt, "[freed Java code]");
    if (!frame.code.is_return() &&
        blob->is_call_stub(
            frame.code.value(),
            return_address_on_entry(frame.registers, memory_.word_at(frame.registers.sp())))) {
      return stub("nmethod stubs");
    }
    if (blob->compiled) return checked(compiled(frame, *blob, *blob->compiled), "[compiled Java]");
    if (blob->ends_continuation() && frame.code.is_return() && !called_out_) {
      return stub("[frames in the heap]");
    }
    return stub(jvm_.code.stub_name(*blob, frame.code.inside()));
  }

  void follow_native_frame(bool native) { called_out_ = native; }
  bool failed() const { return failed_; }

  PlaceId stub(std::string name) {
    return jvm_.vm.host.place({{.function = std::move(name), .kind = FrameKind::jit}});
  }

 private:
  PlaceId checked(std::optional<PlaceId> place, const char* otherwise) {
    failed_ = failed_ || !place;
    return place ? *place : stub(otherwise);
  }

  std::optional<PlaceId> interpreted(const RawFrame& frame, Interpreter::Stage::Kind stage) {
    using Stage = Interpreter::Stage::Kind;
    const auto& slots = jvm_.vm.layout.interpreted_frame;
    const auto fp = interpreter_frame_pointer(frame.registers, anchors_);
    if (stage == Stage::entering || stage == Stage::linking ||
        (stage == Stage::entered && fp && *fp - frame.registers.sp() < slots.fixed_size)) {
      const auto method = jvm_.methods.at({frame.registers.get(kMethodRegister).value_or(0)});
      return method ? jvm_.methods.place_of(*method, 0) : stub("Interpreter");
    }
    const auto method = fp ? jvm_.method_of_frame(*fp, memory_) : nullptr;
    if (!fp || !method) return std::nullopt;
    // The frame has the bytecode as of its last call, and the register a newer one.
    const bool live = stage == Stage::running && !frame.code.is_return();
    for (const auto at : {live ? frame.registers.get(kBytecodeRegister) : std::nullopt,
                          memory_.word_at(*fp - slots.bytecode)}) {
      if (at && method->bytecodes.contains({*at})) {
        return jvm_.methods.place_of(*method, Address{*at} - method->bytecodes.start);
      }
    }
    // During a collection, version 8 turns the address into an index.
    if (const auto index = memory_.word_at(*fp - slots.bytecode);
        jvm_.vm.layout.version == 8 && index && *index < method->bytecodes.size()) {
      return jvm_.methods.place_of(*method, *index);
    }
    if (method->bytecodes.size() > 0) return std::nullopt;
    return jvm_.methods.place_of(*method, std::nullopt);
  }

  std::optional<PlaceId> compiled(const RawFrame& frame, Blob& blob, Compiled& code) {
    Address pc = frame.code.value();
    if (code.is_deopt_handler(pc)) {
      const Address original{memory_.word_at(frame.registers.sp() + code.original_pc).value_or(0)};
      if (blob.range.contains(original)) pc = original;
    }
    const auto scope = blob.is_java() ? scope_for(pc, blob, code) : std::nullopt;
    if (scope) return place_of_scope(jvm_.vm, jvm_.methods, blob, code, *scope);
    const auto method = jvm_.methods.at(code.method);
    if (!method) return std::nullopt;
    const bool entering = !code.on_stack_replacement && in_prologue(pc, blob, code);
    return jvm_.methods.place_of(*method, entering ? std::optional(0U) : std::nullopt);
  }

  bool in_prologue(Address pc, const Blob& blob, const Compiled& code) const {
    if (pc < code.entry) return !code.on_stack_replacement;
    return pc - code.entry < kLongestPrologue &&
           frame_in_prologue(jvm_.vm.memory().bytes(code.entry, 2 * kLongestPrologue),
                             pc - code.entry, blob.frame_size);
  }

  // Between two described points, the next that the code will reach is the best there is.
  std::optional<uint32_t> scope_for(Address pc, const Blob& blob, Compiled& code) {
    if (const auto scope = scope_at(jvm_.vm, code, pc)) return scope;
    if (pc >= code.stubs || in_prologue(pc, blob, code)) return std::nullopt;
    const auto read = [&](Address at, size_t size) { return jvm_.vm.memory().bytes(at, size); };
    const Outlook outlook = look_ahead(pc, blob.range, read);
    for (const Address next : outlook.path) {
      if (const auto scope = scope_at(jvm_.vm, code, next)) return scope;
    }
    return outlook.exit ? std::nullopt : scope_after(jvm_.vm, code, outlook.path.back());
  }

  Jvm& jvm_;
  const Anchors& anchors_;
  const CopiedMemory& memory_;
  bool unpacking_ = false;
  bool called_out_ = false;  // the frame before was native
  bool failed_ = false;
};

}  // namespace

bool name_frames(Jvm& jvm, const Anchors& anchors, MixedStack& stack) {
  FrameNamer namer(jvm, anchors, stack.snapshot.memory);
  std::vector<MixedFrame*> read_late;
  for (MixedFrame& frame : stack.frames) {
    const bool generated = jvm.code.contains(frame.raw.code.value());
    if (generated) {
      jvm.vm.learned = false;
      frame.places.push_back(namer.name(frame.raw));
      frame.hidden = true;
      if (jvm.vm.learned && frame.raw.code.value() != jvm.code.call_stub_return()) {
        read_late.push_back(&frame);
      }
    }
    namer.follow_native_frame(!generated);
  }
  if (!read_late.empty() && jvm.reclamation.may_have_begun_since(stack.snapshot)) {
    jvm.vm.changed = true;
    for (MixedFrame* frame : read_late) frame->places.back() = namer.stub("[generated code]");
  }
  return !namer.failed();
}

}  // namespace hotstack::hotspot
