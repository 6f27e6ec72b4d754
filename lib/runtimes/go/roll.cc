#include "runtimes/go/roll.h"
#include "runtimes/go/machine.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "arch/byte_reader.h"
#include "arch/code_patterns.h"
#include "arch/instruction.h"

namespace hotstack::go {

// The runtime's numbers for its reasons to wait change from release to release, and these do not.
struct Roll::WaitSign {
  enum Object : uint8_t { unread, semaphore, channel };

  std::string_view function;
  Awaited kind;
  std::string_view what;
  Object object = unread;
  uint64_t offset = 0;  // of the semaphore in its object
  // Who could end the wait is worth finding. Receivers wait as they do in any idle program.
  bool has_holder = false;
};

namespace {

constexpr uint64_t kArgumentsSize = 5 * kSlotSize;
constexpr uint64_t kReadWriteMutexSize = 24;
constexpr std::string_view kPoolFunction = "database/sql.(*DB).conn";
constexpr std::string_view kSemaphoreFunction = "runtime.semacquire1";
constexpr std::string_view kPollFunction = "internal/poll.runtime_pollWait";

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

  size_t waiters = 0;
  bool is_lock = false;
  uint64_t extent = 1;  // the code for a read lock refers only to a field in the middle
  std::set<Address> creating_functions;

 private:
  std::array<std::vector<uint64_t>, 4> ids_;
  std::vector<uint64_t> creators_;
};

}  // namespace

const Roll::Site& Roll::site_at(Address code) {
  using enum Awaited;
  using enum WaitSign::Object;
  static constexpr WaitSign kSigns[] = {
      {"sync.(*Mutex).lockSlow", lock, "mutex", semaphore, 4, true},
      {"internal/sync.(*Mutex).lockSlow", lock, "mutex", semaphore, 4, true},
      {"sync.runtime_SemacquireRWMutex", lock, "read-write mutex", semaphore, 8, true},
      {"sync.runtime_SemacquireRWMutexR", lock, "read-write mutex", semaphore, 12, true},
      {"sync.(*RWMutex).Lock", lock, "read-write mutex", semaphore, 8, true},
      {"sync.(*RWMutex).RLock", lock, "read-write mutex", semaphore, 12, true},
      {"sync.(*WaitGroup).Wait", condition, "for a WaitGroup", semaphore, 8, true},
      {"sync.runtime_notifyListWait", condition, "on a condition variable"},
      {"runtime.chanrecv", condition, "to receive from", channel},
      {"runtime.chansend", condition, "to send on", channel, 0, true},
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
  walked.creator = goroutine.creator - 1;
  if (const Site& creator = site_at(walked.creator); creator.shape && goroutine.id != 1) {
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
  bool follows_call = code != goroutine.pc;
  if (host_.wants_values()) task.memory = stack;
  Address link = goroutine.link;
  for (uint64_t at = 0; task.stack.size() < host_.max_depth();) {
    const Site& site = site_at(code);
    if (!site.shape) {
      task.end = StackEnd::unknown_code;
      return walked;
    }
    task.stack.push_back(site.place);
    if (host_.wants_values()) {
      RawFrame& frame =
          task.frames.emplace_back(RawFrame{CodeAddress::after_call(code + 1), {}, Found::table});
      if (!follows_call) frame.code = CodeAddress::at(code);
      frame.registers.set(kStackPointer, goroutine.sp.value + at);
    }
    walked.frames.push_back({code, at, site.shape->size + kArgumentsSize});
    if (site.shape->role == FrameShape::Role::outermost) {
      task.end = StackEnd::root;
      return walked;
    }
    const GoFrameSlots slots = slots_of(*site.shape);
    const bool injected = site.shape->role == FrameShape::Role::injected;
    const auto caller = kHasLinkRegister && site.shape->size == 0
                            ? link
                            : value_in<Address>(stack, at + slots.return_address);
    if (!caller) return walked;
    follows_call = !injected;
    code = injected ? *caller : *caller - 1;
    link = {injected ? ByteReader(stack, at + site.shape->size).u64() : 0};
    // A function keeps the arguments that it needs after its wait in its caller's frame.
    ByteReader words(stack, at + slots.arguments);
    const uint64_t argument = words.u64();
    at += slots.caller;
    if (site.function == kSemaphoreFunction) semaphore = argument;
    if (site.function == kPoolFunction && task.stack.size() <= 3 && goroutine.is_parked()) {
      task.wait = {.kind = Awaited::condition,
                   .what = "for a connection from the pool of database/sql",
                   .owed = true};
    }
    if (knows_wait || site.sign == nullptr) continue;
    knows_wait = true;
    task.wait = {.kind = site.sign->kind, .what = std::string(site.sign->what)};
    walked.sign = site.sign;
    if (site.sign->object == WaitSign::semaphore) {
      task.wait.address = semaphore - std::min(semaphore, site.sign->offset);
    }
    if (task.wait.kind == Awaited::lock) {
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

void Roll::name_channel(const GoChannel& channel, const Layout& layout, Walked& walked) {
  constexpr size_t kMostTypes = 4096;
  RuntimeWait& wait = walked.task.wait;
  wait.address = channel.address.value;
  if (type_names_.size() > kMostTypes) type_names_.clear();
  auto known = type_names_.find(channel.element_type.value);
  if (known == type_names_.end()) {
    std::string name = type_name(channel.element_type, layout, host_.memory());
    known = type_names_.emplace(channel.element_type.value, std::move(name)).first;
  }
  wait.what += known->second.empty() ? " a channel" : " a chan " + known->second;
}

// One that has moved while its stack was copied has none.
template <class Visit>
void Roll::for_each(const Layout& layout, const Visit& visit) {
  constexpr size_t kBatch = 512;
  const GoroutineReader reader(layout, host_.memory());
  const std::vector<Address> all = reader.list();
  for (size_t first = 0; first < all.size(); first += kBatch) {
    const auto batch = std::span(all).subspan(first, std::min(kBatch, all.size() - first));
    const std::vector<Goroutine> before = reader.read(batch);
    const std::vector<std::string> stacks = reader.stacks(before);
    const std::vector<GoChannel> channels = reader.channels(before);
    const std::vector<Goroutine> after = reader.read(batch);
    for (size_t i = 0; i < batch.size(); ++i) {
      if (before[i].id == 0) continue;
      const std::string_view stack = before[i] == after[i] ? std::string_view(stacks[i]) : "";
      Walked walked = walk(before[i], stack);
      if (walked.sign != nullptr && walked.sign->object == WaitSign::channel) {
        if (before[i].waiting == Address{}) {
          walked.task.wait.what += " a nil channel";
        } else {
          name_channel(channels[i], layout, walked);
        }
      }
      if (!visit(before[i], std::move(walked), stack)) return;
    }
  }
}

Address Roll::start_of(Address code) {
  return code - site_at(code).shape.value_or(FrameShape()).offset;
}

const std::vector<Address>& Roll::variables_before(Address code) {
  constexpr uint64_t kFurthest = 4096;
  if (const auto known = variables_.find(code.value); known != variables_.end())
    return known->second;
  const Address start = std::max(start_of(code), code - std::min(code.value, kFurthest));
  std::vector<Address> variables = variables_in(host_.memory().bytes(start, code - start), start);
  return variables_[code.value] = std::move(variables);
}

// Whether the function calls a `Lock`, or the slow path of one that is inlined.
bool Roll::takes_locks(Address code) {
  constexpr uint64_t kLongestFunction = 16 << 10;
  const auto is_of_sync = [](std::string_view name) {
    return name.starts_with("sync.") || name.starts_with("internal/sync.");
  };
  const Address start = start_of(code);
  if (const auto known = takes_locks_.find(start.value); known != takes_locks_.end())
    return known->second;
  bool takes = false;
  const std::string bytes =
      is_of_sync(site_at(code).function) ? "" : host_.memory().bytes(start, kLongestFunction);
  InstructionSweep sweep(bytes);
  for (auto next = sweep.next(); next && !takes; next = sweep.next()) {
    if (next->effect != Instruction::Effect::call || next->amount == 0) continue;
    const Address after = start + sweep.offset();
    if (start_of(after - 1) != start) break;
    const std::string& callee = site_at(after + static_cast<uint64_t>(next->amount)).function;
    takes = is_of_sync(callee) && (callee.ends_with("Lock") || callee.ends_with("lockSlow") ||
                                   callee.find("runtime_Semacquire") != callee.npos);
  }
  return takes_locks_[start.value] = takes;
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
    if (waiter.task.wait.what == "read-write mutex") objects[object].extent = kReadWriteMutexSize;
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
        return takes_locks(frame.code) &&
               mentions(frame, stack, {{object}, {object + signs.extent}});
      };
      const auto creates = [&](const StackFrame& frame) {
        return signs.creating_functions.contains(start_of(frame.code));
      };
      const auto takings = signs.is_lock ? std::ranges::count_if(walked.frames, takes_it) : 1;
      if (object == task.wait.address) {
        if (takings > 1) signs.add_repeater(task.id);
      } else if (takings > 0) {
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
  }
}

void Roll::call(const Layout& layout, TaskRoll& roll) {
  constexpr size_t kMostNamed = 256;
  constexpr size_t kMostSenders = 10'000;
  std::vector<Walked> waiters;
  size_t named = 0;
  size_t senders = 0;
  bool has_locks = false;
  for_each(layout, [&](const Goroutine&, Walked walked, std::string_view) {
    RuntimeWait& wait = walked.task.wait;
    // A `pollDesc` has the descriptor in its second word.
    if (wait.kind == Awaited::descriptor && named++ < kMostNamed) {
      wait.fd = host_.memory().read<int32_t>(Address{wait.address} + kSlotSize).value_or(-1);
    }
    wait.inferred = walked.sign != nullptr && walked.sign->has_holder;
    has_locks = has_locks || wait.kind == Awaited::lock;
    const bool sends = wait.inferred && walked.sign->object == WaitSign::channel;
    if (!wait.inferred || (sends && ++senders > kMostSenders))
      return roll.add("goroutine", walked.task);
    waiters.push_back(std::move(walked));
    return true;
  });
  // That many senders are a leak, and WaitGroups alone close no circle.
  if (has_locks || (senders > 0 && senders <= kMostSenders)) {
    std::stable_partition(waiters.begin(), waiters.end(),
                          [](const Walked& one) { return one.task.wait.kind == Awaited::lock; });
    find_holders(layout, waiters);
  }
  for (const Walked& waiter : waiters) {
    if (!roll.add("goroutine", waiter.task)) return;
  }
}

}  // namespace hotstack::go
