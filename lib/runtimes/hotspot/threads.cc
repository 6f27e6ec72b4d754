#include "runtimes/hotspot/threads.h"

#include <algorithm>
#include <set>

#include "os/proc/proc_dir.h"
#include "runtimes/hotspot/encodings.h"

namespace hotstack::hotspot {
namespace {

constexpr uint32_t kMostThreads = 1 << 17;

// The word at `offset` in each of the objects.
std::vector<Address> words_of(const TargetMemory& memory, const std::vector<Address>& objects,
                              uint64_t offset) {
  std::vector<Address> words(objects.size());
  std::vector<Transfer> transfers;
  transfers.reserve(objects.size());
  for (size_t i = 0; i < objects.size(); ++i) {
    const Address at = objects[i] + offset;
    transfers.push_back({{at, at + sizeof(Address)}, reinterpret_cast<char*>(&words[i])});
  }
  memory.gather(transfers);
  return words;
}

}  // namespace

std::vector<Address> Threads::read_array(Evidence& evidence) const {
  const TargetMemory memory = vm_.memory();
  const auto& layout = vm_.layout.thread;
  const auto list = evidence.read<Address>(memory, layout.list);
  const auto count =
      std::min(evidence.read<uint32_t>(memory, list + layout.list_length), kMostThreads);
  const auto data = evidence.read<Address>(memory, list + layout.list_data);
  const std::string bytes = memory.bytes(data, count * sizeof(Address));
  std::vector<Address> threads;
  for (size_t at = 0; const auto thread = value_in<Address>(bytes, at); at += sizeof(Address)) {
    threads.push_back(*thread);
  }
  if (!threads.empty())
    evidence.read<Address>(memory, data + (threads.size() - 1) * sizeof(Address));
  return threads;
}

std::vector<Address> Threads::read_chain(Evidence& evidence) const {
  const TargetMemory memory = vm_.memory();
  const auto& layout = vm_.layout.thread;
  std::vector<Address> threads;
  std::set<Address> seen;
  for (auto thread = evidence.read<Address>(memory, layout.list);
       thread != Address{} && threads.size() < kMostThreads && seen.insert(thread).second;
       thread = memory.pointer(thread + layout.next)) {
    threads.push_back(thread);
  }
  std::ranges::reverse(threads);
  return threads;
}

void Threads::read_list() {
  const TargetMemory memory = vm_.memory();
  const auto& layout = vm_.layout.thread;
  Evidence evidence;
  const std::vector<Address> threads =
      layout.next != 0 ? read_chain(evidence) : read_array(evidence);
  // A new list can look just like the old one, but its newest thread has another id.
  if (!threads.empty()) {
    const auto os_thread = evidence.read<Address>(memory, threads.back() + layout.os_thread);
    evidence.read<pid_t>(memory, os_thread + layout.os_thread_id);
  }
  const auto ids =
      words_of(memory, words_of(memory, threads, layout.os_thread), layout.os_thread_id);
  listed_.clear();
  all_.clear();
  for (size_t i = 0; i < threads.size(); ++i) {
    const auto id = static_cast<pid_t>(ids[i].value);
    listed_[id] = threads[i];
    all_[threads[i]] = id;
  }
  list_evidence_ = std::move(evidence);
  list_expires_ = Clock::now() + std::chrono::seconds(1);
}

void Threads::check_list() {
  list_checked_ = Clock::now();
  if (list_checked_ > list_expires_ || !list_evidence_.holds(vm_.memory())) read_list();
}

const std::map<Address, pid_t>& Threads::all() {
  if (Clock::now() - list_checked_ > RecentPages::kLife) check_list();
  return all_;
}

std::optional<pid_t> Threads::id_of(Address java_thread, Evidence& evidence) {
  const auto& threads = all();
  const auto found = threads.find(java_thread);
  if (found == threads.end()) return std::nullopt;
  const TargetMemory memory = vm_.memory();
  const auto& layout = vm_.layout.thread;
  const auto os_thread = evidence.read<Address>(memory, java_thread + layout.os_thread);
  const auto id = evidence.read<pid_t>(memory, os_thread + layout.os_thread_id);
  return id > 0 && id == found->second ? std::optional(id) : std::nullopt;
}

Object Threads::object_of(Address java_thread, Evidence& evidence) {
  const Address field = java_thread + vm_.layout.thread.object;
  const Object thread = vm_.layout.version <= 11 ? objects_.in_root(field, evidence)
                                                 : objects_.in_handle(field, evidence);
  const bool agrees = thread.is_a(kThreadClass) &&
                      objects_.number<Address>(thread, "eetop", evidence) == java_thread;
  return agrees ? thread : Object{};
}

Object Threads::mounted_on(Address java_thread, Evidence& evidence) {
  const uint64_t mounted = vm_.layout.thread.mounted;
  return mounted != 0 ? objects_.in_handle(java_thread + mounted, evidence)
                      : object_of(java_thread, evidence);
}

Address Threads::runner_of(const Object& thread, Evidence& evidence) {
  if (!thread.current || !thread.is_a(kThreadClass)) return {};
  const bool is_virtual = thread.is_a("java/lang/VirtualThread");
  const Object carrier = is_virtual ? objects_.field(thread, "carrierThread", evidence) : thread;
  const auto runner = objects_.number<Address>(carrier, "eetop", evidence);
  if (runner == Address{}) return {};
  const Object back = is_virtual ? mounted_on(runner, evidence) : object_of(runner, evidence);
  return back.address == thread.address ? runner : Address{};
}

uint64_t Threads::virtual_id_of(const Object& thread) {
  Evidence unused;
  return thread.current && thread.is_a("java/lang/VirtualThread")
             ? objects_.number<uint64_t>(thread, "tid", unused)
             : 0;
}

std::optional<Address> Threads::find(pid_t tid) {
  if (const auto known = known_.find(tid); known != known_.end()) return known->second.address;
  const TargetMemory memory = vm_.memory();
  const pid_t inner = vm_.host.inner_tid(tid);
  if (!listed_.contains(inner)) check_list();
  const auto listed = listed_.extract(inner);
  if (!listed) return std::nullopt;
  Thread thread{.address = listed.mapped()};
  const auto& layout = vm_.layout.thread;
  const auto os_thread = thread.identity.read<Address>(memory, thread.address + layout.os_thread);
  if (thread.identity.read<pid_t>(memory, os_thread + layout.os_thread_id) != inner) {
    return std::nullopt;
  }
  return known_.emplace(tid, std::move(thread)).first->second.address;
}

// The JVM exports no list of these threads, but their outermost functions keep the Thread in a
// register. Not every Thread has a name, so what is found must continue the kernel's.
std::string Threads::name_of_other(const MixedStack& stack) const {
  constexpr size_t kKernelsLongest = 15;
  constexpr size_t kOutermost = 5;
  const std::string cut = vm_.host.kernel_name(stack.tid);
  if (cut.size() != kKernelsLongest) return "";

  const TargetMemory memory = vm_.memory();
  const auto& layout = vm_.layout.thread;
  const pid_t inner = vm_.host.inner_tid(stack.tid);
  for (const MixedFrame& frame :
       std::span(stack.frames).last(std::min(stack.frames.size(), kOutermost))) {
    for (unsigned number = 0; number < kRegisterCount; ++number) {
      if ((kCalleeSaved >> number & 1) == 0 || number == kFramePointer) continue;
      const Address thread{frame.raw.registers.get(number).value_or(0)};
      const Address os_thread = memory.pointer(thread + layout.os_thread);
      if (memory.read<pid_t>(os_thread + layout.os_thread_id) != inner) continue;
      // This one's name is a constant in its code.
      if (cut == "VM Periodic Tas") return "VM Periodic Task Thread";
      const auto name = memory.text(memory.pointer(thread + layout.own_name), 128).value_or("");
      return name.starts_with(cut) ? from_symbol(name).value_or("") : "";
    }
  }
  return "";
}

std::string Threads::name_of(const MixedStack& stack) {
  const TargetMemory memory = vm_.memory();
  const pid_t tid = stack.tid;
  if (!find(tid)) {
    // A new thread has yet to name itself.
    constexpr int kMostTries = 4;
    Other& other = others_[tid];
    if (other.name.empty() && other.tries < kMostTries && stack.end == StackEnd::root) {
      ++other.tries;
      other.name = name_of_other(stack);
    }
    return other.name;
  }
  Thread& thread = known_.at(tid);
  if (thread.name_evidence && thread.name_evidence->holds(memory)) return thread.name;
  Evidence evidence = thread.identity;
  const auto read_name = [&] {
    return objects_.text_of(objects_.field(object_of(thread.address, evidence), "name", evidence),
                            evidence);
  };
  std::string name = vm_.conclude(evidence, read_name).value_or("");
  if (!name.empty()) {
    thread.name_evidence = std::move(evidence);
    return thread.name = std::move(name);
  }
  // A native thread can leave the JVM, and come back as another JavaThread.
  name = thread.name;
  if (!thread.identity.holds(memory)) known_.erase(tid);
  return name;
}

}  // namespace hotstack::hotspot
