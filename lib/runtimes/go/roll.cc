#include "runtimes/go/roll.h"

#include <fmt/format.h>

#include <algorithm>

#include "arch/byte_reader.h"
#include "arch/code_patterns.h"

namespace hotstack::go {

// The runtime's numbers for its reasons to wait change from release to release, and these do not.
struct Roll::WaitSign {
  std::string_view function;
  Awaited kind;
  std::string_view what;
  uint64_t semaphore = 0;  // its offset in the lock
};

namespace {

constexpr std::string_view kSemaphoreFunction = "runtime.semacquire1";
constexpr std::string_view kPollFunction = "internal/poll.runtime_pollWait";

// The signs that goroutines hold one lock: its address is on their stacks, or in code that they
// have been through. Go records no holder.
class Suspicions {
 public:
  void add(const SeenTask& task) {
    // Who has only used the lock once and let go of it waits for work, as a rule.
    const size_t rank = task.wait.kind == Awaited::lock        ? 0
                        : task.wait.kind == Awaited::condition ? 2
                                                               : 1;
    if (ids_[rank].size() <= kMostLikely) ids_[rank].push_back(task.id);
  }
  std::vector<uint64_t> likely() const {
    for (const std::vector<uint64_t>& ids : ids_) {
      if (!ids.empty()) return ids.size() <= kMostLikely ? ids : std::vector<uint64_t>();
    }
    return {};
  }

 private:
  static constexpr size_t kMostLikely = 3;
  std::array<std::vector<uint64_t>, 3> ids_;
};

}  // namespace

const Roll::Site& Roll::site_at(Address code) {
  using enum Awaited;
  static constexpr WaitSign kSigns[] = {
      {"sync.(*Mutex).lockSlow", lock, "mutex", 4},
      {"internal/sync.(*Mutex).lockSlow", lock, "mutex", 4},
      {"sync.runtime_SemacquireRWMutex", lock, "read-write mutex", 8},
      {"sync.runtime_SemacquireRWMutexR", lock, "read-write mutex", 12},
      {"sync.(*RWMutex).Lock", lock, "read-write mutex", 8},
      {"sync.(*RWMutex).RLock", lock, "read-write mutex", 12},
      {"sync.(*WaitGroup).Wait", condition, "for a WaitGroup"},
      {"sync.runtime_notifyListWait", condition, "on a condition variable"},
      {"runtime.chanrecv", condition, "to receive from a channel"},
      {"runtime.chansend", condition, "to send on a channel"},
      {"runtime.selectgo", condition, "in a select"},
      {"runtime.block", condition, "for ever in an empty select"},
      {"time.Sleep", timer, ""},
      {kPollFunction, descriptor, ""}};
  if (const auto known = sites_.find(code.value); known != sites_.end()) return known->second;
  static const Site unknown;
  Site site{.shape = program_->frame_shape_at(code)};
  if (!site.shape) return unknown;
  site.place = program_->place_at(code);
  for (std::string& function : program_->function_names_at(code)) {
    const auto* sign = std::ranges::find(kSigns, function, &WaitSign::function);
    if (site.sign == nullptr && sign != std::end(kSigns)) site.sign = sign;
    site.function = std::move(function);
  }
  return sites_[code.value] = std::move(site);
}

Roll::Walked Roll::walk(const Goroutine& goroutine, std::string_view stack) {
  Walked walked{{.id = goroutine.id,
                 .end = StackEnd::unreadable,
                 .turn = goroutine.turn,
                 .on_thread = goroutine.in_system_call()}};
  SeenTask& task = walked.task;
  if (const Site& creator = site_at(goroutine.creator - 1); creator.shape && goroutine.id != 1) {
    task.origin = {creator.place};
  }
  if (stack.empty()) return walked;
  if (goroutine.is_parked()) task.wait = {.kind = Awaited::condition, .what = "in the runtime"};
  if (goroutine.in_system_call())
    task.wait = {.kind = Awaited::condition, .what = "in a system call"};

  bool knows_wait = !goroutine.is_parked();
  uint64_t semaphore = 0;
  // One that has yet to begin is at its function's start.
  Address code = goroutine.pc == goroutine.entry ? goroutine.pc : goroutine.pc - 1;
  for (uint64_t at = 0; task.stack.size() < host_.max_depth(); at += kSlotSize) {
    const Site& site = site_at(code);
    if (!site.shape) {
      task.end = StackEnd::unknown_code;
      return walked;
    }
    task.stack.push_back(site.place);
    walked.code.push_back(code);
    if (site.shape->role == FrameShape::Role::outermost) {
      task.end = StackEnd::root;
      return walked;
    }
    at += site.shape->size;
    ByteReader words(stack, at);
    const Address caller{words.u64()};
    if (!words.ok()) return walked;
    code = site.shape->role == FrameShape::Role::injected ? caller : caller - 1;
    // A function keeps the arguments that it needs after its wait above its return address.
    const uint64_t argument = words.u64();
    if (site.function == kSemaphoreFunction) semaphore = argument;
    if (knows_wait || site.sign == nullptr) continue;
    knows_wait = true;
    task.wait = {.kind = site.sign->kind, .what = std::string(site.sign->what)};
    if (task.wait.kind == Awaited::lock) {
      task.wait.address = semaphore - std::min(semaphore, site.sign->semaphore);
      task.wait.what = fmt::format("{} {:#x}", task.wait.what, task.wait.address);
    } else if (task.wait.kind == Awaited::descriptor) {
      task.wait.address = argument;
      task.wait.what = static_cast<uint8_t>(words.u64()) == 'w' ? "to write to a descriptor"
                                                                : "for input on a descriptor";
    }
  }
  task.end = StackEnd::max_depth;
  return walked;
}

// One that has moved while its stack was copied has none.
template <class Visit>
void Roll::for_each(const GoroutineReader& reader, const Visit& visit) {
  constexpr size_t kBatch = 512;
  const std::vector<Address> all = reader.list();
  for (size_t first = 0; first < all.size(); first += kBatch) {
    const auto batch = std::span(all).subspan(first, std::min(kBatch, all.size() - first));
    const std::vector<Goroutine> before = reader.read(batch);
    const std::vector<std::string> stacks = reader.stacks(before);
    const std::vector<Goroutine> after = reader.read(batch);
    for (size_t i = 0; i < batch.size(); ++i) {
      const std::string_view stack = before[i] == after[i] ? std::string_view(stacks[i]) : "";
      if (before[i].id != 0 && !visit(before[i], walk(before[i], stack), stack)) return;
    }
  }
}

const std::vector<Address>& Roll::variables_before(Address code) {
  constexpr uint64_t kFurthest = 4096;
  if (const auto known = variables_.find(code.value); known != variables_.end())
    return known->second;
  const std::string& function = site_at(code).function;
  // It is enough to know the function's start within a few instructions.
  Address start = code;
  for (; code - start < kFurthest; start = start - 8) {
    const std::vector<std::string> names = program_->function_names_at(start - 8);
    if (names.empty() || names.back() != function) break;
  }
  std::vector<Address> variables = variables_in(host_.memory().bytes(start, code - start), start);
  return variables_[code.value] = std::move(variables);
}

void Roll::call(const Layout& layout, TaskRoll& roll) {
  constexpr size_t kMostLocks = 32;
  constexpr size_t kMostNamed = 256;
  const TargetMemory memory = host_.memory();
  const GoroutineReader reader(layout, memory);
  std::vector<SeenTask> locked_out;
  std::map<uint64_t, Suspicions> locks;
  size_t named = 0;
  for_each(reader, [&](const Goroutine&, Walked walked, std::string_view) {
    RuntimeWait& wait = walked.task.wait;
    // A `pollDesc` has the descriptor in its second word.
    if (wait.kind == Awaited::descriptor && named++ < kMostNamed) {
      wait.fd = memory.read<int32_t>(Address{wait.address} + kSlotSize).value_or(-1);
    }
    if (wait.kind != Awaited::lock) return roll.add("goroutine", walked.task);
    if (locks.size() < kMostLocks && wait.address != 0) locks[wait.address];
    locked_out.push_back(std::move(walked.task));
    return true;
  });
  if (locked_out.empty()) return;

  std::unordered_map<uint64_t, std::pair<uint64_t, uint64_t>>
      still;  // the lock and the turn, by id
  for_each(reader, [&](const Goroutine& goroutine, Walked walked, std::string_view stack) {
    const SeenTask& task = walked.task;
    if (task.wait.kind == Awaited::lock) still[task.id] = {task.wait.address, task.turn};
    std::map<uint64_t, size_t> uses;
    std::string moving;
    if (!goroutine.is_off_cpu()) {
      const uint64_t size = std::min<uint64_t>(goroutine.stack.size(), 1024);
      stack = moving = memory.bytes(goroutine.stack.end - size, size);
      for (ByteReader words(stack); !words.empty();) {
        const Address code{words.u64() - 1};
        if (program_->code().contains(code) && site_at(code).shape) walked.code.push_back(code);
      }
    }
    for (ByteReader words(stack); !words.empty();) {
      if (const uint64_t word = words.u64(); locks.contains(word)) uses[word];
    }
    for (const Address code : walked.code) {
      for (const Address variable : variables_before(code)) {
        if (locks.contains(variable.value)) ++uses[variable.value];
      }
    }
    for (const auto& [lock, count] : uses) {
      if (lock != task.wait.address) locks[lock].add(task);
    }
    return true;
  });
  for (SeenTask& task : locked_out) {
    const auto lock = locks.find(task.wait.address);
    if (lock != locks.end() && still[task.id] == std::pair(task.wait.address, task.turn)) {
      task.wait.holders = lock->second.likely();
    }
    task.wait.inferred = true;
    if (!roll.add("goroutine", task)) return;
  }
}

}  // namespace hotstack::go
