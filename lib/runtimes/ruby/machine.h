// What is known of the code that Ruby's JIT compilers generate for this processor.
#pragma once

#include <optional>

#include "unwind/step.h"

namespace hotstack::ruby {

// Nothing unless `frame` is generated code that the code in `ruby` has entered.
std::optional<Step> step_out_of_jit(const RawFrame& frame, AddressRange ruby, CodeMap& code,
                                    StackReader& stack);

}  // namespace hotstack::ruby
