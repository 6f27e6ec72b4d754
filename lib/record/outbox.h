#pragma once

#include <mutex>
#include <string>

#include "os/fd.h"
#include "record/messages.h"

namespace hotstack {

// The worker's messages on their way to the front. Any thread may send, and never waits for the
// front; the supervisor alone flushes.
class Outbox {
 public:
  void send(const Message& message);
  // Writes what the socket takes without blocking, and returns how many bytes are left.
  size_t flush(const Fd& socket);
  // Instead of `flush`, where the reader is in the same process.
  std::string take();

 private:
  std::mutex mutex_;
  std::string queued_;
  std::string writing_;
  size_t written_ = 0;
};

}  // namespace hotstack
