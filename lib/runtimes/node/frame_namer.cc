#include "runtimes/node/frame_namer.h"

#include <chrono>
#include <utility>

#include "runtimes/node/machine.h"
#include "runtimes/node/regexp.h"

namespace hotstack::nodejs {
namespace {

void name_stripped_builtin(std::vector<Frame>& frames) {
  if (frames.back().kind != FrameKind::unnamed) return;
  frames = {{.function = "[V8 builtin]", .module = frames.back().module}};
}

class FrameNamer {
 public:
  FrameNamer(RuntimeHost& host, Isolate& isolate, Builtins& builtins, MixedStack& stack)
      : host_(host),
        isolate_(isolate),
        layout_(isolate.heap().layout),
        builtins_(builtins),
        snapshot_(stack.snapshot),
        stack_(stack) {}

  bool run(const V8Frames& own) {
    const std::vector<MixedFrame>& frames = stack_.frames;
    bool is_first = true;
    for (size_t i = 0; i < frames.size(); ++i) {
      const RawFrame& raw = frames[i].raw;
      if (!own.contains(raw.registers.sp())) {
        named_.push_back(frames[i]);
        continue;
      }
      if (std::exchange(is_first, false) && i > 0) {
        const std::string pattern =
            interpreted_pattern(isolate_.heap(), snapshot_, std::span(frames).first(i), raw);
        if (!pattern.empty()) add(raw, place_of_regexp(pattern));
      }
      name(frames[i], i + 1 < frames.size() ? &frames[i + 1].raw : nullptr);
    }
    stack_.frames = std::move(named_);
    return whole_;
  }

 private:
  void name(MixedFrame frame, const RawFrame* caller) {
    const RawFrame raw = frame.raw;
    const auto fp = raw.registers.get(kFramePointer);
    // See step_out_of_v8.
    const bool framed =
        caller != nullptr ? caller->found == Found::frame_pointer : raw.code.is_return();
    const bool passed = framed || (caller != nullptr && caller->registers.get(kFramePointer) != fp);
    const Slots slots = passed && fp ? slots_of(raw) : Slots{};

    if (!builtins_.is_in_file(raw.code.inside())) {
      const auto original = builtins_.original_of(raw.code.inside());
      if (!original) return name_generated(frame, slots, framed);
      frame.raw.code = raw.code.is_return() ? CodeAddress::after_call(*original + 1)
                                            : CodeAddress::at(*original);
    }
    if (!builtins_.have_symbols()) frame.rename = name_stripped_builtin;
    const auto place = place_of_frame(raw, slots);
    // The interpreter's own frame is that of the function.
    if (!place || !raw.code.is_return()) named_.push_back(frame);
    if (place) add(raw, *place);
  }

  void name_generated(const MixedFrame& frame, const Slots& slots, bool framed) {
    using Kind = MachineCode::Kind;
    const RawFrame& raw = frame.raw;
    const bool marked = framed && slots.context != 0 && slots.context % 2 == 0;
    // WebAssembly and the wrappers around it have no names that V8 shows; a perf map may.
    if (marked && slots.context != layout_.marker.regexp &&
        (raw.code.is_return() || slots.context == layout_.marker.wasm)) {
      named_.push_back(frame);
      named_.back().stand_in = "[WebAssembly]";
      return;
    }
    MachineCode* code = isolate_.code_at(raw.code.inside(), framed ? slots.function : 0);
    const Kind kind = code != nullptr ? code->kind : Kind::other;
    if (kind == Kind::other) {
      const bool unread = code == nullptr && framed && is_pointer(slots.context);
      const auto place = place_of_frame(raw, slots);
      if (!place && unread) return add(raw, unknown());
      if (!place || !framed) named_.push_back(frame);
      if (place) add(raw, *place);
      return;
    }
    if (kind == Kind::regexp) {
      add(raw, place_of_regexp(pattern_of_code(isolate_.heap(), snapshot_, raw, code->object)));
    } else if (kind == Kind::optimized) {
      add(raw, isolate_.place_in(*code, raw.code));
      framed = framed || untagged(isolate_.shared_of(slots.function)) == code->shared;
    } else {
      const auto offset =
          value_at(code->bytecode_offsets,
                   static_cast<int64_t>(raw.code.inside() - code->instructions.start));
      // Baseline code begins by calling a builtin that builds its frame.
      framed = framed && (raw.code.is_return() || slots.bytecode == code->bytecode);
      const Tagged function =
          framed ? slots.function : raw.registers.get(kFunctionRegister).value_or(0);
      Bytecode* bytecode = isolate_.bytecode_at(code->bytecode, function);
      add(raw, bytecode != nullptr ? isolate_.place_in(*bytecode, offset) : unknown());
    }
    if (framed) return;
    if (const auto place = place_of_frame(raw, slots)) add(raw, *place);
  }

  Slots slots_of(const RawFrame& raw) const {
    const Address fp{raw.registers.get(kFramePointer).value_or(0)};
    const auto slot = [&](uint64_t below) {
      return fp >= raw.registers.sp() + below ? snapshot_.memory.word_at(fp - below).value_or(0)
                                              : 0;
    };
    return {slot(kContextSlot), slot(kFunctionSlot), slot(kBytecodeSlot),
            slot(kBytecodeOffsetSlot)};
  }

  // By the frame's slots alone. Nothing if it is not that of a function.
  std::optional<PlaceId> place_of_frame(const RawFrame& raw, const Slots& slots) {
    if (!is_pointer(slots.context) || !is_pointer(slots.function)) return std::nullopt;
    if (Bytecode* bytecode = isolate_.bytecode_at(slots.bytecode, slots.function)) {
      return isolate_.place_in(*bytecode, interpreted_offset(raw, slots, *bytecode));
    }
    const auto function = isolate_.function_of(slots, is_recent());
    if (function && (function->script || !builtins_.have_symbols())) {
      return host_.place({function->frame_at(-1)});
    }
    // The frame of one of V8's own functions can have any word where others have their bytecode.
    const Heap& heap = isolate_.heap();
    const Object shared = heap.object(isolate_.shared_of(slots.function));
    const Object script = heap.field(shared, layout_.shared.script);
    const bool is_builtin = shared.type == layout_.type.shared && script &&
                            script.type != layout_.type.script &&
                            script.type != layout_.type.debug_info;
    const bool is_interpreted =
        !is_builtin && heap.object(slots.bytecode).type == layout_.type.bytecode;
    return is_interpreted ? std::optional(unknown()) : std::nullopt;
  }

  // The interpreter saves its offset in the frame only before a call.
  std::optional<int32_t> interpreted_offset(const RawFrame& raw, const Slots& slots,
                                            const Bytecode& bytecode) const {
    const auto within = [&](int64_t from_pointer) -> std::optional<int32_t> {
      const int64_t offset = from_pointer + 1 - static_cast<int64_t>(layout_.bytecode.data);
      if (offset < -1 || offset >= bytecode.size) return std::nullopt;
      return static_cast<int32_t>(offset);
    };
    const auto saved = small_integer(slots.bytecode_offset);
    if (!saved) return std::nullopt;
    const Registers& now = stack_.frames[0].raw.registers;
    if (now.get(kFramePointer) == raw.registers.get(kFramePointer) &&
        now.get(kBytecodeRegister) == slots.bytecode) {
      const auto live = static_cast<uint32_t>(now.get(kBytecodeOffsetRegister).value_or(0));
      if (const auto offset = within(live)) return offset;
    }
    return within(*saved);
  }

  // Too little time has passed for two collections of the young generation.
  bool is_recent() const {
    return snapshot_.state != ThreadState::running || snapshot_.taken == Instant{} ||
           Clock::now() - snapshot_.taken < std::chrono::milliseconds(1);
  }

  PlaceId place_of_regexp(const std::string& pattern) {
    return host_.place({{.function = pattern.empty() ? "[RegExp]" : "RegExp /" + pattern + "/",
                         .kind = kJavaScriptFrame}});
  }

  PlaceId unknown() {
    whole_ = false;
    return host_.place({{.function = "[JavaScript]", .kind = kJavaScriptFrame}});
  }

  void add(const RawFrame& raw, PlaceId place) {
    named_.push_back({.raw = raw, .places = {place}, .hidden = true});
  }

  RuntimeHost& host_;
  Isolate& isolate_;
  const Layout& layout_;
  Builtins& builtins_;
  const Snapshot& snapshot_;
  MixedStack& stack_;
  std::vector<MixedFrame> named_;
  bool whole_ = true;
};

}  // namespace

bool name_frames(RuntimeHost& host, Isolate& isolate, Builtins& builtins, const V8Frames& own,
                 MixedStack& stack) {
  isolate.begin_sample();
  return FrameNamer(host, isolate, builtins, stack).run(own);
}

}  // namespace hotstack::nodejs
