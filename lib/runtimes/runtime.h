// The interface between the walk and a language runtime in one process. Calls come from the
// sampler's thread, which every read of the target may end (see TargetMemory); another thread then
// makes the same call again.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/copy_plan.h"
#include "capture/snapshot.h"
#include "elf/language_table.h"
#include "profile/frame.h"
#include "profile/task.h"
#include "profile/values.h"
#include "runtimes/target_memory.h"
#include "unwind/step.h"

namespace hotstack {

// One or more frames that are named together, once, however many samples pass through them.
enum class PlaceId : uint32_t {};

// A file of code in the process. Only `path`, `code` and `is_program` answer without opening it.
class MappedModule {
 public:
  virtual ~MappedModule() = default;

  virtual const std::string& path() const = 0;  // as the target sees it
  virtual AddressRange code() const = 0;
  virtual bool is_program() const = 0;
  // Where the variable or function is in the process; local symbols count. Answers are cached.
  // Nothing while the file's filesystem stalls; after that, all runtimes are detected afresh.
  virtual std::optional<AddressRange> symbol(const std::string& name) = 0;
  // Also one that has no symbol, by the unwind tables.
  virtual std::optional<AddressRange> function_at(Address code) = 0;
  // `function`, and the pieces of it that a compiler has put elsewhere, which need have no symbols.
  virtual std::vector<AddressRange> parts_of(AddressRange function) = 0;

  // From the file's LanguageTable, if it has one. `symbol` also knows the functions there.
  virtual bool has_language_table() = 0;
  virtual std::optional<FrameShape> frame_shape_at(Address code) = 0;
  virtual std::vector<std::string> function_names_at(Address code) = 0;  // innermost first
  virtual PlaceId place_at(Address code) = 0;
};

// Work that is too costly for the sampler's thread. It runs on the namer's, in the order in which
// it was asked for, and owns all that it uses. It returns frames, innermost first, or none.
using Naming = std::function<std::vector<Frame>()>;

// What the recorder does for the runtimes of one process. It outlives them.
class RuntimeHost {
 public:
  virtual pid_t pid() const = 0;
  virtual TargetMemory memory() const = 0;
  // Frames beyond that many are not shown.
  virtual size_t max_depth() const = 0;
  // Whether frames are to have the values of their variables. None may be read otherwise.
  virtual bool wants_values() const { return false; }
  // As of the latest reading of `maps`; one for each executable mapping of a file.
  virtual std::vector<std::shared_ptr<MappedModule>> modules() = 0;
  // Null for generated code.
  virtual std::shared_ptr<MappedModule> module_at(Address code) = 0;
  // The id by which the process itself knows the thread: another one in a container.
  virtual pid_t inner_tid(pid_t tid) = 0;
  // At most 15 bytes. Empty in a core file.
  virtual std::string kernel_name(pid_t tid) const = 0;

  // Innermost first, and at least one. Equal frames get the same place.
  virtual PlaceId place(std::vector<Frame> frames) = 0;
  // A new place, which reads as `stand_in` unless `naming` returns frames.
  virtual PlaceId place_later(Frame stand_in, Naming naming) = 0;
  // The same text is shown once.
  virtual void warn(const std::string& text) = 0;

 protected:
  ~RuntimeHost() = default;
};

// A frame of the machine's stack, and what runtimes make of it.
struct MixedFrame {
  RawFrame raw;
  std::vector<PlaceId> places;  // innermost first; they stand between `raw` and its callee
  bool hidden = false;          // `places`, if any, stand in its stead
  // For code in a file: changes what the file's symbols and DWARF say, on the namer's thread.
  void (*rename)(std::vector<Frame>& innermost_first) = nullptr;
  const char* stand_in = nullptr;  // for generated code: its name unless the process tells another
};

// The variables of one call that a runtime has put into a stack.
struct CallValues {
  PlaceId place{};
  std::vector<NamedValue> variables;
  std::string lack;  // see FrameValues
};

// One sample, on its way through the runtimes of its process.
struct MixedStack {
  pid_t tid = 0;
  const Snapshot& snapshot;
  // It tells where an event happened, so the stack of a later moment cannot stand for it.
  bool of_event = false;
  std::vector<MixedFrame> frames;  // innermost first
  StackEnd end = StackEnd::root;
  Note note;                // for the report; none while its activity is empty
  std::string thread_name;  // if the runtime knows a better one than the kernel's
  uint64_t task = 0;        // the id of the one that it runs, if that is known
  // Another snapshot would do better. It is taken a few times, where one can be.
  bool try_again = false;
  std::vector<CallValues> values;  // innermost first, if they are wanted
  bool of_probe = false;  // one call among many alike, so no later reading can be told to be of it
};

// A goroutine, coroutine or virtual thread, as it was at one moment.
struct SeenTask {
  uint64_t id = 0;  // it keeps that while it lives; a small number, if the runtime has one
  std::string name;
  std::vector<PlaceId> stack;  // innermost first; none while it is on a thread
  StackEnd end = StackEnd::root;
  std::vector<PlaceId> origin;  // where it was created, if that is known
  RuntimeWait wait;
  uint64_t turn = 0;       // anything that changes, as a rule, when the task runs
  bool on_thread = false;  // though it has a stack, as in a system call
  // If values are wanted and its code is native: a frame for each place of `stack`, and its memory
  // from the first one's stack pointer on.
  std::vector<RawFrame> frames;
  std::string memory;
};

// Takes the tasks of one runtime, one by one, and the locks that it holds against other processes.
class TaskRoll {
 public:
  // `noun` is what users call one: `goroutine`. False if no more are wanted.
  virtual bool add(std::string_view noun, const SeenTask& task) = 0;
  virtual void add(SharedLock held) = 0;

 protected:
  ~TaskRoll() = default;
};

// One runtime in one process. It lasts while the module in which it was found stays mapped; an exec
// of the same program at the same address goes unnoticed. All that it reads is untrusted and may be
// changing: where a check fails, it leaves the native frames as they are.
class Runtime {
 public:
  virtual ~Runtime() = default;

  // Before each snapshot: adds to `plan.also` and `plan.followers` what must be copied before the
  // thread runs on. Perf events copy neither.
  virtual void prepare(pid_t /*tid*/, CopyPlan& /*plan*/) {}
  // Asked for each frame before any unwind table. Nothing, for code that is not the runtime's.
  virtual std::optional<Step> step(pid_t /*tid*/, const Snapshot& /*snapshot*/,
                                   const RawFrame& /*frame*/, CodeMap& /*code*/,
                                   StackReader& /*stack*/) {
    return std::nullopt;
  }
  // Once for each snapshot, after unwinding, which may have run twice.
  virtual void describe(MixedStack& stack) = 0;
  // The system calls in which its threads sleep on the language's own locks. A wait with a timeout
  // goes on under another name once a stop has interrupted it.
  virtual bool sleeps_in(std::string_view syscall) const {
    return syscall == "futex" || syscall == "restart_syscall";
  }
  // What a thread that sleeps in `call`, one of those, and has been described there, waits for as
  // the language sees it, and who holds that now. Nothing if the call tells as much.
  // It is asked twice, about once a second, and counts if the answers agree and the thread has not
  // run.
  virtual std::optional<RuntimeWait> wait_of(pid_t /*tid*/, const KernelCall& /*call*/) {
    return std::nullopt;
  }
  // About once a second, while the process runs on. One that changes as it is read is left out, or
  // given with no stack and no wait.
  virtual void call_roll(TaskRoll& /*roll*/) {}
  // As often.
  virtual std::optional<HeapUse> heap() { return std::nullopt; }
  // For `doctor`, which has no stacks: warns of whatever would keep frames from being read.
  virtual void check() = 0;
  // The thread has ended, and its id may come back.
  virtual void forget(pid_t /*tid*/) {}
};

// Asked for each module of each process, also those loaded later, so it should go by the path
// before it asks for a symbol. The module may not have been relocated or initialized yet. Null if
// it is not the runtime's, or is of a version that it cannot read, which deserves a warning.
using RuntimeDetector = std::unique_ptr<Runtime> (*)(RuntimeHost& host, MappedModule& module);

}  // namespace hotstack
