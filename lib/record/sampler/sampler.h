#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "os/tasks/scheduling.h"
#include "os/tasks/semaphore.h"
#include "probe/prober.h"
#include "record/sampler/followed.h"
#include "target/target.h"

namespace hotstack {

// Where in a recording a worker takes over.
struct Outset {
  Instant start;
  Nanos time{};                // since `start`: the end of the ticks so far
  uint64_t tick = 0;           // the number of the next
  bool command_waits = false;  // for its probes
};

// The tick loop. It runs on a WatchedThread, and so keeps its state in order for a successor.
class Sampler {
 public:
  Sampler(const RecordOptions& options, const Outset& outset, std::vector<Target> targets,
          Outbox& outbox, Stopper& stopper, Namer& namer, FactGatherer& facts);

  // Returns when the options' limits are reached, the targets have ended, or `stop` was called.
  void run();
  // From any thread.
  void stop();
  void pause(bool paused) { paused_ = paused; }
  // That process is not visited until another, or 0, is named.
  void leave_alone(pid_t pid) { left_alone_ = pid; }
  // Asks for a thorough tick and the facts now, even in a pause. `refreshed` is the number of the
  // latest that is done.
  void refresh(uint32_t number);
  uint32_t refreshed() const { return refreshed_; }
  // With probes, `run` first sets those, and then waits for `go_ahead`. Both are for any thread.
  enum class Probes : uint8_t { pending, set, refused };
  Probes probes() const { return probes_; }
  void go_ahead();

 private:
  bool tend_probes();
  void start_probes();
  Instant next_stop_time() const;
  bool begin_tick();
  bool wait_until(Instant time);
  Urgency poll_pending();
  Urgency urgency();
  void finish_tick();
  void catch_up(Instant deadline);
  void keep_spare_cpu_taken();
  void report_cut_calls();
  void await_pending(Instant deadline);
  void give_up();
  void call_rolls(bool urgent);
  bool follow_leads();
  void read_facts_and_follow(Instant latest_end);
  enum class Claim { by_parentage, by_standing_tracer };
  void adopt(pid_t pid, Claim claim = Claim::by_parentage);
  void adopt_children_of(SampledProcess& process);
  void find_stray_children();
  void find_inherited_children();

  const Instant start_;
  const Instant end_;
  Tick tick_;
  Ticker ticker_;
  Numbering numbering_;
  WalkContext walk_;
  const SamplerContext all_;
  std::vector<std::unique_ptr<SampledProcess>> processes_;
  std::set<pid_t> known_;
  FollowedProcesses followed_{all_};
  std::optional<probe::Prober> prober_;

  uint64_t next_tick_;
  size_t next_process_ = 0;
  const size_t cpus_ = usable_cpus();
  std::optional<Nanos> cpu_time_;  // ours, at the last tick, if that found no CPU to spare
  Instant next_search_{};
  Instant next_sweep_{};
  bool rolled_last_ = false;
  std::optional<Instant> ended_;

  std::atomic<bool> stopping_ = false;
  std::atomic<bool> paused_ = false;
  std::atomic<pid_t> left_alone_ = 0;
  std::atomic<uint32_t> refresh_wanted_ = 0;
  uint32_t refreshing_ = 0;
  std::atomic<uint32_t> refreshed_ = 0;
  std::atomic<Probes> probes_ = Probes::pending;
  std::atomic<bool> may_go_ahead_ = false;
  Semaphore wake_;
};

}  // namespace hotstack
