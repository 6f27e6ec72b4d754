#include "runtimes/go/roll.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "arch/byte_reader.h"
#include "runtimes/go/machine.h"

namespace hotstack::go {

namespace {

constexpr uint64_t kArgumentsSize = 5 * kSlotSize;
// Functions of the standard library whose own waits on channels no idle program makes.
constexpr std::pair<std::string_view, std::string_view> kOwedWaits[] = {
    {"database/sql.(*DB).conn", "for a connection from the pool of database/sql"},
    {"net/http.(*Transport).getConn", "for a connection from its Transport"},
    {"os/exec.(*Cmd).Wait", kForOutputOfEnded},
    {"os/exec.(*Cmd).awaitGoroutines", kForOutputOfEnded}};
constexpr std::string_view kSemaphoreFunction = "runtime.semacquire1";
constexpr std::string_view kPollFunction = "internal/poll.runtime_pollWait";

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
      {"sync.(*WaitGroup).Wait", condition, kForWaitGroup, semaphore, 8, true},
      {"sync.runtime_notifyListWait", condition, "on a condition variable"},
      {"runtime.chanrecv", condition, "to receive from", channel},
      {"runtime.chansend", condition, "to send on", channel, 0, true},
      {"runtime.selectgo", condition, "in a select", channels},
      {"runtime.block", condition, "for ever in an empty select", channels},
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
    for (const auto& [function, what] : kOwedWaits) {
      if (site.function == function && task.stack.size() <= 4 && goroutine.is_parked())
        task.wait = {.kind = Awaited::condition, .what = std::string(what), .owed = true};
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
  if (wait.owed) return;  // its words tell more
  wait.address = channel.address.value;
  if (type_names_.size() > kMostTypes) type_names_.clear();
  auto known = type_names_.find(channel.element_type.value);
  if (known == type_names_.end()) {
    std::string name = type_name(channel.element_type, layout, host_.memory());
    known = type_names_.emplace(channel.element_type.value, std::move(name)).first;
  }
  const std::string& type = known->second;
  wait.what += type.empty() ? " a channel" : " a chan " + type;
  walked.awaits_mere_sign = type == "struct {}" || type == "bool" || type == "error";
}

// One that has moved while its stack was copied has none.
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
          walked.awaits_mere_sign = true;
        } else {
          name_channel(channels[i], layout, walked);
        }
      }
      if (!visit(before[i], std::move(walked), stack)) return;
    }
  }
}

// Such a goroutine has left its stack and may already run again, so two readings have to agree.
void Roll::add_yielder(const Layout& layout, MixedStack& stack) {
  constexpr int kMostReadings = 6;
  const size_t depth = stack.frames.size();
  if (depth < 2 ||
      site_at(stack.frames[depth - 2].raw.code.inside()).function != "runtime.gosched_m")
    return;
  // On x86-64 `mcall` pushes the goroutine. Elsewhere only the callee of `gosched_m` spills it.
  const Address argument = by_machine(stack.frames[depth - 1].raw.registers.sp(),
                                      stack.frames[depth - 2].raw.registers.sp() + kSlotSize);
  const Address address{stack.snapshot.memory.word_at(argument).value_or(0)};
  const GoroutineReader reader(layout, host_.memory());
  std::vector<PlaceId> earlier;
  for (int i = 0; i < kMostReadings; ++i) {
    const Goroutine one = reader.read({&address, 1})[0].as_last_saved();
    if (std::ranges::count(program_->function_names_at(one.pc - 1), "runtime.Gosched") == 0) return;
    SeenTask task = walk(one, reader.stacks({&one, 1})[0]).task;
    if (task.end != StackEnd::root || std::exchange(earlier, task.stack) != task.stack) continue;
    stack.task = one.id;
    stack.frames.push_back({.places = std::move(task.stack), .hidden = true});
    return;
  }
}

Address Roll::start_of(Address code) {
  return code - site_at(code).shape.value_or(FrameShape()).offset;
}

void Roll::call(const Layout& layout, TaskRoll& roll) {
  constexpr size_t kMostNamed = 256;
  constexpr size_t kMostSenders = 10'000;
  std::vector<Walked> waiters;
  size_t named = 0;
  size_t senders = 0;
  bool has_locks = false;
  std::set<Address> creators;
  find_hopeless(layout);
  for_each(layout, [&](const Goroutine&, Walked walked, std::string_view) {
    RuntimeWait& wait = walked.task.wait;
    creators.insert(start_of(walked.creator));
    // A `pollDesc` has the descriptor in its second word.
    if (wait.kind == Awaited::descriptor && named++ < kMostNamed) {
      wait.fd = host_.memory().read<int32_t>(Address{wait.address} + kSlotSize).value_or(-1);
    }
    const bool is_hopeless = walked.sign != nullptr && hopeless_.contains(walked.task.id);
    wait.inferred = is_hopeless || (walked.sign != nullptr && walked.sign->has_holder);
    has_locks = has_locks || wait.kind == Awaited::lock;
    const bool sends = wait.inferred && walked.sign->object == WaitSign::channel;
    if (!wait.inferred || (sends && ++senders > kMostSenders))
      return roll.add("goroutine", walked.task);
    waiters.push_back(std::move(walked));
    return true;
  });
  const auto awaits_ended = [&](const Walked& one) {
    return one.task.wait.what == kForWaitGroup && outlives_its_own(one, creators);
  };
  // That many senders are a leak, and WaitGroups alone close no circle.
  if (has_locks || !hopeless_.empty() || std::ranges::any_of(waiters, awaits_ended) ||
      (senders > 0 && senders <= kMostSenders)) {
    std::stable_partition(waiters.begin(), waiters.end(),
                          [](const Walked& one) { return one.task.wait.kind == Awaited::lock; });
    find_holders(layout, waiters);
  }
  // A goroutine that is left behind has as a rule a channel of its own.
  constexpr size_t kManySenders = 4;
  std::map<uint64_t, size_t> unheard;
  for (const Walked& one : waiters) {
    if (one.is_unreferenced && one.task.wait.what.starts_with("to send"))
      ++unheard[one.task.wait.address];
  }
  for (Walked& waiter : waiters) {
    RuntimeWait& wait = waiter.task.wait;
    if (waiter.is_unreferenced && awaits_ended(waiter)) {
      wait.what += " whose goroutines have all ended";
      wait.owed = true;
    } else if (hopeless_.contains(waiter.task.id) && wait.kind == Awaited::condition &&
               !wait.owed) {
      wait.owed = is_meant_to_end(waiter, creators);
      if (wait.owed && wait.holders.empty())
        wait.what += wait.address != 0 ? " that only blocked goroutines can reach" : " for good";
    } else if (waiter.is_unreferenced && unheard[wait.address] >= kManySenders) {
      wait.what += " that no other goroutine is seen to use";
      wait.owed = true;
    }
    if (!roll.add("goroutine", waiter.task)) return;
  }
}

}  // namespace hotstack::go
