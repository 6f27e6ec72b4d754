#pragma once

#include "runtimes/interpreter_names.h"
#include "runtimes/ruby/vm.h"

namespace hotstack::ruby {

inline constexpr FrameKind kRubyFrame = frame_kind("ruby");

// The calls of the fiber that a native thread runs. A site has the instruction sequence, or null
// for a method in C; the pc, or null if that is not known; and what leads to the method's entry.
class FiberReader final : public CallReader {
 public:
  FiberReader(const Vm& vm, NativeThread native) : vm_(vm), native_(native) {}

  const NativeThread& native() const { return native_; }

  std::optional<std::vector<ScriptCall>> walk(Reading& reading, const Registers& registers,
                                              size_t most) const override;
  std::optional<Frame> name(Reading& reading, const CallSite& site) const override;

 private:
  const Vm vm_;
  const NativeThread native_;
};

}  // namespace hotstack::ruby
