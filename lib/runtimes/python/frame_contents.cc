#include "runtimes/python/frame_contents.h"

#include <fmt/format.h>

#include <algorithm>

namespace hotstack::python {
namespace {

constexpr uint64_t kMostSlots = 64;

// Offsets that no table of CPython's gives. Those in code are beyond what a free-threaded build
// adds.
struct ContentOffsets {
  uint64_t globals, variables, top;
  uint64_t blocks;  // before 3.11, after their count and the frame's state
  uint64_t names, stack_size, variable_count;  // in code
};

ContentOffsets content_offsets(const Layout& layout) {
  if (layout.minor <= 9) return {48, 360, 72, 120, 64, 32, 28};
  if (layout.minor == 10) return {48, 352, 80, 112, 64, 32, 28};
  if (layout.minor == 11) return {8, 72, 64, 0, 32, 68, 76};
  return {24, layout.minor >= 14 ? 80U : 72U, 64, 0, 32, 64, 72};
}

uint64_t count_in_code(Objects& objects, const Call& call, uint64_t offset) {
  return objects.number<uint32_t>(call.code + objects.layout.wider + offset);
}

Address value_stack(Objects& objects, const Call& call) {
  constexpr size_t kOldValueStack = 64;
  if (objects.layout.has_frame_objects()) return objects.pointer(call.frame + kOldValueStack);
  const ContentOffsets offsets = content_offsets(objects.layout);
  return call.frame + offsets.variables + 8 * count_in_code(objects, call, offsets.variable_count);
}

std::vector<Address> slots_at(Objects& objects, Address first, uint64_t count) {
  const std::string bytes = objects.bytes(first, 8 * std::min(count, kMostSlots));
  std::vector<Address> slots(bytes.size() / 8);
  for (size_t i = 0; i < slots.size(); ++i) slots[i] = untagged(pointer_in(bytes, 8 * i));
  return slots;
}

struct ExceptionHandler {
  uint64_t target = 0;
  uint64_t depth = 0;     // of the stack of values, to which an exception cuts it
  bool reraises = false;  // as that of a `with` does
};

// An entry of the table is four numbers, each in groups of six bits, the highest first.
std::optional<ExceptionHandler> handler_of(std::string_view table, uint64_t instruction) {
  size_t at = 0;
  const auto next = [&] {
    uint64_t value = 0;
    for (bool more = true; more && at < table.size(); ++at) {
      value = value << 6 | static_cast<uint64_t>(table[at] & 63);
      more = (table[at] & 64) != 0;
    }
    return value;
  };
  while (at < table.size()) {
    const uint64_t start = next();
    const uint64_t size = next();
    const uint64_t target = next();
    const uint64_t depth = next();
    if (instruction - start < size) return ExceptionHandler{target, depth >> 1, depth % 2 != 0};
  }
  return std::nullopt;
}

// How many values belong to the blocks around the current instruction. A `with` that is still
// being entered has its `__exit__` on the stack already, but above these.
uint64_t depth_of_blocks(Objects& objects, const Call& call) {
  constexpr uint64_t kMostBlocks = 20;
  constexpr size_t kExceptionTable = 40;
  const Layout& layout = objects.layout;
  if (layout.has_frame_objects()) {
    // A block is three numbers, and the last is its depth.
    const Address blocks = call.frame + content_offsets(layout).blocks;
    const uint64_t count = objects.number<uint32_t>(blocks - 8);
    return count == 0 || count > kMostBlocks ? 0
                                             : objects.number<uint32_t>(blocks + 12 * count - 4);
  }
  const std::string table =
      objects.contents(objects.pointer(call.code + layout.wider + kExceptionTable));
  // An `await` has a handler of its own, which keeps the whole stack. What handles that handler's
  // exceptions is the next one out.
  uint64_t depth = UINT64_MAX;
  uint64_t instruction = instruction_index(layout, call);
  for (uint64_t i = 0; i < kMostBlocks; ++i) {
    const auto handler = handler_of(table, instruction);
    if (!handler) break;
    depth = std::min(depth, handler->depth);
    if (handler->reraises) return depth;
    instruction = handler->target;
  }
  return 0;
}

struct GeneratorFrame {
  Address frame;
  int state = 1;  // below 0 while it is suspended, 0 while it runs
};

GeneratorFrame frame_of_generator(Objects& objects, Address generator) {
  constexpr size_t kStateIn310 = 108;
  const std::string& type = objects.type_name(generator);
  if (type != "coroutine" && type != "generator" && type != "async_generator") return {};
  const Layout& layout = objects.layout;
  if (!layout.has_frame_objects()) {
    // The frame is the object's last member, and the state is just before it.
    const Address frame = generator + layout.wider + (layout.minor == 11 ? 80 : 72);
    return {frame, objects.number<int8_t>(frame - 5)};
  }
  const Address frame = objects.member(generator, 0);
  if (frame == Address{}) return {};
  if (layout.minor == 10) return {frame, objects.number<int8_t>(frame + kStateIn310)};
  return {frame, objects.pointer(frame + content_offsets(layout).top) == Address{} ? 0 : -1};
}

bool is_exit_function(Objects& objects, Address function) {
  const std::string& type = objects.type_name(function);
  Address name;
  if (type == "function") name = objects.member(function, objects.layout.minor >= 10 ? 2 : 6);
  if (type == "method_descriptor") name = objects.member(function, 1);
  return objects.is_text(name, "__exit__") || objects.is_text(name, "__aexit__");
}

// Null unless `method` is a bound `__exit__` or `__aexit__`.
Address exited_by(Objects& objects, Address method) {
  const std::string& type = objects.type_name(method);
  const bool exits =
      type == "method"
          ? is_exit_function(objects, objects.member(method, 0))
          : type == "builtin_function_or_method" &&
                objects.c_text(objects.pointer(objects.member(method, 0))) == "__exit__";
  return exits ? objects.member(method, 1) : Address{};
}

bool is_of_lock_library(Objects& objects, const Call& call) {
  return is_call_in(objects, call, "/threading.py") ||
         is_call_in(objects, call, "/asyncio/locks.py") ||
         is_call_in(objects, call, "/multiprocessing/synchronize.py");
}

std::string key_of(Objects& objects, const std::vector<Objects::Item>& items, Address value) {
  const auto found = std::ranges::find(items, value, &Objects::Item::value);
  return found == items.end() ? "" : objects.text(found->key);
}

}  // namespace

std::vector<Call> calls_now(Objects& objects, std::span<const State> states, size_t most) {
  CopiedMemory copy;
  Reading reading(copy, objects.memory);
  Calls calls = read_calls(objects.layout, reading, states, most);
  if (!calls.sound) calls.calls.clear();
  return std::move(calls.calls);
}

std::vector<uint64_t> thread_with(Objects& objects, const StatesByThread& states,
                                  Address State::*member, Address value) {
  for (const auto& [tid, own] : states) {
    for (const State& state : own) {
      if (state.*member != value || tid <= 0) continue;
      const std::string bytes = objects.bytes(state.address, objects.layout.thread_size());
      if (is_current(objects.layout, state, bytes)) return {static_cast<uint64_t>(tid)};
    }
  }
  return {};
}

Address lock_within(Objects& objects, Address object) {
  if (objects.is_a(object, "Condition")) object = objects.attribute(object, "_lock");
  return objects.is_a(object, "SemLock") ? objects.attribute(object, "_semlock") : object;
}

bool is_call_in(Objects& objects, const Call& call, std::string_view file) {
  const Code* code = objects.code(call.code);
  return code != nullptr && code->file.ends_with(file);
}

bool is_call_of(Objects& objects, const Call& call, std::string_view file,
                std::string_view function) {
  if (!is_call_in(objects, call, file)) return false;
  const std::string_view name = objects.code(call.code)->name;
  return name.substr(name.rfind('.') + 1) == function;
}

bool uses_name(Objects& objects, const Call& call, std::string_view name) {
  const Layout& layout = objects.layout;
  const Address names = objects.pointer(call.code + layout.wider + content_offsets(layout).names);
  return std::ranges::any_of(objects.elements(names),
                             [&](Address used) { return objects.is_text(used, name); });
}

Address first_variable(const Layout& layout, const Call& call) {
  return call.frame + content_offsets(layout).variables;
}

Address self_of(Objects& objects, const Call& call) {
  return untagged(objects.pointer(call.frame + content_offsets(objects.layout).variables));
}

std::vector<Address> variables_of(Objects& objects, const Call& call) {
  const ContentOffsets offsets = content_offsets(objects.layout);
  return slots_at(objects, call.frame + offsets.variables,
                  count_in_code(objects, call, offsets.variable_count));
}

std::vector<Address> operands_of(Objects& objects, const Call& call) {
  return slots_at(objects, value_stack(objects, call),
                  count_in_code(objects, call, content_offsets(objects.layout).stack_size));
}

Address awaited_by(Objects& objects, const Call& call) {
  const uint32_t minor = objects.layout.minor;
  const ContentOffsets offsets = content_offsets(objects.layout);
  const Address bottom = value_stack(objects, call);
  Address top = objects.pointer(call.frame + offsets.top);
  // These versions count slots instead.
  if (minor >= 10 && minor <= 13) {
    top = (minor == 10 ? bottom : call.frame + offsets.variables) + 8 * (top.value & UINT32_MAX);
  }
  return top > bottom ? untagged(objects.pointer(top - 8)) : Address{};
}

std::optional<Call> suspended_call(Objects& objects, Address generator) {
  const GeneratorFrame found = frame_of_generator(objects, generator);
  if (found.state >= 0) return std::nullopt;
  const Layout& layout = objects.layout;
  const Call call = call_in(layout, found.frame, objects.bytes(found.frame, layout.frame_size()),
                            [&](Address at) { return objects.pointer(at); });
  const Code* code = objects.code(call.code);
  if (code == nullptr || instruction_index(layout, call) >= code->length) return std::nullopt;
  return call;
}

bool is_running(Objects& objects, Address coroutine) {
  return frame_of_generator(objects, coroutine).state == 0;
}

std::vector<Address> entered_by(Objects& objects, const Call& call) {
  const uint64_t depth = depth_of_blocks(objects, call);
  if (depth == 0) return {};
  const std::vector<Address> slots = slots_at(objects, value_stack(objects, call), depth);
  std::vector<Address> entered;
  for (size_t i = 0; i < slots.size(); ++i) {
    // From 3.14 the method is not bound, and its object follows it.
    if (i + 1 < slots.size() && is_exit_function(objects, slots[i])) {
      entered.push_back(slots[i + 1]);
    } else if (const Address object = exited_by(objects, slots[i]); object != Address{}) {
      entered.push_back(object);
    }
  }
  return entered;
}

std::vector<Address> locks_held_by(Objects& objects, std::span<const Call> calls) {
  std::vector<Address> held;
  std::vector<Call> pending(calls.begin(), calls.end());
  for (size_t i = 0; i < pending.size(); ++i) {
    const Call call = pending[i];
    const std::vector<Address> entered = entered_by(objects, call);
    const bool may_have_let_go = !entered.empty() && uses_name(objects, call, "release");
    for (const Address object : entered) {
      if (!objects.is_a(object, "_GeneratorContextManagerBase")) {
        if (!may_have_let_go) held.push_back(lock_within(objects, object));
      } else if (!may_have_let_go && pending.size() < calls.size() + kMostSlots) {
        const auto manager = suspended_call(objects, objects.attribute(object, "gen"));
        if (manager) pending.push_back(*manager);
      }
    }
  }
  if (held.empty()) return held;
  // So may a function that was handed the lock.
  for (const Call& call : pending) {
    if (!uses_name(objects, call, "release")) continue;
    for (const Address variable : variables_of(objects, call))
      std::erase(held, lock_within(objects, variable));
  }
  // A Condition lets go of its lock while it waits.
  for (const Call& call : calls.first(std::min<size_t>(calls.size(), 3))) {
    if (is_call_of(objects, call, "/threading.py", "wait") ||
        is_call_of(objects, call, "/asyncio/locks.py", "wait")) {
      std::erase(held, lock_within(objects, self_of(objects, call)));
    }
  }
  return held;
}

bool may_acquire(Objects& objects, const Call& call, Address lock) {
  if (!uses_name(objects, call, "acquire") || is_of_lock_library(objects, call)) return false;
  const auto names_it = [&](const std::vector<Objects::Item>& items) {
    const std::string key = key_of(objects, items, lock);
    return !key.empty() && uses_name(objects, call, key);
  };
  const Address globals = objects.pointer(call.frame + content_offsets(objects.layout).globals);
  return names_it(objects.items(globals)) ||
         std::ranges::any_of(variables_of(objects, call), [&](Address variable) {
           return variable == lock || names_it(objects.attributes(variable));
         });
}

std::string name_of_lock(Objects& objects, std::span<const Call> calls, Address lock,
                         std::string_view unnamed) {
  constexpr size_t kMostCalls = 4;
  constexpr size_t kMostOwners = 8;
  Address known_as = lock;
  for (const Call& call : calls.first(std::min(calls.size(), kMostCalls))) {
    if (is_of_lock_library(objects, call)) {
      const Address self = self_of(objects, call);
      if (lock_within(objects, self) == lock) known_as = self;
      continue;
    }
    const Address globals = objects.pointer(call.frame + content_offsets(objects.layout).globals);
    std::string global = key_of(objects, objects.items(globals), known_as);
    if (!global.empty()) return global;
    std::vector<Address> owners = variables_of(objects, call);
    owners.resize(std::min(owners.size(), kMostOwners));
    for (const Address owner : owners) {
      const std::string attribute = key_of(objects, objects.attributes(owner), known_as);
      if (attribute.empty()) continue;
      return fmt::format("{}.{} ({:#x})", objects.type_name(owner), attribute, lock.value);
    }
  }
  return fmt::format("{} ({:#x})", unnamed, lock.value);
}

}  // namespace hotstack::python
