#include "runtimes/python/python.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "runtimes/python/asyncio.h"
#include "runtimes/python/call_namer.h"
#include "runtimes/python/interleave.h"
#include "runtimes/python/locals.h"
#include "runtimes/python/shared_locks.h"
#include "runtimes/python/thread_names.h"
#include "runtimes/python/thread_waits.h"
#include "runtimes/python/unstopped.h"

namespace hotstack::python {
namespace {

constexpr int kMostFailures = 6;  // in a row, before a thread's stack is left native
constexpr size_t kNewestStates = 8;
constexpr size_t kMostStates = 1 << 16;
constexpr int kRestPerSearch = 50;

// All that is needed to read one thread's calls. It is made before the snapshot, and used twice:
// while the thread is held, and then on what that has copied.
struct Request {
  Layout layout;
  pid_t inner_tid = 0;
  size_t most = 0;
  std::vector<State> states;
  // A thread that C code owns gets a new state for each call into Python.
  bool search = false;

  Calls read(Reading& reading) const {
    Calls calls = read_calls(layout, reading, states, most);
    if (!search || !calls.calls.empty()) return calls;
    const auto bytes = [&](Address at, size_t size) {
      return std::string(reading.bytes(at, size));
    };
    std::vector<State> newest = list_states(layout, bytes, kNewestStates, inner_tid);
    std::erase_if(newest, [&](const State& state) { return state.tid != inner_tid; });
    return newest.empty() ? calls : read_calls(layout, reading, newest, most);
  }
};

// What was read while a thread stood still. Once it runs on, its objects may be freed.
struct HeldLocals {
  std::mutex mutex;
  Instant taken;  // of the snapshot
  std::vector<CallLocals> calls;
};

std::string unreadable_words(const std::string& path, std::string_view what) {
  return fmt::format(
      "{} is {}, so only its native frames are shown; hotstack reads the usual builds of Python "
      "3.8 to 3.14",
      path, what);
}

class CPython final : public Runtime {
 public:
  CPython(RuntimeHost& host, const MappedModule& home, const Variables& variables, EvalLoop loop)
      : host_(host),
        path_(home.path()),
        code_(home.code()),
        variables_(variables),
        loop_(std::move(loop)) {}

  void prepare(pid_t tid, CopyPlan& plan) override {
    if (!is_readable()) return;
    Watched& thread = threads_[tid];
    thread.request = std::make_shared<const Request>(request_for(tid));
    if (thread.request->states.empty() && !thread.request->search) return;
    const auto ranges = likely_ranges(layout_, thread.request->states, thread.last);
    plan.also.insert(plan.also.end(), ranges.begin(), ranges.end());
    plan.followers.emplace_back([request = thread.request, settled = namer_->settled(),
                                 target = host_.memory()](Snapshot& snapshot) {
      Reading reading(snapshot.memory, target);
      const std::vector<Address> codes = unsettled_codes(request->read(reading).calls, *settled);
      if (!codes.empty()) read_codes(request->layout, reading, codes);
    });
    if (!host_.wants_values()) return;
    if (!thread.locals) thread.locals = std::make_shared<HeldLocals>();
    plan.followers.emplace_back([request = thread.request, held = thread.locals,
                                 target = host_.memory()](Snapshot& snapshot) {
      Reading copy(snapshot.memory);
      auto calls = read_locals(request->layout, target, request->read(copy).calls);
      const std::lock_guard lock(held->mutex);
      // A read that was given up may end after the next one.
      if (snapshot.taken < held->taken) return;
      held->taken = snapshot.taken;
      held->calls = std::move(calls);
    });
  }

  void describe(MixedStack& stack) override {
    if (!stack.snapshot.has_registers()) return;
    if (!is_readable()) {
      if (lacks_calls(stack)) check();
      return;
    }
    describe_calls(stack);
    name_thread(stack);
  }

  std::optional<RuntimeWait> wait_of(pid_t tid, const KernelCall& call) override {
    const auto thread = threads_.find(tid);
    if (!namer_ || thread == threads_.end()) return std::nullopt;
    Objects objects(layout_, host_.memory());
    return waits_.wait_of(objects, states_, thread->second.inner_tid, call);
  }

  void call_roll(TaskRoll& roll) override {
    if (!is_readable()) return;
    asyncio_.call_roll(layout_, host_, roll);
    if (states_.empty() || states_.begin()->second.empty()) return;
    Objects objects(layout_, host_.memory());
    if (multiprocessing_.globals(objects, states_.begin()->second[0].interpreter) != Address{})
      tell_shared_locks(objects, states_, roll);
  }

  void check() override {
    if (!is_readable()) host_.warn(unreadable_words(path_, problem_));
  }

  void forget(pid_t tid) override {
    const auto thread = threads_.find(tid);
    if (thread == threads_.end()) return;
    states_.erase(thread->second.inner_tid);
    names_.forget(thread->second.inner_tid);
    waits_.forget(thread->second.inner_tid);
    threads_.erase(thread);
  }

 private:
  struct Watched {
    pid_t inner_tid = 0;
    std::shared_ptr<const Request> request;
    std::vector<Call> last;
    std::shared_ptr<HeldLocals> locals;
    int failures = 0;
    bool elusive = false;  // its state was gone again as soon as it had been found
  };

  // Asked each time until it is, since the loader may not have finished with the module.
  bool is_readable() {
    if (namer_) return true;
    auto found = read_layout(variables_, host_.memory());
    if (auto* problem = std::get_if<std::string>(&found)) {
      problem_ = std::move(*problem);
      return false;
    }
    layout_ = std::get<Layout>(found);
    adopt(list(0));
    namer_ = std::make_unique<CallNamer>(host_, layout_);
    return true;
  }

  void name_thread(MixedStack& stack) {
    const auto thread = threads_.find(stack.tid);
    if (thread == threads_.end()) return;
    const auto own = states_.find(thread->second.inner_tid);
    if (own == states_.end() || own->second.empty()) return;
    stack.thread_name = names_.name_of(layout_, host_.memory(), own->second.back());
  }

  void describe_calls(MixedStack& stack) {
    const bool perf = stack.snapshot.source == Snapshot::Source::perf;
    if (perf) return describe_unstopped(stack);

    Watched& thread = threads_[stack.tid];
    const bool shown = thread.request && describe_held(thread, stack);
    // The loop's innermost call may be just beginning or ending, and hold nothing.
    if (shown && !lacks_calls(stack, 1)) {
      thread.failures = 0;
      // Should the loop go unrecognized, a thread that began after us would never be found.
      if (thread.request->states.empty() && is_inside_python(stack)) {
        stack.try_again = search_sparingly(stack.tid) || stack.try_again;
      }
      return;
    }
    const bool has_some = shown && !thread.last.empty();
    if (has_some || thread.failures >= kMostFailures) {
      // There may be a second interpreter. But with greenlets some entries never have calls.
      stack.try_again = search_sparingly(stack.tid) || stack.try_again;
      thread.elusive = thread.elusive || !has_some;
      if (!has_some) warn_of_failure();
      return;
    }
    if (shown) search(stack.tid);
    thread.elusive = thread.elusive || (shown && thread.failures > 0);
    ++thread.failures;
    stack.try_again = true;
  }

  // Whether a native call of the loop, beyond the innermost `skipped` frames, stands for no calls.
  bool lacks_calls(const MixedStack& stack, size_t skipped = 0) const {
    return std::ranges::any_of(
        std::span(stack.frames).subspan(std::min(skipped, stack.frames.size())),
        [&](const MixedFrame& frame) { return !frame.hidden && loop_.runs(frame); });
  }

  bool is_inside_python(const MixedStack& stack) const {
    return std::ranges::any_of(stack.frames, [&](const MixedFrame& frame) {
      return code_.contains(frame.raw.code.inside());
    });
  }

  std::vector<State> list(pid_t until) const {
    const TargetMemory memory = host_.memory();
    const auto bytes = [&](Address at, size_t size) { return memory.bytes(at, size); };
    return list_states(layout_, bytes, kMostStates, until);
  }

  void adopt(const std::vector<State>& states) {
    if (states_.size() > kMostStates) states_.clear();
    for (const State& state : states) states_[state.tid].clear();
    for (const State& state : states) {
      std::vector<State>& own = states_[state.tid];
      if (own.size() < kNewestStates) own.push_back(state);
    }
  }

  // For a thread that runs Python. True if its states are not those that we knew.
  bool search(pid_t tid) {
    const pid_t inner = threads_[tid].inner_tid = host_.inner_tid(tid);
    const std::vector<State> before = states_[inner];
    const std::vector<State> states = list(inner);
    adopt(states);
    // After a fork, the only state keeps the parent's id until Python has been told, and for good
    // before 3.11.2.
    if (states.size() == 1 && tid == host_.pid()) states_[inner] = states;
    return states_[inner] != before;
  }

  bool search_sparingly(pid_t tid) {
    const Instant began = Clock::now();
    if (began < next_search_) return false;
    const bool changed = search(tid);
    next_search_ = began + (Clock::now() - began) * kRestPerSearch;
    return changed;
  }

  Request request_for(pid_t tid) {
    Watched& thread = threads_[tid];
    thread.inner_tid = host_.inner_tid(tid);
    return {layout_, thread.inner_tid, host_.max_depth(), states_[thread.inner_tid],
            thread.elusive};
  }

  // False if a check has failed.
  bool describe_held(Watched& thread, MixedStack& stack) {
    Reading copy(stack.snapshot.memory);
    Calls calls = thread.request->read(copy);
    auto named = calls.sound ? namer_->name(calls.calls, stack.snapshot.memory) : std::nullopt;
    if (named && layout_.has_frame_objects()) anchor_in_order(*named, loop_, stack);
    if (!named || !interleave(*named, loop_, host_, stack)) return false;
    if (layout_.has_frame_objects()) hide_plain_calls(code_, stack);
    thread.last = std::move(calls.calls);
    if (thread.locals) {
      const std::lock_guard lock(thread.locals->mutex);
      if (thread.locals->taken == stack.snapshot.taken) add_values(thread.locals->calls, stack);
    }
    note_gil(calls.holds_gil, thread.request->states, stack);
    return true;
  }

  void describe_unstopped(MixedStack& stack) {
    if (stack.of_probe || !lacks_calls(stack)) return;
    const TargetMemory memory = host_.memory();
    for (int attempt = 0; attempt < kMostFailures; ++attempt) {
      const Request request = request_for(stack.tid);
      CopiedMemory codes;
      const Calls calls =
          read_running(layout_, memory, request.states, request.most, *namer_->settled(), codes);
      if (calls.sound && calls.calls.empty() && !search_sparingly(stack.tid)) return;
      auto named = namer_->name(calls.calls, codes);
      if (!named || named->empty()) continue;
      if (layout_.has_frame_objects()) anchor_at_root(*named, loop_, stack);
      const bool mixed =
          stood_at(calls.calls, loop_, stack) && interleave(*named, loop_, host_, stack);
      stack.try_again = !mixed;
      // Kernel frames and events belong to the snapshot's own moment.
      if (!mixed && (stack.of_event || !stack.snapshot.kernel_addresses.empty())) return;
      if (!mixed) show_alone(*named, calls.shortened, stack);
      if (host_.wants_values()) add_values(read_moving_locals(layout_, memory, calls.calls), stack);
      return note_gil(calls.holds_gil, {}, stack);
    }
  }

  void add_values(const std::vector<CallLocals>& calls, MixedStack& stack) {
    for (const CallLocals& call : calls)
      stack.values.push_back({host_.place({call.frame}), call.variables, call.lack});
  }

  void show_alone(std::span<const NamedCall> calls, bool shortened, MixedStack& stack) {
    replace_native(calls, shortened, loop_, host_, stack);
    host_.warn(
        "some stacks lack the C frames below Python's: their thread was not stopped, and had "
        "moved on by the time its calls were read");
  }

  static void note_gil(bool held, std::span<const State> states, MixedStack& stack) {
    const KernelCall& call = stack.snapshot.call;
    const auto is_awaited = [&](const State& state) {
      return call.arguments[0] - state.gil.value < kGilSize;
    };
    if (!stack.note.activity.empty()) return;
    if (held) {
      stack.note = Note::holding("the GIL");
    } else if (call.syscall == "futex" && std::ranges::any_of(states, is_awaited)) {
      stack.note = Note::awaiting_turn("GIL");
    }
  }

  void warn_of_failure() {
    host_.warn(fmt::format(
        "some stacks lack their Python frames: what {} keeps of them failed a check, as when it "
        "is ending, is damaged, or was built with unusual options",
        path_));
  }

  RuntimeHost& host_;
  const std::string path_;
  const AddressRange code_;
  const Variables variables_;
  const EvalLoop loop_;
  std::string problem_;
  Layout layout_;
  std::unique_ptr<CallNamer> namer_;  // once the layout is known
  StatesByThread states_;
  std::map<pid_t, Watched> threads_;
  Instant next_search_{};
  ThreadNames names_;
  ThreadWaits waits_;
  Asyncio asyncio_;
  ImportedModule multiprocessing_{"multiprocessing.synchronize"};
};

// A program that uses a library's variable has the only live copy of it.
std::shared_ptr<MappedModule> borrowing_program(RuntimeHost& host) {
  for (const std::shared_ptr<MappedModule>& module : host.modules()) {
    if (module->is_program()) return module->symbol("Py_GetVersion") ? nullptr : module;
  }
  return nullptr;
}

// Before 3.11 no variable holds the version. Each of these functions came with one.
uint32_t old_minor_of(MappedModule& module) {
  if (module.symbol("Py_NewRef")) return 10;
  if (module.symbol("PyFrame_GetBack")) return 9;
  return module.symbol("PyConfig_Clear") ? 8 : 0;
}

std::unique_ptr<Runtime> detect(RuntimeHost& host, MappedModule& module) {
  const std::string& path = module.path();
  // The loader may have been run as the program, with Python as its argument.
  const bool named =
      path.find("python", path.rfind('/') + 1) != path.npos && path.find(".cpython-") == path.npos;
  if ((!named && !module.is_program()) || !module.symbol("Py_GetVersion")) return nullptr;
  auto loop = module.symbol("_PyEval_EvalFrameDefault");
  if (!loop) loop = module.symbol("PyEval_EvalFrameEx");  // before 3.6
  if (!loop) {
    host.warn(unreadable_words(path, "a build that hides its symbols"));
    return nullptr;
  }

  const auto program = module.is_program() ? nullptr : borrowing_program(host);
  const auto variable = [&](const std::string& name) {
    auto range = program ? program->symbol(name) : std::nullopt;
    if (!range) range = module.symbol(name);
    return range.value_or(AddressRange{}).start;
  };
  const Variables variables{variable("_PyRuntime"), variable("Py_Version"), variable("PyCode_Type"),
                            variable("PyBytes_Type"), old_minor_of(module)};
  return std::make_unique<CPython>(host, module, variables, EvalLoop{module.parts_of(*loop)});
}

void classify(Frame& frame, std::string_view module) {
  if (frame.kind == kPythonFrame) {
    frame.shows_file = true;
    const auto in_path = [&](std::string_view part) { return frame.file.find(part) != part.npos; };
    if (in_path("/lib/python3") || in_path("/lib64/python3") ||
        frame.file.starts_with("<frozen ")) {
      frame.role = FrameRole::library;
    }
    if (in_path("-packages/")) frame.role = FrameRole::package;
  } else if (module.starts_with("python3") || module.starts_with("libpython3") ||
             (module.starts_with('_') && module.find(".cpython-") != module.npos) ||
             module.starts_with("select.cpython-") || module.starts_with("fcntl.cpython-") ||
             module.starts_with("libffi.")) {
    frame.role = FrameRole::runtime;
  }
}

}  // namespace
}  // namespace hotstack::python

const hotstack::Language hotstack::kPython{
    .name = "Python",
    .detect = python::detect,
    .classify = python::classify,
    .spawning = {.function = "_execute_child", .read_size = 50000}};
