#include "capture/x86_64.h"

#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "capture/registers.h"

namespace hotstack {
namespace {

constexpr uint64_t kUserCodeSegment = 0x33;  // 64-bit code; 32-bit calls have other numbers
constexpr int kEpollPwait2 = 441;
// The kernel's own code for "call again, unless a handler runs".
constexpr int64_t kRestartUnlessHandled = -514;

// signal(7) lists these. `close` also gives EINTR, but has done its work by then.
constexpr std::array kInterruptedByStops = {
    SYS_epoll_wait, SYS_epoll_pwait,  kEpollPwait2,       SYS_rt_sigtimedwait, SYS_semop,
    SYS_semtimedop, SYS_io_getevents, SYS_io_uring_enter, SYS_accept,          SYS_accept4,
    SYS_connect,    SYS_recvfrom,     SYS_recvmsg,        SYS_recvmmsg,        SYS_sendto,
    SYS_sendmsg,    SYS_sendmmsg,     SYS_read,           SYS_readv,           SYS_write,
    SYS_writev,     SYS_preadv2,      SYS_pwritev2,       SYS_sendfile,        SYS_splice};

}  // namespace

Registers registers_of(const user_regs_struct& stopped) {
  const user_regs_struct& r = stopped;
  Registers registers;
  unsigned number = 0;
  for (const uint64_t value : {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9,
                               r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip}) {
    registers.set(number++, value);
  }
  return registers;
}

Registers registers_of(const ProcSyscall& asleep) {
  constexpr std::array<unsigned, 6> kArguments = {5, 4, 1, 10, 8, 9};  // rdi rsi rdx r10 r8 r9
  Registers registers;
  registers.set(kStackPointer, asleep.sp.value);
  registers.set(kProgramCounter, asleep.pc.value);
  for (size_t i = 0; asleep.number >= 0 && i < kArguments.size(); ++i) {
    registers.set(kArguments[i], asleep.arguments[i]);
  }
  return registers;
}

Registers registers_of(std::span<const uint64_t, kPerfRegisterCount> sampled) {
  // rax rbx rcx rdx rsi rdi rbp rsp rip r8 ... r15
  constexpr std::array<unsigned, kPerfRegisterCount> kNumbers = {0, 3, 2,  1,  4,  5,  6,  7, 16,
                                                                 8, 9, 10, 11, 12, 13, 14, 15};
  Registers registers;
  for (size_t i = 0; i < kNumbers.size(); ++i) registers.set(kNumbers[i], sampled[i]);
  return registers;
}

Registers before_call(Registers registers, Address return_address) {
  registers.set(kProgramCounter, return_address.value - 1);
  registers.set(kStackPointer, registers.sp().value + sizeof(uint64_t));
  return registers;
}

int syscall_of(const user_regs_struct& stopped) {
  const auto number = static_cast<int64_t>(stopped.orig_rax);
  return stopped.cs == kUserCodeSegment && number >= 0 ? static_cast<int>(number) : -1;
}

bool was_woken_in_call(const user_regs_struct& stopped) {
  // The kernel's own codes for "call again".
  const auto result = static_cast<int64_t>(stopped.rax);
  return syscall_of(stopped) >= 0 && (result == -EINTR || (result <= -512 && result >= -516));
}

std::array<uint64_t, 6> arguments_of(const user_regs_struct& stopped) {
  return {stopped.rdi, stopped.rsi, stopped.rdx, stopped.r10, stopped.r8, stopped.r9};
}

std::string_view syscall_entered_at(std::string_view function) {
  // Which of these wrappers is left depends on what the kernel's compiler inlined. For a call
  // without arguments they are all one function, which may bear the 32-bit name.
  for (const std::string_view entry : {"__x64_sys_", "__ia32_sys_", "__se_sys_", "__do_sys_"}) {
    if (function.starts_with(entry)) return function.substr(entry.size());
  }
  return "";
}

std::optional<RegisterPatch> undo_interruption(const user_regs_struct& stopped) {
  if (static_cast<int64_t>(stopped.rax) != -EINTR ||
      std::ranges::count(kInterruptedByStops, syscall_of(stopped)) == 0) {
    return std::nullopt;
  }
  return RegisterPatch{offsetof(user_regs_struct, rax),
                       static_cast<uint64_t>(kRestartUnlessHandled)};
}

}  // namespace hotstack
