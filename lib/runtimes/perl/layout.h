#pragma once

#include <array>
#include <cstdint>

namespace hotstack::perl {

// What differs between versions. scripts/layouts/perl checks all other offsets.
struct Layout {
  uint32_t minor = 0;
  // In the interpreter of a build with threads:
  uint32_t statement = 0;
  uint32_t stack_info = 0;
  // Of a PERL_CONTEXT:
  uint32_t context_size = 0;
  uint32_t caller_statement = 0;
  uint32_t return_op = 0;
  uint32_t sub = 0;
  // In the body of a package's hash. 0 where they follow its buckets.
  uint32_t package_names = 0;
  // The numbers of nextstate, scope and entersub, and of the ops that catch exceptions
  uint32_t op_statement = 0;
  uint32_t op_scope = 0;
  uint32_t op_call = 0;
  std::array<uint32_t, 3> op_evals{};
};

}  // namespace hotstack::perl
