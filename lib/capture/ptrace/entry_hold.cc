#include "capture/ptrace/entry_hold.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "arch/byte_reader.h"
#include "capture/perf/breakpoints.h"
#include "capture/ptrace/stopped.h"
#include "os/parse.h"
#include "os/proc/proc_dir.h"
#include "os/seccomp.h"

namespace hotstack {
namespace {

// A tracer hears of it, and without one it does nothing.
constexpr int kEntrySignal = SIGURG;
constexpr Nanos kLongestLoading = std::chrono::seconds(10);

bool gains_privileges(const std::string& program) {
  const char* path = std::getenv("PATH");
  std::string file = program;
  for (std::string_view rest = path != nullptr ? path : "/bin:/usr/bin";
       program.find('/') == std::string::npos && !rest.empty();) {
    const std::string_view folder = take_until(rest, ':');
    file = std::string(folder.empty() ? "." : folder) + "/" + program;
    if (may_access(file, X_OK)) break;
  }
  struct stat status {};
  return stat(file.c_str(), &status) == 0 &&
         ((status.st_mode & (S_ISUID | S_ISGID)) != 0 ||
          getxattr(file.c_str(), "security.capability", nullptr, 0) > 0);
}

uint64_t auxiliary_value(pid_t pid, uint64_t type) {
  const std::string vector = read_proc_file(pid, "auxv");
  for (ByteReader reader(vector); !reader.empty();) {
    const auto entry = reader.read<Elf64_auxv_t>();
    if (entry.a_type == type) return entry.a_un.a_val;
  }
  return 0;
}

}  // namespace

void EntryHold::attach(pid_t child, const std::string& program) {
  if (filtered_calls().ptrace || (geteuid() != 0 && gains_privileges(program))) return;
  if (ptrace(PTRACE_SEIZE, child, 0, PTRACE_O_TRACEEXEC) == 0) pid_ = child;
}

int EntryHold::await_stop() const {
  const Instant deadline = Clock::now() + kLongestLoading;
  for (bool interrupted = false;; std::this_thread::sleep_for(std::chrono::microseconds(200))) {
    // Its end is left for whoever reaps it.
    siginfo_t event{};
    if (waitid(P_PID, pid_, &event, WEXITED | WNOHANG | WNOWAIT) != 0) return 0;
    if (event.si_pid != 0) return event.si_code == CLD_TRAPPED ? event.si_status : 0;
    if (Clock::now() > deadline && !std::exchange(interrupted, true))
      ptrace(PTRACE_INTERRUPT, pid_, 0, 0);
  }
}

std::optional<int> EntryHold::run_to_signal(Address entry) const {
  uint64_t blocked = 0;
  ptrace(PTRACE_GETSIGMASK, pid_, sizeof blocked, &blocked);
  const auto alarm = signal_at(pid_, entry, kEntrySignal);
  if (!alarm || (blocked >> (kEntrySignal - 1) & 1) != 0) return std::nullopt;
  ptrace(PTRACE_CONT, pid_, 0, 0);
  const int stop = await_stop();
  return stop == kEntrySignal ? std::nullopt : std::optional(stop);
}

// On aarch64 the kernel steps over a perf event's breakpoint with all of them turned off. A stop
// would cancel that step, and leave them off for good. ptrace's own breakpoints take no step.
std::optional<int> EntryHold::run_to_trap(Address entry) const {
  constexpr uint64_t kOnInstructionInUserCode = 0x1e5;
  const auto set = [&](uint64_t control) {
    std::array<uint64_t, 3> state{0, entry.value, control};
    iovec place{state.data(), sizeof state};
    return ptrace(PTRACE_SETREGSET, pid_, NT_ARM_HW_BREAK, &place) == 0;
  };
  if (!set(kOnInstructionInUserCode)) return std::nullopt;
  ptrace(PTRACE_CONT, pid_, 0, 0);
  const int stop = await_stop();
  set(kOnInstructionInUserCode & ~uint64_t{1});
  const auto stopped = read_registers(pid_);
  return stop == SIGTRAP && stopped && stopped->registers.pc() == entry ? std::nullopt
                                                                        : std::optional(stop);
}

void EntryHold::run_to_entry() {
  if (!holds()) return;
  int stop = await_stop();
  if (stop >> 8 == PTRACE_EVENT_EXEC) {
    // A static program begins at its entry point.
    if (auxiliary_value(pid_, AT_BASE) == 0) return;
    const Address entry{auxiliary_value(pid_, AT_ENTRY)};
    const std::optional<int> other =
        kElfMachine == EM_AARCH64 ? run_to_trap(entry) : run_to_signal(entry);
    if (!other) return;
    stop = *other;
  }
  // Any other signal is the command's own.
  ptrace(PTRACE_DETACH, std::exchange(pid_, 0), 0, stop >> 8 == 0 ? stop : 0);
}

void EntryHold::release() {
  if (holds()) ptrace(PTRACE_DETACH, std::exchange(pid_, 0), 0, 0);
}

}  // namespace hotstack
