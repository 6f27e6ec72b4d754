#pragma once

#include <cstdint>

namespace hotstack::php {

// The offsets that differ between versions. scripts/layouts/php checks all others.
struct Layout {
  uint32_t api = 0;  // ZEND_MODULE_API_NO, which changes with each minor version
  // In zend_executor_globals:
  uint32_t cache_limit = 0;  // it points to itself
  uint32_t bailout = 0;      // it points into the thread's stack
  uint32_t current_call = 0;
  // In zend_op_array:
  uint32_t op_count = 0;
  uint32_t ops = 0;
  uint32_t file = 0;
  // In zend_generator:
  uint32_t generator_call = 0;
  uint32_t generator_delegate = 0;  // the one that it yields from
};

}  // namespace hotstack::php
