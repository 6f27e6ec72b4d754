#include "runtimes/hotspot/threads.h"

#include "os/proc/proc_dir.h"
#include "runtimes/hotspot/encodings.h"
#include "runtimes/hotspot/x86_64.h"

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

void Threads::read_list() {
  const TargetMemory memory = vm_.memory();
  const auto& layout = vm_.layout.thread;
  Evidence evidence;
  const auto list = evidence.read<Address>(memory, layout.list);
  const auto count =
      std::min(evidence.read<uint32_t>(memory, list + layout.list_length), kMostThreads);
  const auto data = evidence.read<Address>(memory, list + layout.list_data);
  const std::string bytes = memory.bytes(data, count * sizeof(Address));
  std::vector<Address> threads;
  for (size_t at = 0; const auto thread = value_in<Address>(bytes, at); at += sizeof(Address)) {
    threads.push_back(*thread);
  }
  // A new list can look just like the old one, but its newest thread has another id.
  if (!threads.empty()) {
    const auto newest =
        evidence.read<Address>(memory, data + (threads.size() - 1) * sizeof(Address));
    const auto os_thread = evidence.read<Address>(memory, newest + layout.os_thread);
    evidence.read<pid_t>(memory, os_thread + layout.os_thread_id);
  }
  const auto ids =
      words_of(memory, words_of(memory, threads, layout.os_thread), layout.os_thread_id);
  listed_.clear();
  for (size_t i = 0; i < threads.size(); ++i)
    listed_[static_cast<pid_t>(ids[i].value)] = threads[i];
  list_evidence_ = std::move(evidence);
  list_expires_ = Clock::now() + std::chrono::seconds(1);
}

std::optional<Address> Threads::find(pid_t tid) {
  if (const auto known = known_.find(tid); known != known_.end()) return known->second.address;
  const TargetMemory memory = vm_.memory();
  const pid_t inner = vm_.host.inner_tid(tid);
  if (!listed_.contains(inner) && (Clock::now() > list_expires_ || !list_evidence_.holds(memory))) {
    read_list();
  }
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
    for (const unsigned number : kLastingRegisters) {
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
  std::string name = objects_.thread_name(thread.address, evidence);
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
