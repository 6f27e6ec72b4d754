#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "profile/profile.h"

namespace hotstack {

enum class WaitKind : uint8_t {
  unknown,
  lock,
  condition,  // also a semaphore, a barrier, or a futex of unknown use
  child,      // a process or a thread
  timer,
  signal,
  events,      // on many descriptors at once
  connection,  // from a client
  descriptor,
  other,
};

// What a thread waits for, in words that follow "waiting".
struct Wait {
  WaitKind kind = WaitKind::unknown;
  std::string what;                    // `to read from a socket`; empty if it is not known
  std::string which;                   // `TCP 10.0.0.1:4000 to 10.0.0.2:5432`; may be empty
  const WaitObject* object = nullptr;  // in the profile
  const RuntimeWait* told = nullptr;   // by the language's runtime
  Nanos since{};                       // of that
  bool restless = false;
  bool reads = false;  // from one descriptor

  bool is_on(ObjectKind one) const { return object != nullptr && object->kind == one; }
  std::string words() const { return which.empty() ? what : what + " (" + which + ")"; }
};

// Some of the words of a Wait.
inline constexpr std::string_view kOnCondition = "on a condition variable";
inline constexpr std::string_view kAtBarrier = "at a barrier";
inline constexpr std::string_view kForFuture = "for a future";
inline constexpr std::string_view kOnLatch = "on a latch";
inline constexpr std::string_view kToSend = "to send on a channel";
inline constexpr std::string_view kOnFutex = "on a futex";

// Whether the lock that the stack waits for is the C library's own, and not one that the program
// has asked it to take.
bool is_inside_library(const Profile& profile, StackId stack);
// The lock at `address`, for which `run` waits: `books_mu`, `lock 0x55d0c0`, `the lock of stderr`.
std::string lock_words(const Profile& profile, const Process& process, const Run& run,
                       uint64_t address);

std::string lock_as_told(const RuntimeWait& told, const Process& process);
Wait wait_as_told(const RuntimeWait& told, const Process& process, std::string_view noun);

// What a thread in that system call waits for, if it waits.
WaitKind kind_of_call(std::string_view syscall);

struct WaitRule;

// Tells what the runs of a profile wait for, from their system call, their innermost frames and
// the facts of their process.
class Waits {
 public:
  // `profile` must outlive this, unchanged.
  explicit Waits(const Profile& profile);

  // Equal waits of a thread have one address.
  const Wait& of(const Thread& thread, const Run& run);
  // Null unless it was waiting for a lock that tells its owner at the last reading.
  const MutexWait* latest_mutex_wait(const Thread& thread) const;

 private:
  using ThreadKey = std::pair<uint32_t, pid_t>;

  const Wait* told_of(const Thread& thread, const Run& run);
  const WaitObject* object_of(const Thread& thread, const Run& run) const;
  const MutexWait* mutex_of(const Thread& thread, const Run& run) const;

  const Profile& profile_;
  std::multimap<std::pair<ThreadKey, uint64_t>, const WaitObject*> objects_;
  std::map<ThreadKey, const MutexWait*> mutexes_;
  std::map<ThreadKey, Wait> told_;
  std::deque<Wait> of_groups_;
  std::map<ThreadKey, const Wait*> of_tasks_;
  bool knows_tasks_ = false;
  std::map<std::pair<StackId, int>, const WaitRule*> rules_;
  std::map<std::tuple<uint32_t, StackId, CallId, const WaitObject*, const MutexWait*>, Wait> known_;
};

}  // namespace hotstack
