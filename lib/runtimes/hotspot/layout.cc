#include "runtimes/hotspot/layout.h"

#include <fmt/format.h>

#include "runtimes/hotspot/vm_structs.h"

namespace hotstack::hotspot {
namespace {

void describe_code(VmStructs& vm, Layout& layout) {
  layout.code_cache = {.heaps = {vm.need({"CodeCache::_heaps"})},
                       .low = {vm.need({"CodeCache::_low_bound"})},
                       .high = {vm.need({"CodeCache::_high_bound"})},
                       .interpreter = {vm.need({"AbstractInterpreter::_code"})},
                       .call_stub_return = {vm.need({"StubRoutines::_call_stub_return_address"})},
                       .array_length = vm.need({"GrowableArrayBase::_len"}),
                       .array_data = vm.need({"GrowableArray<int>::_data"})};
  layout.code_heap = {.memory = vm.need({"CodeHeap::_memory"}),
                      .segment_map = vm.need({"CodeHeap::_segmap"}),
                      .log2_segment = vm.need({"CodeHeap::_log2_segment_size"}),
                      .low = vm.need({"VirtualSpace::_low"}),
                      .high = vm.need({"VirtualSpace::_high_boundary"}),
                      .block_size = vm.need({"HeapBlock"}),
                      .block_used = vm.need({"HeapBlock::Header::_used"})};
  layout.blob = {.name = vm.need({"CodeBlob::_name"}),
                 .size = vm.need({"CodeBlob::_size"}),
                 .frame_size = vm.need({"CodeBlob::_frame_size"})};
  layout.pc_desc = {.size = vm.need({"PcDesc"}),
                    .pc = vm.need({"PcDesc::_pc_offset"}),
                    .scope = vm.need({"PcDesc::_scope_decode_offset"})};
  layout.interpreter = {.buffer = vm.need({"StubQueue::_stub_buffer"}),
                        .end = vm.need({"StubQueue::_queue_end"}),
                        .codelet_size = vm.need({"InterpreterCodelet::_size"}),
                        .codelet_description = vm.need({"InterpreterCodelet::_description"})};
}

void describe_nmethod(VmStructs& vm, Layout& layout) {
  auto& nmethod = layout.nmethod;
  nmethod = {.size = vm.need({"nmethod"}),
             .method = vm.need({"nmethod::_method", "CompiledMethod::_method"}),
             .compile_id = vm.need({"nmethod::_compile_id"}),
             .entry_bci = vm.need({"nmethod::_entry_bci"}),
             .osr_entry = vm.need({"nmethod::_osr_entry_point"}),
             .stubs = vm.need({"nmethod::_stub_offset"}),
             .original_pc = vm.need({"nmethod::_orig_pc_offset"}),
             .pcs = vm.need({"nmethod::_scopes_pcs_offset"})};
  if (layout.version < 25) {
    nmethod.code = vm.need({"CodeBlob::_code_begin"});
    nmethod.verified_entry = vm.need({"nmethod::_verified_entry_point"});
    nmethod.deopt_handler = vm.need({"CompiledMethod::_deopt_handler_begin"});
    nmethod.deopt_mh_handler = vm.need({"CompiledMethod::_deopt_mh_handler_begin"});
    nmethod.pcs_end = vm.need({"nmethod::_dependencies_offset"});
    nmethod.scopes = vm.need({"CompiledMethod::_scopes_data_begin"});
    nmethod.metadata = vm.need({"nmethod::_metadata_offset"});
  } else {
    nmethod.code = vm.need({"CodeBlob::_code_offset"});
    nmethod.verified_entry = vm.need({"nmethod::_verified_entry_offset"});
    nmethod.deopt_handler = vm.need({"nmethod::_deopt_handler_offset"});
    nmethod.deopt_mh_handler = vm.need({"nmethod::_deopt_mh_handler_offset"});
    nmethod.pcs_end = nmethod.scopes = vm.need({"nmethod::_scopes_data_offset"});
    nmethod.metadata = vm.need({"CodeBlob::_mutable_data"});
    nmethod.immutable_data = vm.need({"nmethod::_immutable_data"});
    nmethod.relocation_size = vm.need({"CodeBlob::_relocation_size"});
  }
}

void describe_classes(VmStructs& vm, Layout& layout) {
  layout.method = {.const_method = vm.need({"Method::_constMethod"}),
                   .header_size = vm.need({"ConstMethod"}),
                   .size = vm.need({"ConstMethod::_constMethod_size"}),
                   .constants = vm.need({"ConstMethod::_constants"}),
                   .flags = vm.need({"ConstMethod::_flags._flags", "ConstMethod::_flags"}),
                   .code_size = vm.need({"ConstMethod::_code_size"}),
                   .name_index = vm.need({"ConstMethod::_name_index"})};
  layout.pool = {.header_size = vm.need({"ConstantPool"}),
                 .tags = vm.need({"ConstantPool::_tags"}),
                 .cache = vm.need({"ConstantPool::_cache"}),
                 .holder = vm.need({"ConstantPool::_pool_holder"}),
                 .length = vm.need({"ConstantPool::_length"}),
                 .source_file_index = vm.need({"ConstantPool::_source_file_name_index"})};
  const auto well_known = [&](std::string_view name) {
    return Address{vm.need(
        {fmt::format("vmClasses::_klasses[static_cast<int>(vmClassID::{}_klass_knum)]", name)})};
  };
  layout.klass = {
      .name = vm.need({"Klass::_name"}),
      .constants = vm.need({"InstanceKlass::_constants"}),
      .fields = vm.need({"InstanceKlass::_fieldinfo_stream", "InstanceKlass::_fields"}),
      .field_count = layout.version < 21 ? vm.need({"InstanceKlass::_java_fields_count"}) : 0,
      .thread_class = well_known("Thread"),
      .string_class = well_known("String")};
  layout.symbol = {.length = vm.need({"Symbol::_length"}), .body = vm.need({"Symbol::_body"})};
}

void describe_threads_and_heap(VmStructs& vm, Layout& layout) {
  layout.thread = {.list = {vm.need({"ThreadsSMRSupport::_java_thread_list"})},
                   .list_length = vm.need({"ThreadsList::_length"}),
                   .list_data = vm.need({"ThreadsList::_threads"}),
                   .object = vm.need({"JavaThread::_threadObj"}),
                   .anchor = vm.need({"JavaThread::_anchor"}),
                   .os_thread = vm.need({"Thread::_osthread", "JavaThread::_osthread"}),
                   .os_thread_id = vm.need({"OSThread::_thread_id"}),
                   .own_name = vm.need({"NamedThread::_name"})};
  layout.anchor = {.sp = vm.need({"JavaFrameAnchor::_last_Java_sp"}),
                   .pc = vm.need({"JavaFrameAnchor::_last_Java_pc"}),
                   .fp = vm.need({"JavaFrameAnchor::_last_Java_fp"}),
                   .in_call_wrapper = vm.need({"JavaCallWrapper::_anchor"})};
  layout.heap = {
      .instance = {vm.need({"Universe::_collectedHeap"})},
      .oop_base = {vm.need({"CompressedOops::_base", "CompressedOops::_narrow_oop._base"})},
      .oop_shift = {vm.need({"CompressedOops::_shift", "CompressedOops::_narrow_oop._shift"})},
      .class_base = {vm.need(
          {"CompressedKlassPointers::_base", "CompressedKlassPointers::_narrow_klass._base"})},
      .class_shift = {vm.need(
          {"CompressedKlassPointers::_shift", "CompressedKlassPointers::_narrow_klass._shift"})},
      .collections = vm.need({"CollectedHeap::_total_collections"})};
  layout.flag = {.all = {vm.need({"JVMFlag::flags"})},
                 .count = {vm.need({"JVMFlag::numFlags"})},
                 .size = vm.need({"JVMFlag"}),
                 .name = vm.need({"JVMFlag::_name"}),
                 .value = vm.need({"JVMFlag::_addr"})};
}

}  // namespace

std::variant<Layout, std::string> read_layout(const TargetMemory& memory, MappedModule& libjvm) {
  VmStructs vm(memory, libjvm);
  auto version = memory.read<int32_t>({vm.need({"Abstract_VM_Version::_vm_major_version"})});
  if (!version) return "has no table of its layouts that can be read; it may not be HotSpot";
  // Up to Java 8, HotSpot had numbers of its own, which ended with 25.
  if (!vm.has("Abstract_VM_Version::_vm_security_version")) version = *version - 17;
  const std::string remedy =
      *version >= 16 ? "; to name its compiled methods, first run: jcmd PID Compiler.perfmap"
                     : "; jstack PID shows them, and halts the JVM meanwhile";
  // The tables say nothing of frames and encodings, which change too.
  if (*version != 17 && *version != 21 && *version != 25) {
    return fmt::format("is version {}, and hotstack reads 17, 21 and 25{}", *version, remedy);
  }
  Layout layout{.version = *version};
  describe_code(vm, layout);
  describe_nmethod(vm, layout);
  describe_classes(vm, layout);
  describe_threads_and_heap(vm, layout);
  if (!vm.lacking().empty()) return "does not describe " + vm.lacking() + remedy;

  constexpr uint64_t kLargestClass = 1024;
  for (const uint64_t size : {layout.nmethod.size, layout.pc_desc.size, layout.method.header_size,
                              layout.code_heap.block_size, layout.flag.size}) {
    if (size == 0 || size > kLargestClass) return "states impossible sizes of classes" + remedy;
  }
  return layout;
}

}  // namespace hotstack::hotspot
