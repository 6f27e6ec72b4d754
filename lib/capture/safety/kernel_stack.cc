#include "capture/safety/kernel_stack.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "arch/kernel_interface.h"
#include "os/fd.h"

namespace hotstack {
namespace {

using namespace std::string_view_literals;

// The last steps before user code, at which the kernel gives way.
constexpr std::array kExitFunctions = {"irqentry_exit"sv, "exit_to_user_mode"sv,
                                       "syscall_exit_to_user_mode"sv, "do_notify_resume"sv,
                                       "arm64_exit_to_user_mode"sv};

// Calls that ignore a pending signal, or that start again by themselves. Those that open or look up
// a path are not among them, since FUSE passes the interruption on to its server.
constexpr std::array kHarmlessCalls = {
    "futex"sv,         "nanosleep"sv,      "clock_nanosleep"sv, "sched_yield"sv, "poll"sv,
    "ppoll"sv,         "select"sv,         "pselect6"sv,        "epoll_wait"sv,  "epoll_pwait"sv,
    "epoll_ctl"sv,     "wait4"sv,          "waitid"sv,          "mmap"sv,        "mmap_pgoff"sv,
    "munmap"sv,        "mremap"sv,         "mprotect"sv,        "madvise"sv,     "brk"sv,
    "clock_gettime"sv, "rt_sigprocmask"sv, "rt_sigtimedwait"sv, "epoll_pwait2"sv};
// The same, by a function inside: plain reads of pipes, and buffered I/O on files.
constexpr std::array kHarmlessFunctions = {"pipe_read"sv,
                                           "anon_pipe_read"sv,
                                           "eventfd_read"sv,
                                           "eventfd_write"sv,
                                           "filemap_read"sv,
                                           "shmem_file_read_iter"sv,
                                           "generic_perform_write"sv,
                                           "iomap_file_buffered_write"sv,
                                           "btrfs_buffered_write"sv};
constexpr std::array kPlainTransfers = {"vfs_read"sv, "vfs_readv"sv, "vfs_write"sv, "vfs_writev"sv};
constexpr std::array kSocketCalls = {"sendto"sv,  "sendmsg"sv, "recvfrom"sv,
                                     "recvmsg"sv, "accept"sv,  "accept4"sv};
constexpr std::array kSocketFunctions = {"sock_read_iter"sv, "sock_write_iter"sv};

bool is_exit(std::string_view function) {
  return std::ranges::any_of(kExitFunctions, [&](auto name) { return function.starts_with(name); });
}

bool has_any(std::span<const std::string> functions, std::span<const std::string_view> names) {
  return std::ranges::any_of(functions, [&](std::string_view function) {
    // The compiler's copies of a function have endings such as .constprop.0.
    return std::ranges::count(names, function.substr(0, function.find('.'))) > 0;
  });
}

Position position_in_call(std::span<const std::string> inside) {
  // One that we have just let go may not have had a CPU since.
  if ((!inside.empty() && std::ranges::all_of(inside, is_exit)) ||
      has_any(inside, std::array{"ptrace_stop"sv})) {
    return Position::user_code;
  }
  const std::string_view call = syscall_among(inside);
  const bool plain = has_any(inside, kPlainTransfers);
  // With no frame inside, it was entering, leaving, or in the scheduler's own code.
  if (inside.empty() || std::ranges::count(kHarmlessCalls, call) > 0 ||
      (plain && has_any(inside, kHarmlessFunctions))) {
    return Position::harmless_call;
  }
  const bool on_socket =
      std::ranges::count(kSocketCalls, call) > 0 || (plain && has_any(inside, kSocketFunctions));
  return on_socket ? Position::socket_call : Position::other_call;
}

}  // namespace

bool kernel_stacks_readable() {
  static const bool readable = !read_file("/proc/thread-self/stack").value_or("").empty();
  return readable;
}

Position position_of(std::span<const std::string> functions) {
  while (!functions.empty() && kernel_entry_at(functions.back()) == KernelEntry::any) {
    functions = functions.first(functions.size() - 1);
  }
  if (functions.empty()) return Position::unknown;
  const KernelEntry entry = kernel_entry_at(functions.back());
  if (entry == KernelEntry::fault) return Position::user_code;
  while (!functions.empty() && kernel_entry_at(functions.back()) == entry) {
    functions = functions.first(functions.size() - 1);
  }
  if (entry == KernelEntry::system_call) return position_in_call(functions);
  // An interrupt inside a call has the call's frames below it, unless the kernel lost track there.
  const bool from_user = entry == KernelEntry::interrupt &&
                         std::ranges::any_of(functions, is_exit) &&
                         std::ranges::none_of(functions, [](const std::string& function) {
                           return kernel_entry_at(function) == KernelEntry::system_call;
                         });
  return from_user ? Position::user_code : Position::unknown;
}

std::vector<std::string> without_preemption(std::vector<std::string> functions) {
  const auto work = std::ranges::find_if_not(functions, [](const std::string& function) {
    return is_exit(function) || function.starts_with("preempt_schedule") ||
           kernel_entry_at(function) == KernelEntry::interrupt;
  });
  functions.erase(functions.begin(), work);
  return functions;
}

}  // namespace hotstack
