// Parsers for the files of /proc. They take any bytes, and answer nothing to what is not the
// format.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arch/address.h"
#include "os/clock.h"

namespace hotstack {

struct ProcStat {
  std::string name;
  char state = '?';
  pid_t parent = 0;
  uint32_t flags = 0;
  uint64_t page_faults = 0;
  Nanos user_time{};
  Nanos system_time{};
  uint64_t start_ticks = 0;  // with the pid, it tells a process from a later one
  int cpu = 0;               // where it last ran
  bool realtime = false;     // by its own policy, or by a lock that lends it another's priority
  uint64_t threads = 0;      // of its process
  // Bit N-1 stands for signal N, of the first 31.
  uint64_t blocked_signals = 0;
  uint64_t ignored_signals = 0;  // also by default, as SIGCHLD and SIGWINCH are

  bool dead() const { return state == 'Z' || state == 'X'; }
  // PF_IO_WORKER. Older kernels set the same bit for a thread that runs a virtual CPU.
  bool io_worker() const { return (flags & 0x10) != 0 && name.starts_with("iou-"); }
  bool exiting() const { return (flags & 0x4) != 0; }               // PF_EXITING
  bool forked_without_exec() const { return (flags & 0x40) != 0; }  // PF_FORKNOEXEC
};
std::optional<ProcStat> parse_stat(std::string_view text);
// The time since the process was forked.
Nanos age_of(const ProcStat& stat);

// Unlike `stat`, `status` takes no lock that an exec holds, so reading it never blocks.
struct ProcStatus {
  std::string name;
  char state = '?';
  pid_t process = 0;
  pid_t parent = 0;
  pid_t tracer = 0;
  std::vector<pid_t> namespace_ids;  // from our pid namespace inward
  uint32_t threads = 0;
  bool has_memory = false;  // false for kernel threads and threads that have exited
  std::optional<uint64_t> preemptions;
  uint64_t sleeps = 0;  // a stop counts as one

  bool dead() const { return state == 'Z' || state == 'X'; }
  // For a main thread. It is dead while others run on, and for a moment while another calls exec.
  bool process_ended() const { return dead() && threads <= 1; }
  // The id by which the thread knows itself, given the one that it has for us.
  pid_t own_id(pid_t id) const { return inner_id() != 0 ? inner_id() : id; }
  // The id that the thread has in its own pid namespace, or 0 if that is ours.
  pid_t inner_id() const { return namespace_ids.size() > 1 ? namespace_ids.back() : 0; }
};
std::optional<ProcStatus> parse_status(std::string_view text);

// Changes whenever the thread has been on a CPU.
struct Schedstat {
  Nanos cpu_time{};
  uint64_t timeslices = 0;

  bool operator==(const Schedstat&) const = default;
};
std::optional<Schedstat> parse_schedstat(std::string_view text);

// What `read`, `write` and their kin have moved. The calls for sockets alone are not counted.
struct ProcIo {
  struct Transfers {
    uint64_t calls = 0;
    uint64_t bytes = 0;
  };

  Transfers read;
  Transfers written;
  uint64_t bytes_for_disks = 0;  // of those written
};
std::optional<ProcIo> parse_io(std::string_view text);

struct ProcSyscall {
  bool running = false;  // if so, nothing else is known
  int number = -1;       // -1: blocked outside a system call, as in a page fault
  std::array<uint64_t, 6> arguments{};
  Address sp;
  Address pc;
};
std::optional<ProcSyscall> parse_syscall(std::string_view text);

// Takes " (deleted)" off the end of a path, and returns whether it was there.
bool strip_deleted(std::string_view& path);

struct Mapping {
  AddressRange range;
  bool readable = false;
  bool executable = false;
  uint64_t offset = 0;
  uint64_t device = 0;
  uint64_t inode = 0;
  std::string path;  // without " (deleted)"
  bool deleted = false;
  bool moved = false;  // see claim_moved_code
};
// In address order. Lines that are not mappings are left out.
std::vector<Mapping> parse_maps(std::string_view text);

// The functions of a `stack` file, innermost first.
std::vector<std::string> parse_kernel_stack(std::string_view text);

// Ids set apart by blanks, as in `children`.
std::vector<pid_t> parse_ids(std::string_view text);

}  // namespace hotstack
