#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace hotstack::test {

inline void install_filter(std::vector<sock_filter> code) {
  const sock_fprog program{static_cast<uint16_t>(code.size()), code.data()};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

// For Child: makes one system call fail, as a container's seccomp profile does, or fatal.
inline std::function<void()> forbid(uint32_t call, uint32_t verdict = SECCOMP_RET_ERRNO | EPERM) {
  return [=] {
    install_filter({BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
                    BPF_STMT(BPF_RET | BPF_K, verdict),
                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)});
  };
}

// For Child: refuses a perf ring of more bytes, as the limit on locked memory does.
inline std::function<void()> forbid_rings_over(uint32_t size) {
  return [=] {
    install_filter({BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 5),
                    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[3])),
                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MAP_SHARED, 0, 3),
                    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[1])),
                    BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, size, 0, 1),
                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)});
  };
}

}  // namespace hotstack::test
