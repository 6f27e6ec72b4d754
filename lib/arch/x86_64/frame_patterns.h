// What the code of a function tells of its frame.
#pragma once

#include <cstdint>
#include <string_view>

namespace hotstack {

// The offset of the last bytes that read as a lowering of the stack pointer, or npos.
size_t last_stack_allocation(std::string_view bytes);

// How far a function that sets up a frame pointer then lowers the stack pointer for its locals.
uint64_t size_of_locals(std::string_view function);
// Whether that can be short of the truth: the function aligns its stack or calls alloca, or this is
// only a part of it.
bool has_variable_frame(std::string_view function);
// Whether that is for alignment or alloca, and not just for the arguments of some calls.
bool sizes_frame_as_it_runs(std::string_view function);
// The most bytes that the function takes by aligning its stack.
uint64_t size_of_alignment(std::string_view function);
// Whether the code after a call takes arguments off the stack.
bool pops_arguments(std::string_view after_call);

}  // namespace hotstack
