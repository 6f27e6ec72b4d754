#include "runtimes/julia/activity.h"

#include "arch/kernel_interface.h"
#include "profile/compiler_marks.h"
#include "runtimes/julia/julia.h"

namespace hotstack::julia {
namespace {

bool enters_compiler(const Landmark* landmark) {
  return landmark != nullptr &&
         (landmark->role == Role::compiler || landmark->role == Role::inference);
}

// The MethodInstance that `value` is, or is the code of. Null for anything else.
Address as_instance(Address value, Heap& heap) {
  if (heap.is(value, "CodeInstance")) value = heap.field(value, 0);
  return heap.is(value, "MethodInstance") ? value : Address{};
}

// A function may have put its argument's place to another use. It then keeps the method in some
// other register; if they hold several methods, there is no telling which.
Address compiled_instance(const Landmark& landmark, const RawFrame& frame, const Snapshot& snapshot,
                          Heap& heap) {
  if (!frame.code.is_return() || !landmark.argument) return {};
  Address found = as_instance(landmark.argument->read(frame.registers, snapshot.memory), heap);
  if (found != Address{}) return found;
  for (const Address value : preserved_values(frame.registers)) {
    const Address instance = as_instance(value, heap);
    if (instance == Address{}) continue;
    if (found != Address{} && instance != found) return {};
    found = instance;
  }
  return found;
}

// The method of the outermost call into the compiler, which is the one that the program waits for.
std::optional<Frame> awaited_method(const MixedStack& stack, size_t entry,
                                    const Landmarks& landmarks, Heap& heap) {
  for (size_t i = entry + 1; i-- > 0;) {
    const MixedFrame& frame = stack.frames[i];
    // Beyond Julia's own code, the compiler is at work on other methods.
    if (frame.rename != nullptr || !frame.places.empty()) break;
    const Landmark* landmark = landmarks.at(frame.raw.code.inside());
    if (!enters_compiler(landmark)) continue;
    const Address instance = compiled_instance(*landmark, frame.raw, stack.snapshot, heap);
    if (heap.is_top_level(instance)) return Frame{.function = std::string(kTopLevel)};
    if (auto method = heap.method_of(instance)) {
      method->function += heap.arguments_of(instance);
      return method;
    }
  }
  return std::nullopt;
}

// Innermost first.
std::vector<Frame> marks_of(std::optional<Frame> method, std::optional<Role> phase) {
  std::vector<Frame> marks;
  if (phase) {
    const std::string_view name = phase == Role::inference ? kInferenceMark : kLlvmMark;
    marks.push_back({.function = std::string(name), .kind = kJuliaFrame});
  }
  Frame& mark = marks.emplace_back(std::move(method).value_or(Frame{}));
  mark.function = compiling_mark(mark.function);
  mark.kind = kJuliaFrame;
  return marks;
}

}  // namespace

void note_activity(MixedStack& stack, const Landmarks& landmarks, Heap& heap, RuntimeHost& host) {
  std::optional<size_t> entry;
  std::optional<Role> phase;
  for (size_t i = 0; i < stack.frames.size(); ++i) {
    const Landmark* landmark = landmarks.at(stack.frames[i].raw.code.inside());
    if (landmark == nullptr) continue;
    const Role role = landmark->role;
    if (stack.note.activity.empty()) {
      if (role == Role::collector) stack.note = {"Collecting Julia's garbage"};
      // 1.10 has that wait inlined, as the only loop of the collector's outermost function.
      if (role == Role::gathering || (role == Role::collector && i == 0)) {
        stack.note = {"Waiting for Julia's other threads to reach a safepoint"};
      }
      if (role == Role::safepoint) stack.note = {"Waiting for Julia's garbage collector"};
    }
    if (!phase && role == Role::inference) phase = role;
    if (!phase && (role == Role::llvm || role == Role::precompiler)) phase = Role::llvm;
    if (enters_compiler(landmark) || role == Role::precompiler) entry = i;
  }
  if (!entry || *entry + 1 == stack.frames.size()) return;
  // In a stack that is cut, the call that the program waits for may lie beyond the cut.
  auto method =
      is_complete(stack.end) ? awaited_method(stack, *entry, landmarks, heap) : std::nullopt;
  std::vector<PlaceId>& places = stack.frames[*entry + 1].places;
  places.insert(places.begin(), host.place(marks_of(std::move(method), phase)));
}

}  // namespace hotstack::julia
