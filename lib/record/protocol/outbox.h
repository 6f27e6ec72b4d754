#pragma once

#include <mutex>
#include <string>

#include "os/fd.h"
#include "record/protocol/messages.h"

namespace hotstack {

// The worker's messages on their way to the front. Any thread may send, and never waits for the
// front; the supervisor alone flushes.
class Outbox final : public WalkSink {
 public:
  void send(const Message& message);
  void report(const WalkEvent& event) override;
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
