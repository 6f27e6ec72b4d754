#include "runtimes/ruby/vm.h"

#include <algorithm>

#include "arch/code_patterns.h"

namespace hotstack::ruby {
namespace {

constexpr size_t kMostThreads = 1 << 14;
constexpr uint64_t kLargestRactor = 4096;
constexpr uint64_t kWord = sizeof(Address);

// Those of the function, and of the functions to which it jumps.
std::vector<Address> variables_of(MappedModule& module, const TargetMemory& memory,
                                  const std::string& name) {
  constexpr size_t kMostFunctions = 4;
  const auto first = module.symbol(name);
  if (!first) return {};
  std::vector<AddressRange> functions{*first};
  std::vector<Address> found;
  for (size_t i = 0; i < std::min(functions.size(), kMostFunctions); ++i) {
    const AddressRange function = functions[i];
    const std::string code = memory.bytes(function.start, std::min(function.size(), kPageSize));
    for (const Address variable : variables_in(code, function.start)) found.push_back(variable);
    for (const Address target : jumps_in(code, function.start).targets) {
      if (function.contains(target)) continue;
      if (const auto other = module.function_at(target)) functions.push_back(*other);
    }
  }
  return found;
}

// The other nodes of a circular list, as far as they can be read.
std::vector<Address> nodes_after(Reading& reading, Address head) {
  std::vector<Address> nodes;
  for (Address last = head; nodes.size() < kMostThreads; last = nodes.back()) {
    const Address next = reading.pointer(last);
    if (next == head || reading.pointer(next + kWord) != last) break;
    nodes.push_back(next);
  }
  return nodes;
}

bool is_list(Reading& reading, Address head) {
  return reading.pointer(reading.pointer(head) + kWord) == head &&
         reading.pointer(reading.pointer(head + kWord)) == head;
}

bool find_address(Vm& vm, const Clues& clues, Reading& reading) {
  for (const Address clue : clues.to_vm) {
    // The code may go through the global offset table.
    for (const Address variable : {clue, reading.pointer(clue)}) {
      vm.address = reading.pointer(variable);
      if (vm.address != Address{} && vm.is_thread(reading, vm.main_thread(reading))) return true;
    }
  }
  return false;
}

bool find_symbols(Vm& vm, const Clues& clues, Reading& reading) {
  constexpr uint64_t kTableInStruct = 16;
  for (const Address clue : clues.to_symbols) {
    for (const Address variable : {clue, clue + kTableInStruct}) {
      vm.symbols = variable;
      if (Objects{vm.layout, reading}.name_of_id(variable, '+') == "+") return true;
    }
  }
  return false;
}

// The main ractor is the first of its list, and so is the main thread. The GVL's queue is the first
// list after its holder.
bool measure_ractor(Vm& vm, Reading& reading) {
  constexpr uint64_t kLargestGvl = 128;
  const Address main = vm.main_thread(reading);
  const Address ractor = reading.pointer(main + kThreadRactor);
  vm.ractor_link = reading.pointer(vm.address + vm.layout.vm_ractors) - ractor;
  vm.ractor_threads = reading.pointer(main + kWord) - ractor;
  if (vm.ractor_link > kLargestRactor || vm.ractor_threads > kLargestRactor) return false;
  const uint64_t gvl = vm.ractor_threads + vm.layout.threads_to_gvl;
  for (vm.ractor_queue = gvl + kWord; vm.ractor_queue < gvl + kLargestGvl;
       vm.ractor_queue += kWord) {
    if (is_list(reading, ractor + vm.ractor_queue)) return true;
  }
  return false;
}

// A thread has two arrays in a row, which show how far its later members have moved.
bool measure_thread(Vm& vm, Reading& reading) {
  Layout& layout = vm.layout;
  const Address expected = vm.main_thread(reading) + layout.thread_interrupts;
  Objects objects{layout, reading};
  for (const int shift : {0, -8, 8, -16, 16, -24, 24}) {
    if (!objects.is_array(reading.pointer(expected + shift)) ||
        !objects.is_array(reading.pointer(expected + shift + kWord))) {
      continue;
    }
    for (uint32_t* member : {&layout.thread_status, &layout.thread_mutex, &layout.thread_joiners,
                             &layout.thread_name}) {
      *member += shift;
    }
    return true;
  }
  return false;
}

}  // namespace

Clues clues_in(MappedModule& module, const TargetMemory& memory) {
  return {variables_of(module, memory, "rb_get_coverages"),
          variables_of(module, memory, "rb_id2str")};
}

std::optional<Vm> Vm::find(const Layout& layout, const Clues& clues, Reading& reading) {
  Vm vm{.layout = layout};
  const bool found = find_address(vm, clues, reading) && find_symbols(vm, clues, reading) &&
                     measure_ractor(vm, reading) && measure_thread(vm, reading);
  return found ? std::optional(vm) : std::nullopt;
}

std::vector<Address> Vm::threads(Reading& reading) const {
  std::vector<Address> all;
  size_t nodes = 0;
  for (const Address link : nodes_after(reading, address + layout.vm_ractors)) {
    if (nodes >= kMostThreads) break;
    for (const Address thread : nodes_after(reading, link - ractor_link + ractor_threads)) {
      ++nodes;
      if (is_thread(reading, thread)) all.push_back(thread);
    }
  }
  return all;
}

Address Vm::main_thread(Reading& reading) const {
  return reading.pointer(address + layout.vm_main_thread);
}

bool Vm::is_thread(Reading& reading, Address thread) const {
  return reading.pointer(thread + kThreadVm) == address;
}

NativeThread Vm::native_of(Reading& reading, Address thread) const {
  const Address native =
      layout.thread_native == 0 ? thread : reading.pointer(thread + layout.thread_native);
  return {native, reading.read<pid_t>(native + layout.native_tid).value_or(0), thread};
}

Address Vm::thread_on(Reading& reading, const NativeThread& native) const {
  Address thread;
  if (layout.native_thread != 0) thread = reading.pointer(native.address + layout.native_thread);
  // The main one has no note of what it runs.
  if (thread == Address{}) thread = native.thread;
  if (!is_thread(reading, thread)) return {};
  const NativeThread now = native_of(reading, thread);
  return now.address == native.address && now.tid == native.tid ? thread : Address{};
}

std::optional<Context> Vm::context_of(Reading& reading, Address thread) const {
  const auto context = reading.read<Context>(reading.pointer(thread + layout.thread_context));
  return context && context->thread == thread.value ? context : std::nullopt;
}

Address Vm::gvl_of(Reading& reading, Address thread) const {
  return reading.pointer(thread + kThreadRactor) + ractor_threads + layout.threads_to_gvl;
}

bool Vm::waits_for_gvl(Reading& reading, Address thread) const {
  const Address queue = reading.pointer(thread + kThreadRactor) + ractor_queue;
  return std::ranges::any_of(nodes_after(reading, queue),
                             [&](Address node) { return node - thread < layout.thread_mutex; });
}

}  // namespace hotstack::ruby
