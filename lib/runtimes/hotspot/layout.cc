#include "runtimes/hotspot/layout.h"

#include <fmt/format.h>

#include "runtimes/hotspot/machine.h"
#include "runtimes/hotspot/vm_structs.h"

namespace hotstack::hotspot {
namespace {

void describe_code(VmStructs& vm, Layout& layout) {
  const bool bounded = layout.version > 8;
  layout.code_cache = {
      .heaps = {vm.need({"CodeCache::_heaps", "CodeCache::_heap"})},
      .low = {bounded ? vm.need({"CodeCache::_low_bound"}) : 0},
      .high = {bounded ? vm.need({"CodeCache::_high_bound"}) : 0},
      .interpreter = {vm.need({"AbstractInterpreter::_code"})},
      .call_stub_return = {vm.need({"StubRoutines::_call_stub_return_address"})},
      .array_length = vm.need({"GrowableArrayBase::_len", "GenericGrowableArray::_len"}),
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
  const uint64_t cache = pool_cache_slot(layout.version);
  layout.interpreted_frame = {
      .pool_cache = cache, .bytecode = cache + 2 * kWordSize, .fixed_size = cache + 3 * kWordSize};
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
  if (layout.version == 8) {
    nmethod.code = vm.need({"CodeBlob::_code_offset"});
    nmethod.verified_entry = vm.need({"nmethod::_verified_entry_point"});
    nmethod.deopt_handler = vm.need({"nmethod::_deoptimize_offset"});
    nmethod.deopt_mh_handler = vm.need({"nmethod::_deoptimize_mh_offset"});
    nmethod.pcs_end = vm.need({"nmethod::_dependencies_offset"});
    nmethod.scopes = vm.need({"nmethod::_scopes_data_offset"});
    nmethod.metadata = vm.need({"nmethod::_metadata_offset"});
  } else if (layout.version < 25) {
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
                 .source_file_index =
                     vm.need({layout.version <= 11 ? "InstanceKlass::_source_file_name_index"
                                                   : "ConstantPool::_source_file_name_index"})};
  layout.klass = {
      .name = vm.need({"Klass::_name"}),
      .super = vm.need({"Klass::_super"}),
      .constants = vm.need({"InstanceKlass::_constants"}),
      .fields = vm.need({"InstanceKlass::_fieldinfo_stream", "InstanceKlass::_fields"}),
      .field_count = layout.version < 21 ? vm.need({"InstanceKlass::_java_fields_count"}) : 0,
      .instance_size = vm.need({"Klass::_layout_helper"}),
      .mirror = vm.need({"Klass::_java_mirror"}),
      .init_state = vm.need({"InstanceKlass::_init_state"}),
      .init_thread = vm.need({"InstanceKlass::_init_thread"}),
      .loader = vm.find({"Klass::_class_loader_data"}),
      .first_of_loader = vm.find({"ClassLoaderData::_klasses"}),
      .next_of_loader = vm.find({"Klass::_next_link"}),
      .thread_class = {vm.need(
          {"vmClasses::_klasses[static_cast<int>(vmClassID::Thread_klass_knum)]",
           "SystemDictionary::_well_known_klasses[SystemDictionary::Thread_klass_knum]"})},
      .in_mirror = {vm.need({"java_lang_Class::_klass_offset"})}};
  layout.symbol = {.length = vm.need({"Symbol::_length"}), .body = vm.need({"Symbol::_body"})};
}

void describe_threads(VmStructs& vm, Layout& layout) {
  const bool linked = layout.version <= 11;
  const auto of_thread = [&](std::string_view field) {
    return vm.need({fmt::format("JavaThread::{}", field), fmt::format("Thread::{}", field)});
  };
  const uint64_t lock_stack = vm.find({"JavaThread::_lock_stack"});
  layout.thread = {.list = {vm.need({linked ? "Threads::_thread_list"
                                            : "ThreadsSMRSupport::_java_thread_list"})},
                   .list_length = linked ? 0 : vm.need({"ThreadsList::_length"}),
                   .list_data = linked ? 0 : vm.need({"ThreadsList::_threads"}),
                   .object = vm.need({"JavaThread::_threadObj"}),
                   .anchor = vm.need({"JavaThread::_anchor"}),
                   .os_thread = of_thread("_osthread"),
                   .os_thread_id = vm.need({"OSThread::_thread_id"}),
                   .next = linked ? of_thread("_next") : 0,
                   .own_name = vm.need({"NamedThread::_name"}),
                   .state = of_thread("_thread_state"),
                   .stack_base = of_thread("_stack_base"),
                   .stack_size = of_thread("_stack_size"),
                   .entering = of_thread("_current_pending_monitor"),
                   .waiting = of_thread("_current_waiting_monitor"),
                   .mounted = vm.find({"JavaThread::_vthread"}),
                   .lock_stack_top = lock_stack + vm.find({"LockStack::_top"}),
                   .lock_stack = lock_stack + vm.find({"LockStack::_base[0]"}),
                   .owner_id = layout.version >= 25 ? of_thread("_monitor_owner_id") : 0};
  layout.monitor = {.object = vm.need({"ObjectMonitor::_object"}),
                    .owner = vm.need({"ObjectMonitor::_owner"}),
                    .stack_locker = vm.find({"ObjectMonitor::_stack_locker"})};
  layout.anchor = {.sp = vm.need({"JavaFrameAnchor::_last_Java_sp"}),
                   .pc = vm.need({"JavaFrameAnchor::_last_Java_pc"}),
                   .fp = vm.need({"JavaFrameAnchor::_last_Java_fp"}),
                   .in_call_wrapper = vm.need({"JavaCallWrapper::_anchor"})};
}

void describe_collectors(const VmStructs& vm, Layout& layout) {
  layout.g1 = {.allocator = layout.version == 8 ? vm.find({"G1CollectedHeap::_allocator"}) : 0,
               .used = vm.find(
                   {"G1CollectedHeap::_summary_bytes_used", "G1Allocator::_summary_bytes_used"})};
  layout.serial = {.young = vm.find({"SerialHeap::_young_gen", "GenCollectedHeap::_young_gen",
                                     "GenCollectedHeap::_gens"}),
                   .old = vm.find({"SerialHeap::_old_gen", "GenCollectedHeap::_old_gen"}),
                   .eden = vm.find({"DefNewGeneration::_eden_space"}),
                   .survivors = vm.find({"DefNewGeneration::_from_space"}),
                   .old_space = vm.find({"TenuredGeneration::_the_space",
                                         "OneContigSpaceCardGeneration::_the_space"}),
                   .bottom = vm.find({"ContiguousSpace::_bottom", "Space::_bottom"}),
                   .top = vm.find({"ContiguousSpace::_top"})};
  if (layout.version == 8) layout.serial.old = layout.serial.young + sizeof(Address);
  layout.parallel = {.young = vm.find({"ParallelScavengeHeap::_young_gen"}),
                     .old = vm.find({"ParallelScavengeHeap::_old_gen"}),
                     .eden = vm.find({"PSYoungGen::_eden_space"}),
                     .survivors = vm.find({"PSYoungGen::_from_space"}),
                     .old_space = vm.find({"PSOldGen::_object_space"}),
                     .bottom = vm.find({"MutableSpace::_bottom", "ImmutableSpace::_bottom"}),
                     .top = vm.find({"MutableSpace::_top"})};
}

// `z` begins the names of its classes. In 21, the older of the two has an X there.
Layout::Z describe_z(const VmStructs& vm, char z, std::string_view bad_mask,
                     std::string_view table) {
  const auto find = [&](std::string_view name) { return vm.find({fmt::format("{}{}", z, name)}); };
  const auto global = [&](std::string_view name) {
    return find(fmt::format("GlobalsForVMStructs::_{}{}", z, name));
  };
  return {.globals = {find("GlobalsForVMStructs::_instance_p")},
          .bad_mask = global(bad_mask),
          .offset_mask = global("AddressOffsetMask"),
          .heap = find("CollectedHeap::_heap"),
          .table = find(table),
          .map = find("ForwardingTable::_map") + find("GranuleMapForForwarding::_map"),
          .forwarding_size = find("Forwarding"),
          .page_start = find("Forwarding::_virtual") + find("VirtualMemory::_start"),
          .alignment = find("Forwarding::_object_alignment_shift"),
          .length = find("Forwarding::_entries") + find("AttachedArrayForForwarding::_length")};
}

void describe_heap(VmStructs& vm, Layout& layout) {
  layout.heap = {
      .instance = {vm.need({"Universe::_collectedHeap"})},
      .oop_base = {vm.need({"CompressedOops::_base", "CompressedOops::_narrow_oop._base",
                            "Universe::_narrow_oop._base"})},
      .oop_shift = {vm.need({"CompressedOops::_shift", "CompressedOops::_narrow_oop._shift",
                             "Universe::_narrow_oop._shift"})},
      .class_base = {vm.need({"CompressedKlassPointers::_base",
                              "CompressedKlassPointers::_narrow_klass._base",
                              "Universe::_narrow_klass._base"})},
      .class_shift = {vm.need({"CompressedKlassPointers::_shift",
                               "CompressedKlassPointers::_narrow_klass._shift",
                               "Universe::_narrow_klass._shift"})},
      .collections = vm.need({"CollectedHeap::_total_collections"})};
  layout.flag = {.all = {vm.need({"JVMFlag::flags", "Flag::flags"})},
                 .count = {vm.need({"JVMFlag::numFlags", "Flag::numFlags"})},
                 .size = vm.need({"JVMFlag", "Flag"}),
                 .name = vm.need({"JVMFlag::_name", "Flag::_name"}),
                 .value = vm.need({"JVMFlag::_addr", "Flag::_addr"})};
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
  if (*version != 8 && *version != 11 && *version != 17 && *version != 21 && *version != 25) {
    return fmt::format("is version {}, and hotstack reads 8, 11, 17, 21 and 25{}", *version,
                       remedy);
  }
  Layout layout{.version = *version};
  describe_code(vm, layout);
  describe_nmethod(vm, layout);
  describe_classes(vm, layout);
  describe_threads(vm, layout);
  describe_heap(vm, layout);
  describe_collectors(vm, layout);
  layout.z =
      describe_z(vm, *version == 21 ? 'X' : 'Z', "AddressWeakBadMask", "Heap::_forwarding_table");
  layout.generational_z = describe_z(vm, 'Z', "PointerLoadBadMask", "Heap::_page_table");
  const auto local = [&](int since, const char* name) {
    return *version >= since ? libjvm.symbol(name).value_or(AddressRange{}).start : Address{};
  };
  layout.generational_z.young = local(21, "_ZN11ZGeneration6_youngE");
  layout.generational_z.old = local(21, "_ZN11ZGeneration4_oldE");
  layout.added = {
      .waiter = local(25, "_ZN23java_lang_VirtualThread20_objectWaiter_offsetE"),
      .lock_count = local(25, "_ZN26jdk_internal_vm_StackChunk21_lockStackSize_offsetE")};
  if (!vm.lacking().empty()) return "does not describe " + vm.lacking() + remedy;

  constexpr uint64_t kLargestClass = 1024;
  for (const uint64_t size : {layout.nmethod.size, layout.pc_desc.size, layout.method.header_size,
                              layout.code_heap.block_size, layout.flag.size}) {
    if (size == 0 || size > kLargestClass) return "states impossible sizes of classes" + remedy;
  }
  return layout;
}

}  // namespace hotstack::hotspot
