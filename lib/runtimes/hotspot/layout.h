#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "runtimes/runtime.h"

namespace hotstack::hotspot {

// Where one JVM keeps things. A number is the offset of a field in the class that its group is
// named after; an Address is that of a static field.
struct Layout {
  int version = 0;

  struct {
    Address heaps, low, high, interpreter, call_stub_return;
    uint64_t array_length, array_data;  // of the GrowableArray of heaps
  } code_cache{};
  struct {
    uint64_t memory, segment_map, log2_segment, low, high;
    uint64_t block_size, block_used;
  } code_heap{};
  struct {
    uint64_t name, size, frame_size;
  } blob{};
  struct {
    uint64_t size, method, compile_id, entry_bci, osr_entry, stubs, original_pc;
    uint64_t verified_entry, deopt_handler, deopt_mh_handler, pcs, pcs_end, scopes, metadata;
    uint64_t code;
    uint64_t immutable_data, relocation_size;  // from 25 on
  } nmethod{};
  struct {
    uint64_t size, pc, scope;
  } pc_desc{};
  struct {
    uint64_t buffer, end, codelet_size, codelet_description;
  } interpreter{};
  struct {
    uint64_t const_method;
    // Of ConstMethod:
    uint64_t header_size, size, constants, flags, code_size, name_index;
  } method{};
  struct {
    uint64_t header_size, tags, cache, holder, length, source_file_index;
  } pool{};
  struct {
    uint64_t name, constants, fields, field_count;
    Address thread_class, string_class;
  } klass{};
  struct {
    uint64_t length, body;
  } symbol{};
  struct {
    Address list;
    uint64_t list_length, list_data, object, anchor, os_thread, os_thread_id;
    uint64_t own_name;  // of a NamedThread
  } thread{};
  struct {
    uint64_t sp, pc, fp, in_call_wrapper;
  } anchor{};
  struct {
    Address instance, oop_base, oop_shift, class_base, class_shift;
    uint64_t collections;
  } heap{};
  struct {
    Address all, count;
    uint64_t size, name, value;
  } flag{};
};

// The layout, or why this JVM cannot be read, to follow "its JVM".
std::variant<Layout, std::string> read_layout(const TargetMemory& memory, MappedModule& libjvm);

}  // namespace hotstack::hotspot
