#pragma once

#include "facts/channels/awaited.h"
#include "facts/channels/holders.h"
#include "facts/channels/open_files.h"

namespace hotstack {

// Finds who has the other end of one process's descriptors.
struct FarEndFinder {
  const ProcDir& process;
  pid_t pid;
  pid_t tid;
  const SocketTable& sockets;
  HolderIndex& holders;

  // Those that could let a read go on, or else a write.
  FarEnd of_pipe(const OpenFile& file, bool reading) const;
  // A Unix socket that is trying to connect has no address yet, so that is `connects_to`.
  FarEnd of_socket(const OpenFile& file, const std::string& connects_to) const;
  FarEnd of_lock(const OpenFile& file, const FileLock& wanted) const;
};

}  // namespace hotstack
