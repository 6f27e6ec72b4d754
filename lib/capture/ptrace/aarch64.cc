// Here a call's result takes the place of its first argument, and the kernel has settled whether to
// make the call again before a tracer sees the thread.
#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "capture/ptrace/stopped.h"
#include "os/keyed_text.h"
#include "os/proc/proc_dir.h"

namespace hotstack {
namespace {

// The kernel keeps the first argument of a thread's latest call, but tells it only at a stop whose
// record says that it is for seccomp. So the record says that for a moment.
std::optional<uint64_t> latest_first_argument(pid_t tid) {
  siginfo_t real{};
  if (ptrace(PTRACE_GETSIGINFO, tid, nullptr, &real) != 0) return std::nullopt;
  siginfo_t for_seccomp = real;
  for_seccomp.si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8;
  if (ptrace(PTRACE_SETSIGINFO, tid, nullptr, &for_seccomp) != 0) return std::nullopt;
  __ptrace_syscall_info call{};
  ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof call, &call);
  ptrace(PTRACE_SETSIGINFO, tid, nullptr, &real);
  return call.op == PTRACE_SYSCALL_INFO_SECCOMP ? std::optional(call.seccomp.args[0])
                                                : std::nullopt;
}

// After a handler, the latest call is the return from it. The kernel has then left the registers in
// a frame below the stack pointer, unless the handler had a stack of its own.
bool may_be_back_from_handler(pid_t tid, const user_regs_struct& user) {
  constexpr uint64_t kSignalFrameDepth = 4704;
  const uint64_t saved = user.sp - kSignalFrameDepth + kSignalRegistersOffset;
  const auto is_saved = [&](unsigned number, uint64_t value) {
    const uint64_t word = ptrace(PTRACE_PEEKDATA, tid, saved + number * kSlotSize, nullptr);
    return word == value;
  };
  return is_saved(kProgramCounter, user.pc) && is_saved(0, user.regs[0]);
}

// Without a handler, only the waits for events and signals fail with EINTR, and calls on sockets.
bool could_fail_so(pid_t tid, int syscall, uint64_t first_argument) {
  std::array<char, 32> target{};
  const std::string link = fmt::format("/proc/{}/fd/{}", tid, static_cast<int>(first_argument));
  const std::string_view kind(
      target.data(), std::max<ssize_t>(readlink(link.c_str(), target.data(), target.size()), 0));
  switch (syscall) {
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
      return kind == "anon_inode:[eventpoll]";
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
      return kind.starts_with("socket:") || kind.starts_with("/dev/");
    default:
      return true;
  }
}

}  // namespace

std::optional<StoppedThread> read_stopped(pid_t tid) {
  std::optional<StoppedThread> stopped = read_registers(tid);
  if (!stopped || stopped->syscall < 0 || stopped->registers.get(kFirstCallArgument))
    return stopped;
  if (may_be_back_from_handler(tid, stopped->user)) return stopped;
  const auto first = latest_first_argument(tid);
  const bool sound =
      first && (stopped->result != -EINTR || could_fail_so(tid, stopped->syscall, *first));
  if (sound) stopped->registers.set(kFirstCallArgument, first);
  return stopped;
}

void restart_call(pid_t tid, const StoppedThread& stopped, int signal) {
  const std::string status = read_proc_file(tid, "status");
  const auto mask = [&](std::string_view key) { return number_after(status, key, 16).value_or(0); };
  const uint64_t pending = (mask("SigPnd:") | mask("ShdPnd:")) & ~mask("SigBlk:");
  const uint64_t coming = pending | (signal != 0 ? uint64_t{1} << (signal - 1) : 0);
  if ((coming & mask("SigCgt:")) != 0) return;
  // This ends a mask that the call had set, so a later signal is one that came just before it.
  if (uint64_t blocked = 0; ptrace(PTRACE_GETSIGMASK, tid, sizeof blocked, &blocked) == 0) {
    ptrace(PTRACE_SETSIGMASK, tid, sizeof blocked, &blocked);
  }
  write_registers(tid, calling(stopped.user, stopped.syscall, arguments_of(stopped.registers)));
}

}  // namespace hotstack
