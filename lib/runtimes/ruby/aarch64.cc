#include "runtimes/ruby/machine.h"
#include "unwind/guess/aarch64/prologue.h"

namespace hotstack::ruby {

// The code of both compilers keeps a frame pointer.
std::optional<Step> step_out_of_jit(const RawFrame& frame, AddressRange ruby, CodeMap& code,
                                    StackReader& stack) {
  const auto fp = frame.registers.get(kFramePointer);
  if (!fp || !code.is_generated(frame.code.inside())) return std::nullopt;
  const auto caller = caller_by_record({*fp}, Found::frame_pointer, code, stack);
  const bool known =
      caller && (ruby.contains(caller->code.inside()) || code.is_generated(caller->code.inside()));
  return known ? caller : std::nullopt;
}

}  // namespace hotstack::ruby
