#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <variant>

#include "os/tasks/semaphore.h"
#include "os/tasks/watched_thread.h"
#include "symbolize/kernel_symbols.h"
#include "walk/events.h"
#include "walk/file_namer.h"
#include "walk/generated_namer.h"
#include "walk/value_reader.h"
#include "walk/walk_options.h"

namespace hotstack {

// Names places on a thread of its own, while sampling goes on. It lasts as long as the process.
class Namer {
 public:
  struct KernelPlace {
    uint32_t place = 0;
    uint64_t address = 0;
  };
  struct RuntimePlace {
    uint32_t place = 0;
    std::function<std::vector<Frame>()> naming;
    std::shared_ptr<Hazard> hazard;  // one for each process
  };
  // An answer to the front goes out when all that was asked before it has been named.
  using Request = std::variant<FilePlace, GeneratedPlace, KernelPlace, RuntimePlace, UnusedFile,
                               ValueRequest, message::Answered>;

  Namer(WalkSink& sink, const WalkOptions& options)
      : sink_(sink), files_(sink, options), thread_([this] { run(); }) {}

  // From any thread; it never waits.
  void ask(Request request);
  // Takes no more requests. `done` is posted when all have been answered.
  void finish(std::function<void()> done);
  // Soon frees what it has read of files. From any thread.
  void drop_caches();
  // Replaces a stuck thread. One thread calls this regularly.
  void check() { thread_.check(); }

 private:
  struct Generated;

  void run();
  void free_caches();
  void answer(const FilePlace& place) { files_.name(place); }
  void answer(UnusedFile file) { files_.close(std::move(file)); }
  void answer(ValueRequest request);
  void answer(const GeneratedPlace& place);
  void answer(const KernelPlace& place);
  void answer(const RuntimePlace& place);
  void answer(const message::Answered& answered);
  void retry_generated(GeneratedNamer::Try which);

  WalkSink& sink_;
  std::mutex mutex_;
  std::deque<Request> requests_;
  std::function<void()> done_;
  std::atomic<bool> to_drop_ = false;
  Semaphore wake_;
  // A dump is as fast as its first files are read beside the sampling.
  const Instant steered_until_ = Clock::now() + std::chrono::milliseconds(100);
  bool steered_ = false;

  FileNamer files_;
  std::optional<ValueRequest> unfinished_;
  std::map<std::shared_ptr<ProcessAccess>, std::shared_ptr<Generated>> generated_;
  Instant next_retry_{};
  std::optional<KernelSymbols> kernel_;
  WatchedThread thread_;
};

}  // namespace hotstack
