#include "capture/safety/kernel_stack.h"

#include <gtest/gtest.h>

#include "os/parse.h"

namespace hotstack {
namespace {

std::vector<std::string> functions_in(std::string_view text) {
  std::vector<std::string> functions;
  while (!text.empty()) functions.emplace_back(take_word(text));
  return functions;
}

Position in_call(const std::string& inside) {
  return position_of(functions_in(inside + " do_syscall_64 entry_SYSCALL_64_after_hwframe"));
}

// The stacks are as Linux 6.1, 6.12 with full preemption, and 7.3 gave them.
TEST(KernelStack, ShowsUserCode) {
  for (const char* stack :
       {"exit_to_user_mode_prepare irqentry_exit_to_user_mode asm_sysvec_apic_timer_interrupt",
        "asm_sysvec_apic_timer_interrupt irqentry_exit_to_user_mode "
        "asm_sysvec_apic_timer_interrupt",
        "irqentry_exit asm_common_interrupt",
        "lock_mm_and_find_vma do_user_addr_fault exc_page_fault asm_exc_page_fault"}) {
    EXPECT_EQ(position_of(functions_in(stack)), Position::user_code) << stack;
  }
  EXPECT_EQ(in_call("exit_to_user_mode_prepare syscall_exit_to_user_mode"), Position::user_code);
  EXPECT_EQ(in_call("exit_to_user_mode_loop"), Position::user_code);
  EXPECT_EQ(in_call("ptrace_stop do_jobctl_trap get_signal exit_to_user_mode_loop"),
            Position::user_code);
}

TEST(KernelStack, TellsCallsApart) {
  EXPECT_EQ(in_call("do_epoll_wait __x64_sys_epoll_wait"), Position::harmless_call);
  EXPECT_EQ(in_call("generic_perform_write shmem_file_write_iter vfs_write __x64_sys_pwrite64"),
            Position::harmless_call);
  EXPECT_EQ(in_call("tcp_sendmsg_locked tcp_sendmsg sock_write_iter vfs_write ksys_write"),
            Position::socket_call);
  for (const char* inside :
       {"asm_sysvec_apic_timer_interrupt rep_movs_alternative pipe_write vfs_write ksys_write",
        "read_zero vfs_read ksys_read", "tty_wait_until_sent tty_ioctl __x64_sys_ioctl",
        "generic_perform_write iter_file_splice_write do_sendfile __x64_sys_sendfile64"}) {
    EXPECT_EQ(in_call(inside), Position::other_call) << inside;
  }
}

TEST(KernelStack, ProvesNothingInAnyOtherShape) {
  for (const char* stack : {"", "ret_from_fork_asm", "asm_sysvec_apic_timer_interrupt",
                            "pipe_write vfs_write", "irqentry_exit"}) {
    EXPECT_EQ(position_of(functions_in(stack)), Position::unknown) << stack;
  }
}

TEST(KernelStack, LosesTheFramesOfThePreemption) {
  EXPECT_EQ(
      without_preemption(functions_in("asm_sysvec_apic_timer_interrupt pipe_write vfs_write")),
      functions_in("pipe_write vfs_write"));
}

}  // namespace
}  // namespace hotstack
