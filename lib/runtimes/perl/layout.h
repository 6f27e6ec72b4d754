#pragma once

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
  // OP_NEXTSTATE and OP_SCOPE
  uint32_t op_statement = 0;
  uint32_t op_scope = 0;
};

}  // namespace hotstack::perl
