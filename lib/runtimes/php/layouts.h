// Written by scripts/layouts/php.
#pragma once

#include "runtimes/php/layout.h"

namespace hotstack::php {

inline constexpr Layout kLayouts[] = {
    // 8.1
    {.api = 20210902,
     .cache_limit = 288,
     .bailout = 416,
     .current_call = 488,
     .op_count = 68,
     .ops = 72,
     .file = 144,
     .generator_call = 56,
     .generator_delegate = 152},
    // 8.2
    {.api = 20220829,
     .cache_limit = 288,
     .bailout = 416,
     .current_call = 488,
     .op_count = 80,
     .ops = 88,
     .file = 152,
     .generator_call = 56,
     .generator_delegate = 152},
    // 8.4
    {.api = 20240924,
     .cache_limit = 288,
     .bailout = 416,
     .current_call = 488,
     .op_count = 96,
     .ops = 104,
     .file = 168,
     .generator_call = 56,
     .generator_delegate = 152},
    // 8.5
    {.api = 20250925,
     .cache_limit = 288,
     .bailout = 416,
     .current_call = 512,
     .op_count = 96,
     .ops = 104,
     .file = 168,
     .generator_call = 56,
     .generator_delegate = 152},
};

}  // namespace hotstack::php
