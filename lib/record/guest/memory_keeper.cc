#include "record/guest/memory_keeper.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <new>

#include "os/limits/own_limits.h"
#include "os/limits/spare_memory.h"

namespace hotstack {
namespace {

constexpr size_t kSmallStack = 1 << 20;
constexpr int64_t kPressingRoom = 16 << 20;
// The namer's time to drop its caches.
constexpr Nanos kTimeToShrink = std::chrono::milliseconds(150);

void set_thread_stack_size(size_t size) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

// The sampler keeps the files of threads open as far as this limit goes.
size_t limit_open_files(std::optional<uint64_t> memory, size_t targets) {
  constexpr size_t kFewest = 128;
  const size_t allowed = raise_open_file_limit();
  if (!memory) return allowed;
  const size_t most = std::min(allowed, kFewest + 2 * targets + *memory / 8 / kMemoryPerOpenFile);
  const rlimit limit{most, most};
  setrlimit(RLIMIT_NOFILE, &limit);
  return most;
}

}  // namespace

void shape_worker(const Share& share, size_t targets) {
  // Once there are threads, each doubling of the table of descriptors waits many milliseconds for
  // RCU.
  const size_t table = std::min<size_t>(limit_open_files(share.memory(), targets), 32768);
  const Fd last(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, table - 1));

  if (share.is_tight() || own_memory_limit()) {
    // Each further heap reserves 64 MiB of addresses, and keeps free memory of its own.
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    mallopt(M_TRIM_THRESHOLD, 512 << 10);
    if (!own_memory_limit()) return;
    set_thread_stack_size(kSmallStack);
    std::set_new_handler([] {
      note_shortage(Errno{ENOMEM});
      throw std::bad_alloc();
    });
    return;
  }
  // Copies of stacks must not cost a stop fresh pages from the kernel.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  // Each growth of a heap takes the lock on our address space, which the other threads wait for.
  mallopt(M_TOP_PAD, 16 << 20);
}

MemoryKeeper::MemoryKeeper(const Share& share, pid_t front, bool unattended, Outbox& outbox)
    : share_(share),
      front_(front),
      unattended_(unattended),
      outbox_(outbox),
      front_at_start_(share.memory() ? memory_held_by(front) : 0) {
  check();
}

MemoryKeeper::Verdict MemoryKeeper::check() {
  report_losses();
  if (Clock::now() < next_check_) return Verdict::go_on;
  const uint64_t addresses = address_space_left();
  // Threads that cannot be started are done without in silence.
  if (addresses < 2 * kSmallStack) note_shortage(Errno{ENOMEM});
  if (share_.memory()) return weigh(addresses);
  set_spare_memory(addresses);
  return Verdict::go_on;
}

MemoryKeeper::Verdict MemoryKeeper::weigh(uint64_t addresses) {
  // To write the result, the front needs up to six times its profile again. The writer of an
  // incident is a process of its own, which the OOM killer takes first.
  const uint64_t copies_to_write = unattended_ ? 2 : 6;
  const uint64_t front = memory_held_by(front_);
  const auto held = static_cast<int64_t>(front + memory_held_by(getpid()));
  const auto to_come =
      static_cast<int64_t>(copies_to_write * (front - std::min(front, front_at_start_)));
  const auto now = share_.cgroups().memory();
  const int64_t in_share = static_cast<int64_t>(*share_.memory()) - held - to_come;
  const int64_t room =
      now ? std::min(in_share, (static_cast<int64_t>(now->left) - held) / 2 - to_come) : in_share;

  const uint64_t spare = std::max<int64_t>(room, 0);
  bound_by_cgroup_ = spare <= addresses;
  set_spare_memory(std::min(spare, addresses));
  pressed_ = room < kPressingRoom && !unattended_;
  if (spare > Share::kAmpleMemory) next_check_ = Clock::now() + std::chrono::seconds(1);

  if (room >= 0) {
    over_since_.reset();
  } else if (!over_since_) {
    over_since_ = Clock::now();
    return Verdict::drop_caches;
  } else if (Clock::now() - *over_since_ > kTimeToShrink && (in_share < 0 || !unattended_)) {
    // A job that runs out of memory is just what a watch is for, so only its own growth ends that.
    return Verdict::end_sampling;
  }
  return Verdict::go_on;
}

void MemoryKeeper::report_losses() {
  if (memory_was_denied() && !std::exchange(told_of_denial_, true)) {
    const std::string loss =
        "debug information was left unread to save memory, so lines, inlined calls or names may be "
        "missing";
    outbox_.send(message::Warning{bound_by_cgroup_ ? share_.blame_memory(loss)
                                                   : with_limit_behind(Errno{ENOMEM}, loss)});
  }
  if (const std::string limit = take_shortage();
      !limit.empty() && !std::exchange(told_of_shortage_, true)) {
    outbox_.send(message::Failure{"some stacks or names may be missing: " + limit});
  }
}

}  // namespace hotstack
