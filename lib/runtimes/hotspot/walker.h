#pragma once

#include <optional>

#include "runtimes/hotspot/anchor.h"
#include "runtimes/hotspot/jvm.h"
#include "runtimes/hotspot/whole_code.h"

namespace hotstack::hotspot {

// Finds the caller of one frame. Compiled code uses the frame pointer's register for anything, so
// its frames go by their sizes, and only the interpreter's and some stubs' go by that register.
class Walker {
 public:
  Walker(Jvm& jvm, Anchors& anchors, const Snapshot& snapshot, CodeMap& code, StackReader& stack)
      : jvm_(jvm), anchors_(anchors), memory_(snapshot.memory), code_(jvm, code), stack_(stack) {}

  // Nothing for native code that the other steppers can handle.
  std::optional<Step> step(const RawFrame& frame);

 private:
  using Caller = std::optional<RawFrame>;

  std::optional<Step> from_native(const RawFrame& frame);
  Caller from_interpreter(const RawFrame& frame, const Interpreter::Stage& stage);
  Caller from_interpreter_exit(const RawFrame& frame, const InterpreterExit& exit);
  Caller from_call_stub(const RawFrame& frame);
  Caller from_interrupted_method(const RawFrame& frame, const Blob& blob, const Compiled& compiled);
  Caller from_calling_stub(const RawFrame& frame, const Blob& blob);
  Caller from_unknown_frame(const RawFrame& frame);

  // Each of these proposes a caller, which may be none at all.
  Caller by_slots(const RawFrame& frame, const PartialFrame& slots) const;
  Caller by_size(const RawFrame& frame, const Blob& blob) const;
  Caller by_frame_pointer(const RawFrame& frame) const;
  // These have checked theirs.
  Caller by_entry_convention(const RawFrame& frame);
  Caller by_scan(const RawFrame& frame, uint64_t from);

  // Whether that is a frame of generated code that is in a call, as are `depth` frames above it.
  bool is_calling(const Caller& frame, int depth = 2);
  // The same for the caller of a Java method. Few places can be that, and the JVM lists them.
  bool is_calling_java(const Caller& frame, int depth = 2);
  bool has_callers(const RawFrame& frame, const Blob& blob, int depth);
  bool is_generated(const Caller& frame);
  bool is_native_caller(const Caller& frame);

  Jvm& jvm_;
  const unsigned sender_ = sender_register(jvm_.vm.layout.version);
  Anchors& anchors_;
  const CopiedMemory& memory_;
  WholeCode code_;
  StackReader& stack_;
};

// The frame pointer of an interpreted frame. /proc does not show that of a sleeping thread, and
// native code that never uses the register does not save it either; then the anchor has it.
std::optional<Address> interpreter_frame_pointer(const Registers& registers,
                                                 const Anchors& anchors);

}  // namespace hotstack::hotspot
