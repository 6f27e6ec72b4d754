// Who could end a goroutine's wait.
#include <algorithm>
#include <set>

#include "arch/byte_reader.h"
#include "arch/code_patterns.h"
#include "arch/instruction.h"
#include "runtimes/go/roll.h"

namespace hotstack::go {
namespace {

constexpr uint64_t kReadWriteMutexSize = 24;

// Go records no holder of a lock, and nothing tells who is to receive or to call Done. The sign is
// that a goroutine has the object's address on its stack, or in code that it has been through.
class Suspicions {
 public:
  void add(const SeenTask& task, bool created_waiter) {
    if (created_waiter && task.wait.kind != Awaited::lock) creators_.push_back(task.id);
    // Who has only used a lock once and let go of it waits for work, as a rule.
    const size_t rank = task.wait.kind == Awaited::lock        ? 0
                        : task.wait.kind == Awaited::condition ? 2
                                                               : 1;
    ids_[rank].push_back(task.id);
  }
  // It waits for the lock, and has taken it further out on its stack.
  void add_repeater(uint64_t id) { ids_[3].push_back(id); }
  std::vector<uint64_t> of_lock(uint64_t waiter) const {
    constexpr size_t kMostLikely = 3;
    for (const std::vector<uint64_t>& ids : ids_) {
      if (std::ranges::count(ids, waiter) > 0) return {waiter};
      if (!ids.empty()) return ids.size() <= kMostLikely ? ids : std::vector<uint64_t>();
    }
    return {};
  }
  // Who has started a waiter has the address in any case. Each waiter gets a copy of these.
  std::vector<uint64_t> all() const {
    constexpr size_t kMostCopied = 100'000;
    std::vector<uint64_t> all;
    if (waiters * (ids_[0].size() + ids_[1].size() + ids_[2].size()) > kMostCopied) return all;
    for (const std::vector<uint64_t>& ids : ids_) all.insert(all.end(), ids.begin(), ids.end());
    if (all.size() > creators_.size()) {
      std::erase_if(all, [&](uint64_t id) { return std::ranges::count(creators_, id) > 0; });
    }
    return all;
  }
  bool empty() const { return std::ranges::all_of(ids_, &std::vector<uint64_t>::empty); }

  size_t waiters = 0;
  bool is_lock = false;
  uint64_t extent = 1;  // the code for a read lock refers only to a field in the middle
  std::set<Address> creating_functions;

 private:
  std::array<std::vector<uint64_t>, 4> ids_;
  std::vector<uint64_t> creators_;
};

}  // namespace

const std::vector<Address>& Roll::variables_before(Address code) {
  constexpr uint64_t kFurthest = 4096;
  if (const auto known = variables_.find(code.value); known != variables_.end())
    return known->second;
  const Address start = std::max(start_of(code), code - std::min(code.value, kFurthest));
  std::vector<Address> variables = variables_in(host_.memory().bytes(start, code - start), start);
  return variables_[code.value] = std::move(variables);
}

Roll::Calls Roll::calls_of(Address code) {
  constexpr uint64_t kLongestFunction = 16 << 10;
  const auto is_of_sync = [](std::string_view name) {
    return name.starts_with("sync.") || name.starts_with("internal/sync.");
  };
  const Address start = start_of(code);
  if (const auto known = calls_.find(start.value); known != calls_.end()) return known->second;
  Calls calls;
  const std::string bytes =
      is_of_sync(site_at(code).function) ? "" : host_.memory().bytes(start, kLongestFunction);
  InstructionSweep sweep(bytes);
  for (auto next = sweep.next(); next; next = sweep.next()) {
    if (next->effect != Instruction::Effect::call || next->amount == 0) continue;
    const Address after = start + sweep.offset();
    if (start_of(after - 1) != start) break;
    const std::string& callee = site_at(after + static_cast<uint64_t>(next->amount)).function;
    calls.takes_locks |=
        is_of_sync(callee) && (callee.ends_with("Lock") || callee.ends_with("lockSlow") ||
                               callee.find("runtime_Semacquire") != callee.npos);
    calls.starts_goroutines |= callee == "runtime.newproc";
    calls.makes_channels |= callee == "runtime.makechan";
  }
  return calls_[start.value] = calls;
}

bool Roll::mentions(const StackFrame& frame, std::string_view stack, AddressRange object) {
  for (ByteReader words(stack.substr(std::min(frame.start, stack.size()), frame.size));
       !words.empty();) {
    if (words.u64() == object.start.value) return true;
  }
  return std::ranges::any_of(variables_before(frame.code),
                             [&](Address one) { return object.contains(one); });
}

// A second look at all goroutines, which also tells whose waits have lasted from the first.
void Roll::find_holders(const Layout& layout, std::vector<Walked>& waiters) {
  constexpr size_t kMostObjects = 64;
  std::map<uint64_t, Suspicions> objects;
  for (const Walked& waiter : waiters) {
    const uint64_t object = waiter.task.wait.address;
    if (object == 0 || (objects.size() == kMostObjects && !objects.contains(object))) continue;
    ++objects[object].waiters;
    objects[object].is_lock = waiter.task.wait.kind == Awaited::lock;
    if (waiter.sign->what == "read-write mutex") objects[object].extent = kReadWriteMutexSize;
    objects[object].creating_functions.insert(start_of(waiter.creator));
  }
  std::unordered_map<uint64_t, std::pair<uint64_t, uint64_t>> still;  // the object and the turn
  for_each(layout, [&](const Goroutine& goroutine, Walked walked, std::string_view stack) {
    const SeenTask& task = walked.task;
    if (objects.contains(task.wait.address)) still[task.id] = {task.wait.address, task.turn};
    std::string moving;
    if (!goroutine.is_off_cpu()) {
      const uint64_t size = std::min<uint64_t>(goroutine.stack.size(), 1024);
      stack = moving = host_.memory().bytes(goroutine.stack.end - size, size);
      for (ByteReader words(stack); !words.empty();) {
        const Address code{words.u64() - 1};
        if (program_->code().contains(code) && site_at(code).shape)
          walked.frames.push_back({code, 0, size});
      }
    }
    std::set<uint64_t> used;
    for (ByteReader words(stack); !words.empty();) {
      if (const uint64_t word = words.u64(); objects.contains(word)) used.insert(word);
    }
    for (const StackFrame& frame : walked.frames) {
      for (const Address variable : variables_before(frame.code)) {
        const auto next = objects.upper_bound(variable.value);
        if (next == objects.begin()) continue;
        const auto& [object, signs] = *std::prev(next);
        if (variable.value - object < signs.extent) used.insert(object);
      }
    }
    for (const uint64_t object : used) {
      Suspicions& signs = objects[object];
      const auto takes_it = [&](const StackFrame& frame) {
        return calls_of(frame.code).takes_locks &&
               mentions(frame, stack, {{object}, {object + signs.extent}});
      };
      const auto creates = [&](const StackFrame& frame) {
        return signs.creating_functions.contains(start_of(frame.code));
      };
      if (object == task.wait.address) {
        // The function that waits may have only the address of the struct around the lock.
        const auto waiting = std::ranges::find_if(
            walked.frames, [&](const StackFrame& one) { return calls_of(one.code).takes_locks; });
        if (signs.is_lock && waiting != walked.frames.end() &&
            std::any_of(waiting + 1, walked.frames.end(), takes_it))
          signs.add_repeater(task.id);
      } else if (!signs.is_lock || std::ranges::any_of(walked.frames, takes_it)) {
        signs.add(task, std::ranges::any_of(walked.frames, creates));
      }
    }
    return true;
  });
  for (Walked& waiter : waiters) {
    SeenTask& task = waiter.task;
    const auto found = objects.find(task.wait.address);
    if (found == objects.end() || still[task.id] != std::pair(task.wait.address, task.turn))
      continue;
    const Suspicions& signs = found->second;
    task.wait.holders = task.wait.kind == Awaited::lock ? signs.of_lock(task.id) : signs.all();
    waiter.is_unreferenced = signs.empty();
  }
}

}  // namespace hotstack::go
