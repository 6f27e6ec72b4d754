#include "analyze/stacks/waits.h"

#include <fmt/format.h>
#include <linux/futex.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <span>
#include <utility>

#include "analyze/stacks/own_frames.h"
#include "os/parse.h"
#include "profile/task_threads.h"

namespace hotstack {

struct WaitRule {
  std::string_view names;  // set apart by blanks
  WaitKind kind;
  std::string_view what;
  bool reads = false;
};

namespace {

// The word of a plain musl mutex that has waiters.
constexpr uint32_t kMuslContended = FUTEX_WAITERS | EBUSY;

constexpr std::string_view kOnLock = "on a lock";
constexpr std::string_view kOnTimer = "on a timer";

// Parts of function names without their type arguments, in the C library and in the runtimes that
// make their own locks.
constexpr WaitRule kFunctionRules[] = {
    {"pthread_rwlock_ RwLock::read RwLock::write", WaitKind::lock, "on a read-write lock"},
    {"pthread_mutex_lock pthread_mutex_timedlock pthread_mutex_clocklock pthread_mutex_cond_lock "
     "lll_lock_wait Mutex::lock RawMutex::lock Mutex::Lock __cxa_guard_acquire pthread_once "
     "::Once::call",
     WaitKind::lock, kOnLock},
    {"pthread_cond_ Condvar::wait CondVar::Wait", WaitKind::condition, kOnCondition},
    {"__atomic_futex_unsigned", WaitKind::condition, kForFuture},
    {"std::latch", WaitKind::condition, kOnLatch},
    {"mpmc::Sender::send SyncSender::send", WaitKind::condition, kToSend},
    {"Receiver::recv", WaitKind::condition, "to receive from a channel"},
    {"sem_wait sem_timedwait sem_clockwait std::counting_semaphore", WaitKind::condition,
     "on a semaphore"},
    {"pthread_barrier_wait gomp_barrier_wait gomp_team_barrier_wait std::barrier "
     "::Barrier::wait",
     WaitKind::condition, kAtBarrier},
    {"pthread_join pthread_clockjoin pthread_timedjoin thread::join", WaitKind::child,
     "for a thread to end"},
    {"nanosleep", WaitKind::timer, kOnTimer},
    {"epoll_wait epoll_pwait", WaitKind::events, "for events"},
    {"waitpid wait4 waitid", WaitKind::child, "for a child process"},
};

// In `what`, {} stands for the kind of thing that the call is on.
constexpr WaitRule kCallRules[] = {
    {"nanosleep clock_nanosleep", WaitKind::timer, kOnTimer},
    {"wait4 waitid", WaitKind::child, "for a child process"},
    {"vfork clone clone3", WaitKind::child, "for a child process to exec"},
    {"pause rt_sigsuspend rt_sigtimedwait", WaitKind::signal, "for a signal"},
    {"epoll_wait epoll_pwait epoll_pwait2 poll ppoll select pselect6", WaitKind::events,
     "for events"},
    {"io_uring_enter io_getevents io_pgetevents", WaitKind::events, "for asynchronous I/O"},
    {"accept accept4", WaitKind::connection, "for a connection"},
    {"connect", WaitKind::descriptor, "to connect"},
    {"read readv pread64 preadv preadv2 getdents64", WaitKind::descriptor, "to read from {}", true},
    {"write writev pwrite64 pwritev pwritev2 sendfile", WaitKind::descriptor, "to write to {}"},
    {"recvfrom recvmsg recvmmsg", WaitKind::descriptor, "to read from a socket", true},
    {"sendto sendmsg sendmmsg", WaitKind::descriptor, "to write to a socket"},
    {"fsync fdatasync syncfs sync_file_range", WaitKind::descriptor, "to flush a file"},
    {"close", WaitKind::descriptor, "to close {}"},
    {"flock fcntl", WaitKind::descriptor, "on a file lock"},
    {"open openat openat2 creat", WaitKind::other, "to open a file"},
    {"semop semtimedop", WaitKind::condition, "on a semaphore"},
    {"msgrcv msgsnd mq_timedreceive mq_timedsend", WaitKind::condition, "on a message queue"},
    {"futex futex_waitv futex_wait", WaitKind::condition, kOnFutex},
};

template <class Test>
const WaitRule* first_rule(std::span<const WaitRule> rules, const Test& test) {
  for (const WaitRule& rule : rules) {
    for (std::string_view names = rule.names; !names.empty();) {
      if (test(take_word(names))) return &rule;
    }
  }
  return nullptr;
}

// Only the innermost frames count: further out, a lock's name may be that of a callback's caller.
const WaitRule* rule_of_frames(const Profile& profile, StackId stack, int depth) {
  // A runtime builds its own locks from the C library's conditions.
  static constexpr WaitRule kInRuntime{"", WaitKind::lock, kOnLock};
  for (auto id = profile.stacks[stack].leaf; id != StackTable::NodeId::none;) {
    const StackTable::Node& node = profile.stacks.nodes()[id];
    const Frame& frame = profile.frames[node.frame];
    if (frame.role == FrameRole::locking) return &kInRuntime;
    if (!is_plumbing(profile, frame)) break;
    id = node.caller;
  }
  const WaitRule* found = nullptr;
  bool left_library = false;
  bool all_system = true;
  for (auto id = profile.stacks[stack].leaf; id != StackTable::NodeId::none && depth > 0;) {
    const StackTable::Node& node = profile.stacks.nodes()[id];
    const Frame& frame = profile.frames[node.frame];
    id = node.caller;
    if (frame.kind == FrameKind::kernel) continue;
    const bool is_system = is_system_frame(profile, frame);
    // Without optimization, a standard library's wait is a dozen frames deep.
    all_system = all_system && is_system;
    if (!frame.inlined && !all_system) --depth;
    if (is_system && left_library) break;
    left_library = left_library || (!is_system && !frame.inlined);
    const std::string name = plain_name(frame.function);
    const auto in_name = [&](std::string_view part) { return name.find(part) != name.npos; };
    const WaitRule* rule = first_rule(kFunctionRules, in_name);
    if (rule == nullptr || (found != nullptr && rule->what != kAtBarrier)) continue;
    // A library may build its barrier from a condition variable.
    if (rule->what != kOnCondition) return rule;
    found = rule;
  }
  return found;
}

// glibc's sem_wait and pthread_once jump to functions that it does not export. Without its debug
// symbols, only the way in which they sleep tells them.
const WaitRule* rule_of_unnamed_entry(const Profile& profile, StackId stack,
                                      const KernelCall& call) {
  const std::vector<FrameId> frames = profile.stacks.frames(stack);
  const auto caller = std::ranges::find_if(frames, [&](FrameId id) {
    const Frame& frame = profile.frames[id];
    return frame.kind != FrameKind::kernel &&
           (frame.module == ModuleId::none ||
            base_name(profile.modules[frame.module].path) != "libc.so.6");
  });
  if (caller == frames.begin() || caller == frames.end() ||
      profile.frames[caller[-1]].kind != FrameKind::unnamed) {
    return nullptr;
  }
  const auto expected = static_cast<uint32_t>(call.arguments[2]);
  const bool is_semaphore =
      (call.arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET && expected == 0;
  const bool is_once = call.arguments[1] == FUTEX_WAIT_PRIVATE && expected % 4 == 1;
  const std::string_view entry = is_semaphore ? "sem_wait" : is_once ? "pthread_once" : "";
  return first_rule(kFunctionRules, [&](std::string_view name) { return name == entry; });
}

std::string_view object_noun(const WaitObject* object) {
  if (object == nullptr) return "a descriptor";
  constexpr std::string_view kNouns[] = {"a file", "a pipe", "a socket", "a terminal",
                                         "a descriptor"};
  return kNouns[index_of(object->kind)];
}

// pthread_join sleeps on the word in which the kernel clears the id of a thread that ends.
const Thread* joined_thread(const Profile& profile, uint32_t process, const KernelCall& call) {
  if ((call.arguments[1] & FUTEX_PRIVATE_FLAG) != 0 || call.arguments[2] <= 2) return nullptr;
  const auto joined = std::ranges::find_if(profile.threads, [&](const Thread& thread) {
    const pid_t own_id = thread.inner_tid != 0 ? thread.inner_tid : thread.tid;
    return thread.process == process && std::cmp_equal(own_id, call.arguments[2]);
  });
  return joined == profile.threads.end() ? nullptr : &*joined;
}

// Empty unless the futex is in a global variable.
std::string variable_of(const Process& process, const KernelCall& call) {
  const std::vector<FutexVariable>& variables = process.facts.variables;
  const auto found = std::ranges::find(variables, call.arguments[0], &FutexVariable::address);
  // libstdc++ has a table of words that all its waits share.
  return found == variables.end() || found->name.starts_with("std::__detail::") ? "" : found->name;
}

Wait futex_wait(const KernelCall& call, const WaitRule* by_frames, const MutexWait* mutex,
                const std::string& variable) {
  const uint64_t operation = call.arguments[1] & FUTEX_CMD_MASK;
  // glibc waits for a condition with FUTEX_WAIT_BITSET, and then for its mutex as for any other.
  const bool relocking = by_frames != nullptr && by_frames->names.starts_with("pthread_cond_") &&
                         call.arguments[1] == FUTEX_WAIT_PRIVATE && call.arguments[2] == 2 &&
                         mutex != nullptr;
  const bool is_contended = call.arguments[1] == FUTEX_WAIT_PRIVATE && call.arguments[2] == 2;
  const bool is_mutex =
      relocking || operation == FUTEX_LOCK_PI ||
      (by_frames == nullptr ? mutex != nullptr || is_contended : by_frames->kind == WaitKind::lock);
  if (!is_mutex) {
    if (by_frames == nullptr) return {WaitKind::condition, std::string(kOnFutex), variable};
    return {by_frames->kind, std::string(by_frames->what), variable};
  }
  const bool has_name = by_frames != nullptr && by_frames->kind == WaitKind::lock;
  Wait wait{WaitKind::lock, std::string(has_name ? by_frames->what : kOnLock),
            variable.empty() ? fmt::format("{:#x}", call.arguments[0]) : variable};
  if (mutex != nullptr && mutex->readers > 0) {
    wait.which += ", held for reading";
  } else if (mutex != nullptr) {
    wait.which += mutex->owner_gone ? ", whose owner is gone"
                                    : fmt::format(", held by thread {}", mutex->owner);
  } else if (static_cast<uint32_t>(call.arguments[2]) == kMuslContended) {
    wait.which += ", whose owner musl does not record";
  }
  return wait;
}

// With no descriptor to watch, poll and select are ways to sleep.
std::optional<Wait> empty_poll(const KernelCall& call) {
  const auto& arguments = call.arguments;
  bool timed = false;
  if (call.syscall == "poll" && arguments[1] == 0) {
    timed = static_cast<int>(arguments[2]) >= 0;
  } else if (call.syscall == "ppoll" && arguments[1] == 0) {
    timed = arguments[2] != 0;
  } else if (call.syscall.find("select") != std::string::npos && arguments[0] == 0) {
    timed = arguments[4] != 0;
  } else {
    return std::nullopt;
  }
  if (timed) return Wait{WaitKind::timer, std::string(kOnTimer)};
  return Wait{WaitKind::signal, "for a signal"};
}

// A virtual machine lets a thread sleep by waiting on a condition.
bool sleeps_in_language(const Profile& profile, StackId stack) {
  for (const FrameId id : profile.stacks.frames(stack)) {
    const Frame& frame = profile.frames[id];
    if (is_language(frame.kind))
      return frame.role != FrameRole::program && has_word(frame.function, "sleep");
  }
  return false;
}

Wait classify_wait(const Profile& profile, uint32_t process, const Run& run,
                   const WaitRule* by_frames, const WaitObject* object, const MutexWait* mutex) {
  const KernelCall& call = profile.calls[run.call];
  if (call.syscall == "futex") {
    if (call.arguments[3] != 0 && sleeps_in_language(profile, run.stack))
      return {WaitKind::timer, std::string(kOnTimer)};
    if (by_frames == nullptr) by_frames = rule_of_unnamed_entry(profile, run.stack, call);
    const bool may_join = by_frames == nullptr || by_frames->kind == WaitKind::child;
    const Thread* joined = may_join ? joined_thread(profile, process, call) : nullptr;
    if (joined == nullptr)
      return futex_wait(call, by_frames, mutex, variable_of(profile.processes[process], call));
    return {WaitKind::child, "for a thread to end", std::to_string(joined->tid)};
  }
  // A call that a signal or a stop has interrupted goes on under the name restart_syscall.
  if (call.syscall == "restart_syscall" || run.state == ThreadState::unknown) {
    return by_frames == nullptr ? Wait{} : Wait{by_frames->kind, std::string(by_frames->what)};
  }
  if (call.syscall.empty()) return {};
  if (auto wait = empty_poll(call)) return std::move(*wait);

  const WaitRule* rule =
      first_rule(kCallRules, [&](std::string_view name) { return name == call.syscall; });
  Wait wait{WaitKind::other, "in " + call.syscall};
  if (rule != nullptr) {
    wait = {rule->kind, fmt::format(fmt::runtime(rule->what), object_noun(object))};
    wait.reads = rule->reads;
  }
  if (object == nullptr) {
    if (wait.kind == WaitKind::descriptor) {
      wait.which = fmt::format("fd {}", static_cast<int>(call.arguments[0]));
    }
    return wait;
  }
  if (object->name == "[timerfd]") return {WaitKind::timer, std::string(kOnTimer), "timerfd"};
  if (object->name == "[signalfd]") return {WaitKind::signal, "for a signal", "signalfd"};
  if (wait.kind == WaitKind::events) wait.what = fmt::format("on {}", object_noun(object));
  wait.which = object->name;
  wait.object = object;
  return wait;
}

}  // namespace

bool is_inside_library(const Profile& profile, StackId stack) {
  const Frame* entry = library_entry(profile, stack);
  if (entry == nullptr) return false;
  const std::string& name = entry->function;
  return !name.starts_with("std::") && !name.starts_with("__") && !name.starts_with("pthread_") &&
         !name.starts_with("mtx_") && name.find("::") == name.npos && name != "syscall";
}

std::string lock_words(const Profile& profile, const Process& process, const Run& run,
                       uint64_t address) {
  constexpr std::pair<std::string_view, std::string_view> kKnown[] = {
      {"_IO_stdfile_0_lock", "the lock of stdin"},
      {"_IO_stdfile_1_lock", "the lock of stdout"},
      {"_IO_stdfile_2_lock", "the lock of stderr"},
      {"_rtld_", "the loader's lock"}};
  constexpr std::string_view kGuard = "guard variable for ";
  std::string name = variable_of(process, profile.calls[run.call]);
  if (name.starts_with(kGuard)) return std::string(kInitializationOf) + name.substr(kGuard.size());
  for (const auto& [variable, words] : kKnown) {
    if (name.starts_with(variable)) name = words;
  }
  return name.empty() ? fmt::format("lock {:#x}", address) : name;
}

std::string lock_as_told(const RuntimeWait& told, const Process& process) {
  const std::string variable = variable_of(process, {.arguments = {told.address}});
  return variable.empty() ? told.what : variable;
}

Wait wait_as_told(const RuntimeWait& told, const Process& process, std::string_view noun) {
  const std::string holder =
      told.holders.size() == 1 ? std::to_string(task_tid(told.holders[0])) : "";
  Wait wait{.what = told.what, .told = &told};
  switch (told.kind) {
    case Awaited::nothing:
      break;
    case Awaited::lock:
      wait = {WaitKind::lock, std::string(kOnLock), lock_as_told(told, process), nullptr, &told};
      if (!told.other_holder.empty()) wait.which += ", held by " + told.other_holder;
      if (holder.empty()) break;
      wait.which +=
          fmt::format(", {}held by {} {}", told.inferred ? "probably " : "", noun, holder);
      break;
    case Awaited::end:
      wait = {WaitKind::child, fmt::format("for a {} to end", noun), holder, nullptr, &told};
      break;
    case Awaited::condition:
      wait.kind = WaitKind::condition;
      // Tasks are many, and only the object tells which of them wait for each other.
      if (noun == "thread" || told.address == 0) break;
      wait.which = variable_of(process, {.arguments = {told.address}});
      if (wait.which.empty()) wait.which = fmt::format("{:#x}", told.address);
      break;
    case Awaited::child:
      wait = {WaitKind::child, "for a child process", "", nullptr, &told};
      break;
    case Awaited::timer:
      wait = {WaitKind::timer, std::string(kOnTimer), "", nullptr, &told};
      break;
    case Awaited::descriptor:
      wait.kind = WaitKind::descriptor;
      if (told.fd < 0) break;
      const Channel* channel = process.facts.census.channel(told.fd);
      wait.which = channel != nullptr ? channel->name : fmt::format("fd {}", told.fd);
  }
  return wait;
}

WaitKind kind_of_call(std::string_view syscall) {
  const WaitRule* rule = first_rule(kCallRules, [&](auto name) { return name == syscall; });
  return rule != nullptr ? rule->kind : WaitKind::unknown;
}

Waits::Waits(const Profile& profile) : profile_(profile) {
  for (uint32_t process = 0; process < profile.processes.size(); ++process) {
    const ProcessFacts& facts = profile.processes[process].facts;
    for (const WaitObject& object : facts.objects) {
      objects_.insert({{{process, object.tid}, object.argument}, &object});
    }
    for (const MutexWait& wait : facts.mutex_waits) mutexes_[{process, wait.tid}] = &wait;
    for (const ThreadWait& one : facts.roll.waits) {
      Wait& wait = told_[{process, one.tid}] =
          wait_as_told(one.wait, profile.processes[process], "thread");
      wait.since = one.since;
      wait.restless = one.restless;
    }
  }
}

const Wait* Waits::told_of(const Thread& thread, const Run& run) {
  if (thread.noun.empty()) {
    const auto found = told_.find({thread.process, thread.tid});
    if (found == told_.end()) return nullptr;
    // The last sample may be of a moment at which it has woken.
    const Run& last = thread.runs.back();
    const Run& latest =
        last.state == ThreadState::running && last.count == 1 && thread.runs.size() > 1
            ? (&last)[-1]
            : last;
    const bool is_there =
        run.stack == latest.stack && (&run == &latest || run.end() >= found->second.since);
    return is_there ? &found->second : nullptr;
  }
  for (uint32_t index = 0; index < profile_.processes.size() && !knows_tasks_; ++index) {
    const Process& process = profile_.processes[index];
    for (const TaskGroup& group : process.facts.roll.tasks) {
      of_groups_.push_back(wait_as_told(group.wait, process, thread.noun));
      const std::vector<TaskCount>& counts = process.facts.roll.counts;
      of_groups_.back().since = group.since;
      of_groups_.back().restless = counts.size() > 1 && group.since >= counts.back().time;
      for (const uint64_t id : group.ids) of_tasks_[{index, task_tid(id)}] = &of_groups_.back();
    }
  }
  knows_tasks_ = true;
  const auto found = of_tasks_.find({thread.process, thread.tid});
  return found == of_tasks_.end() ? nullptr : found->second;
}

const Wait& Waits::of(const Thread& thread, const Run& run) {
  static const Wait not_waiting;
  if (run.state == ThreadState::running) return not_waiting;
  if (const Wait* told = told_of(thread, run)) return *told;
  const WaitObject* object = object_of(thread, run);
  const MutexWait* mutex = mutex_of(thread, run);
  const auto [entry, added] =
      known_.try_emplace({thread.process, run.stack, run.call, object, mutex});
  if (!added) return entry->second;
  // Threads with one stack each have their own futex.
  const int depth = profile_.calls[run.call].syscall.empty() ? 3 : 6;
  const auto [rule, is_new] = rules_.try_emplace({run.stack, depth});
  if (is_new) rule->second = rule_of_frames(profile_, run.stack, depth);
  entry->second = classify_wait(profile_, thread.process, run, rule->second, object, mutex);
  // Such a wait can be interrupted, so it is not in D state and nothing else would tell.
  if (profile_.calls[run.call].wchan == "request_wait_answer" && object == nullptr) {
    std::string& which = entry->second.which;
    which += which.empty() ? "on FUSE" : ", on FUSE";
  }
  return entry->second;
}

// Descriptors are reused, so an object counts only for the runs during which it was seen.
const WaitObject* Waits::object_of(const Thread& thread, const Run& run) const {
  const KernelCall& call = profile_.calls[run.call];
  auto [first, last] = objects_.equal_range({{thread.process, thread.tid}, call.arguments[0]});
  while (last != first) {
    const WaitObject* object = (--last)->second;
    if (object->syscall != call.syscall) continue;
    // The last reading of a process comes just after its last sample, and checks that it still
    // holds.
    const bool still = &run == &thread.runs.back() && object->since >= run.start;
    if (still || (object->since <= run.end() && object->until >= run.start)) return object;
    // A thread that has not run since still waits for the same.
    if (object->until < run.start) return run.cpu_time == Nanos(0) ? object : nullptr;
  }
  return nullptr;
}

const MutexWait* Waits::latest_mutex_wait(const Thread& thread) const {
  const auto found = mutexes_.find({thread.process, thread.tid});
  return found == mutexes_.end() ? nullptr : found->second;
}

const MutexWait* Waits::mutex_of(const Thread& thread, const Run& run) const {
  const MutexWait* latest = latest_mutex_wait(thread);
  if (latest == nullptr) return nullptr;
  const MutexWait& wait = *latest;
  // A run can span many waits, of which this is the last: its owner must not stand for them all.
  const bool last = &run == &thread.runs.back();
  const bool spans_run =
      (last || run.end() >= wait.since) &&
      (wait.since - run.start < std::chrono::milliseconds(500) || run.cpu_time == Nanos(0));
  return spans_run && wait.mutex == profile_.calls[run.call].arguments[0] ? &wait : nullptr;
}

}  // namespace hotstack
