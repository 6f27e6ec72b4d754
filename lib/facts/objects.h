#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "facts/seen_wait.h"
#include "profile/process_facts.h"

namespace hotstack {

// Tells which file, pipe or socket a waiting thread's system call is on. It touches no filesystem
// of the target's: that may be the very thing that hangs.
class ObjectFinder {
 public:
  // Whether `call` is on one thing, which a descriptor or a path names.
  static bool has_object(const KernelCall& call);
  // As its first argument.
  static bool takes_descriptor(const KernelCall& call);
  // Which of its arguments is a path, if any.
  static std::optional<size_t> path_argument(const KernelCall& call);

  // The objects of those of `waits` that still go on.
  std::vector<WaitObject> find(ProcessAccess& process, std::span<const SeenWait> waits, Nanos now);

  // What a descriptor of the process stands for now.
  std::optional<WaitObject> of_descriptor(ProcessAccess& process, pid_t tid, int fd);

 private:
  struct Reading;

  std::optional<WaitObject> of_descriptor(Reading& reading, pid_t tid, int fd);
  std::string socket_name(Reading& reading, pid_t tid, const std::string& link,
                          const std::string& target);

  std::unordered_map<uint64_t, std::string> sockets_;  // their names, by inode
};

}  // namespace hotstack
