// Where Ruby keeps what hotstack reads.
#pragma once

#include <cstdint>

namespace hotstack::ruby {

// What differs between versions. Members are offsets, unless they say otherwise; 0 if absent.
struct Layout {
  uint32_t version = 0;  // 34 for 3.4
  uint32_t string_bytes = 0;
  uint32_t array_length_mask = 0;
  uint32_t data_type = 0;
  uint32_t last_operator = 0;  // the largest ID that is its own serial number
  uint32_t singleton_flag = 0;
  uint32_t class_name = 0;
  uint32_t class_attached = 0;
  uint32_t frame_size = 0;
  uint32_t frame_jit_return = 0;
  uint32_t body_location = 0;
  uint32_t body_lines = 0;
  uint32_t body_line_count = 0;
  uint32_t body_line_index = 0;
  uint32_t line_size = 0;
  uint32_t definition_id = 0;
  uint32_t vm_ractors = 0;
  uint32_t vm_main_thread = 0;
  uint32_t threads_to_gvl = 0;  // in a ractor, from its list of threads to the GVL's holder
  uint32_t thread_native = 0;   // in 3.1 a thread is its own native thread
  uint32_t native_tid = 0;
  uint32_t native_condition = 0;
  uint32_t native_thread = 0;  // where a native thread may run several of Ruby's in turn
  uint32_t thread_context = 0;
  // Patch releases move these.
  uint32_t thread_status = 0;
  uint32_t thread_interrupts = 0;
  uint32_t thread_mutex = 0;
  uint32_t thread_joiners = 0;
  uint32_t thread_name = 0;
};

inline constexpr Layout kLayouts[] = {
#include "runtimes/ruby/layouts.inc"
};

// The rest is the same in all. A thread begins with its links in the list of its ractor.
inline constexpr uint64_t kThreadRactor = 24;
inline constexpr uint64_t kThreadVm = 32;

// The start of rb_execution_context_t, of which each fiber has one.
struct Context {
  uint64_t stack, stack_words, frame, tag;
  uint32_t interrupts, interrupt_mask;
  uint64_t fiber, thread;
};

// The start of rb_control_frame_t.
struct ControlFrame {
  uint64_t pc, sp, iseq, self, environment;
};

}  // namespace hotstack::ruby
