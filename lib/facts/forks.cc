#include "facts/forks.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/syscall.h>

#include <utility>

#include "arch/byte_reader.h"
#include "arch/syscall_name.h"
#include "os/keyed_text.h"
#include "os/parse.h"
#include "os/proc/recent_answer.h"
#include "runtimes/language.h"

namespace hotstack {
namespace {

bool has_not_execed(const ProcDir& process) {
  const auto stat = parse_stat(process.read("stat").value_or(""));
  return stat && !stat->dead() && (stat->forked_without_exec() || is_spawn_helper(stat->name));
}

std::optional<Schedstat> schedstat_of(const ProcDir& process, pid_t tid) {
  return parse_schedstat(process.read(task_path(tid, "schedstat")).value_or(""));
}

// The kernel lists a thread's children from the oldest to the youngest.
pid_t youngest_child(const ProcDir& process, pid_t tid) {
  const std::vector<pid_t> children =
      parse_ids(process.read(task_path(tid, "children")).value_or(""));
  return children.empty() ? 0 : children.back();
}

// Any clone can sleep, for a lock or for memory, but only with CLONE_VFORK does it wait for the
// child.
bool is_vfork(ProcessAccess& parent, pid_t tid, const ProcSyscall& call) {
#ifdef SYS_vfork
  if (call.number == SYS_vfork) return true;
#endif
  uint64_t flags = call.number == SYS_clone ? call.arguments[0] : 0;
  if (call.number == SYS_clone3) {
    const Address first{call.arguments[0]};
    flags = ByteReader(parent.read_bytes(tid, {first, first + sizeof flags})).u64();
  }
  return (flags & CLONE_VFORK) != 0;
}

// How a thread in `call` waits for `child`; nothing if it waits for something else.
std::optional<ForkWait> way_of_waiting(ProcessAccess& access, pid_t tid, const ProcSyscall& call,
                                       const ProcDir& child) {
  if (is_vfork(access, tid, call)) return ForkWait::vfork;
  const ProcDir& parent = access.dir();
  if (call.number != SYS_read && call.number != SYS_recvfrom && call.number != SYS_recvmsg) {
    return std::nullopt;
  }
  const int fd = static_cast<int>(call.arguments[0]);
  const std::string pipe = parent.read_link(task_path(tid, fmt::format("fd/{}", fd))).value_or("");
  if (pipe.starts_with("socket:")) return ForkWait::other;
  if (!pipe.starts_with("pipe:")) return std::nullopt;
  for (const int end : child.list_ids("fd").value_or({})) {
    if (child.read_link(fmt::format("fd/{}", end)).value_or("") != pipe) continue;
    const std::string info = child.read(fmt::format("fdinfo/{}", end)).value_or("");
    const int flags = number_after<int>(info, "flags:", 8).value_or(0);
    if ((flags & O_ACCMODE) == O_RDONLY) continue;
    return (flags & O_CLOEXEC) != 0 ? ForkWait::exec_pipe : ForkWait::other;
  }
  return std::nullopt;
}

}  // namespace

bool may_wait_for_exec(const KernelCall& call) {
  return is_among(call.syscall, " vfork clone clone3 read recvfrom recvmsg ");
}

std::vector<PendingFork> ForkFinder::find(const ProcessAccess& process,
                                          std::span<const SeenWait> fresh, Nanos now) {
  std::erase_if(pending_, [](const auto& entry) {
    const auto& [tid, pending] = entry;
    return schedstat_of(pending.parent->dir(), tid) != pending.schedstat ||
           !has_not_execed(pending.child->dir());
  });
  if (!std::exchange(looked_, true)) consider_own_parent(process, now);
  for (const SeenWait& seen : fresh) {
    if (may_wait_for_exec(seen.call) && youngest_child(process.dir(), seen.tid) != 0) {
      consider(process.pid(), seen.tid, seen.time);
    }
  }
  std::vector<PendingFork> forks;
  for (auto& [tid, pending] : pending_) {
    pending.fork.until = now;
    read_child(pending, now);
    forks.push_back(pending.fork);
  }
  return forks;
}

void ForkFinder::read_child(Pending& pending, Nanos now) {
  const ProcDir& dir = pending.child->dir();
  const pid_t child = pending.fork.child;
  const auto stat = parse_stat(dir.read("stat").value_or(""));
  if (!stat) return;
  ForkChild& seen = pending.fork.seen;
  seen = {};
  seen.age = age_of(*stat);
  seen.user_time = stat->user_time;
  seen.system_time = stat->system_time;

  const auto before = schedstat_of(dir, child);
  const auto call = sleeping_call(dir, child);
  if (!call) return;
  const SeenWait wait{child, now, {syscall_name(call->number), call->arguments}};
  std::vector<std::string> kernel_stack = parse_kernel_stack(dir.read("stack").value_or(""));
  const std::string wchan = kernel_stack.empty() ? dir.read("wchan").value_or("0") : "0";
  if (wchan != "0") kernel_stack = {wchan};
  std::optional<WaitObject> object;
  if (call->number == SYS_close) {
    const int fd = static_cast<int>(call->arguments[0]);
    object = objects_.of_descriptor(*pending.parent, pending.fork.parent_tid, fd);
    if (object) object->argument = fd;
  } else if (auto found = objects_.find(*pending.child, {&wait, 1}, now); !found.empty()) {
    object = std::move(found[0]);
  }
  if (schedstat_of(dir, child) != before) return;
  seen.syscall = wait.call.syscall;
  seen.kernel_stack = std::move(kernel_stack);
  seen.object = object.value_or(WaitObject{});
}

void ForkFinder::consider(pid_t parent, pid_t tid, Nanos since) {
  auto parent_dir = ProcDir::open(parent);
  if (!parent_dir || pending_.contains(tid)) return;
  const auto schedstat = schedstat_of(*parent_dir, tid);
  const auto call = sleeping_call(*parent_dir, tid);
  const pid_t child = youngest_child(*parent_dir, tid);
  auto child_dir = ProcDir::open(child);
  if (!schedstat || !call || !child_dir || !has_not_execed(*child_dir)) return;
  auto access = std::make_shared<ProcessAccess>(parent, std::move(*parent_dir));
  if (const auto wait = way_of_waiting(*access, tid, *call, *child_dir)) {
    pending_.emplace(tid, Pending{{child, parent, tid, since, since, *wait},
                                  std::move(access),
                                  std::make_shared<ProcessAccess>(child, std::move(*child_dir)),
                                  *schedstat});
  }
}

void ForkFinder::consider_own_parent(const ProcessAccess& process, Nanos now) {
  if (!has_not_execed(process.dir())) return;
  const auto status = process.dir().status();
  if (!status) return;
  // A list of children takes long to read where there are many, and each of them would ask.
  thread_local RecentAnswer<pid_t, std::map<pid_t, pid_t>> recent(std::chrono::milliseconds(20));
  const auto& threads_by_child = recent.to(status->parent, [&] {
    std::map<pid_t, pid_t> found;
    const auto parent = ProcDir::open(status->parent);
    for (const pid_t tid : parent ? parent->list_ids("task").value_or({}) : std::vector<pid_t>())
      found[youngest_child(*parent, tid)] = tid;
    return found;
  });
  if (const auto thread = threads_by_child.find(process.pid()); thread != threads_by_child.end())
    consider(status->parent, thread->second, now);
}

}  // namespace hotstack
