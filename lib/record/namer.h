#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "os/semaphore.h"
#include "os/watched_thread.h"
#include "record/file_hazards.h"
#include "record/outbox.h"
#include "symbolize/kernel_symbols.h"
#include "symbolize/module_source.h"

namespace hotstack {

// Names places on a thread of its own, while sampling goes on. It lasts as long as the process.
class Namer {
 public:
  struct Request {
    uint32_t place = 0;
    std::shared_ptr<const ModuleSource> module;  // null for the kernel
    uint64_t device = 0;
    uint64_t address = 0;
  };

  explicit Namer(Outbox& outbox) : outbox_(outbox), thread_([this] { run(); }) {}

  // From any thread; it never waits.
  void ask(Request request);
  // Takes no more requests. `done` is posted when all have been answered.
  void finish(std::function<void()> done);
  // Replaces a stuck thread. One thread calls this regularly.
  void check() { thread_.check(); }

 private:
  struct NamedModule;

  void run();
  void answer(const Request& request);

  Outbox& outbox_;
  std::mutex mutex_;
  std::deque<Request> requests_;
  std::function<void()> done_;
  Semaphore wake_;

  std::map<std::shared_ptr<const ModuleSource>, std::shared_ptr<NamedModule>> modules_;
  std::map<uint64_t, FileHazards> filesystems_;
  std::optional<KernelSymbols> kernel_;
  WatchedThread thread_;
};

}  // namespace hotstack
