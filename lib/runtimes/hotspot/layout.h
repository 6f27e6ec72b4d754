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
    Address heaps, low, high, interpreter, call_stub_return;  // 8 has one heap, and no bounds
    uint64_t array_length, array_data;                        // of the GrowableArray of heaps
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
    uint64_t header_size, tags, cache, holder, length;
    uint64_t source_file_index;  // up to 11, of the InstanceKlass
  } pool{};
  struct {
    uint64_t name, super, constants, fields, field_count, instance_size, mirror;
    uint64_t init_state, init_thread;
    uint64_t loader, first_of_loader, next_of_loader;  // `first_of_loader` is in ClassLoaderData
    Address thread_class;
    Address in_mirror;  // holds the offset at which a java.lang.Class has its Klass
  } klass{};
  struct {
    uint64_t length, body;
  } symbol{};
  struct {
    Address list;
    uint64_t list_length, list_data, object, anchor, os_thread, os_thread_id;
    uint64_t next;      // up to 11, threads are linked, and `list` is the first
    uint64_t own_name;  // of a NamedThread
    uint64_t state, stack_base, stack_size, entering, waiting;
    uint64_t mounted, lock_stack_top, lock_stack;  // from 21 on
    uint64_t owner_id;                             // from 25 on
  } thread{};
  struct {
    uint64_t object, owner;
    uint64_t stack_locker;  // from 25 on
  } monitor{};
  // From 25, and unless libjvm is stripped. Each holds the offset of a field that the JVM adds to a
  // class of Java's.
  struct {
    Address waiter;      // of a VirtualThread: its entry in a monitor's queue
    Address lock_count;  // of a StackChunk: how many objects that its thread has locked come first
  } added{};
  struct {
    uint64_t pool_cache, bytecode, fixed_size;  // how far below its frame pointer
  } interpreted_frame{};
  struct {
    uint64_t sp, pc, fp, in_call_wrapper;
  } anchor{};
  struct {
    Address instance, oop_base, oop_shift, class_base, class_shift;
    uint64_t collections;
  } heap{};
  // A JVM may be built without any of the collectors; then its fields are 0.
  struct {
    uint64_t allocator, used;  // in 8 the allocator has the count, and later the heap itself
  } g1{};
  struct Generations {
    uint64_t young, old;  // in the heap, or static
    uint64_t eden, survivors, old_space, bottom, top;
  } serial{}, parallel{};
  struct Z {
    Address globals;
    uint64_t bad_mask, offset_mask;  // these point to the masks
    uint64_t heap;
    uint64_t table;  // in the ZHeap: of forwardings, or with generations of pages
    uint64_t map;
    uint64_t forwarding_size, page_start, alignment, length;
    Address young, old;  // null for a stripped libjvm
  } z{}, generational_z{};
  struct {
    Address all, count;
    uint64_t size, name, value;
  } flag{};
};

// The layout, or why this JVM cannot be read, to follow "its JVM".
std::variant<Layout, std::string> read_layout(const TargetMemory& memory, MappedModule& libjvm);

}  // namespace hotstack::hotspot
