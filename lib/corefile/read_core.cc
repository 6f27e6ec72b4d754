#include "corefile/read_core.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "arch/kernel_interface.h"
#include "corefile/core_access.h"
#include "facts/lock_hunt.h"
#include "record/front/profile_builder.h"
#include "record/protocol/outbox.h"
#include "record/protocol/wire.h"
#include "runtimes/target_memory.h"
#include "walk/roll_caller.h"
#include "walk/stack_walk.h"

namespace hotstack {
namespace {

// Plays the capture worker's part. Files of code are parsed here as there, so the work is on
// WatchedThreads: one that crashes or hangs in a file costs that file's names only.
class CoreWalker {
 public:
  CoreWalker(std::shared_ptr<CoreAccess> access, WalkOptions options)
      : access_(std::move(access)), options_(std::move(options)) {}

  void walk(ProfileBuilder& builder) {
    for (bool last = false; !last;) {
      done_.wait_until(Clock::now() + std::chrono::milliseconds(40));
      last = named_;
      thread_.check();
      namer_.check();
      const std::string bytes = outbox_.take();
      for (std::string_view rest = bytes; const auto message = take_message(rest);) {
        if (is_beside_the_point(*message)) continue;
        std::visit(
            [&](const auto& content) {
              if constexpr (requires { builder.add(content); }) builder.add(content);
            },
            *message);
      }
    }
  }

 private:
  // What the recorder says of a file that it could not open is meant for live processes.
  bool is_beside_the_point(const Message& message) const {
    const auto* warning = std::get_if<message::Warning>(&message);
    return warning != nullptr && std::ranges::any_of(access_->files(), [&](const auto& file) {
             return file.path == warning->module && !file.match.file && !file.warning.empty();
           });
  }

  void run() {
    const std::vector<CoreThread>& threads = access_->core().threads();
    process_.space.refresh(access_->pid());
    if (next_ == 0) read_locks();
    for (; next_ < threads.size(); ++next_) {
      const CoreThread& thread = threads[next_];
      StackWalk walk = walk_thread(thread);
      // A core keeps the name of the main thread alone.
      if (walk.thread_name.empty() && thread.tid == access_->pid()) {
        walk.thread_name = access_->core().name();
      }
      walk.sample.thread = next_;
      outbox_.send(message::ThreadSeen{next_, 0, thread.tid, 0, walk.thread_name});
      outbox_.send(walk.sample);
      std::ranges::copy(walk.mentions, std::back_inserter(facts_.lock_mentions));
    }
    outbox_.send(message::FactsSeen{0, facts_});
    if (!std::exchange(rolled_, true)) call_roll();
    namer_.finish([this] {
      named_ = true;
      done_.post();
    });
  }

  void call_roll() {
    std::vector<RollCaller::Attendee> attendees;
    for (const CoreThread& one : access_->core().threads())
      attendees.push_back({one.tid, one.call});
    RollCaller caller;
    caller.task_values = {.stand_still = true};
    outbox_.send(caller.call(process_, attendees, [](pid_t) { return false; }, {}, {}));
  }

  void read_locks() {
    constexpr size_t kMostSought = 8;
    const std::vector<CoreThread>& threads = access_->core().threads();
    facts_ = {.disposition = {.catches_others = true, .asleep = true}};
    std::set<uint64_t> sought;
    for (const CoreThread& thread : threads) {
      const auto wait = may_wait_for_mutex(thread.call)
                            ? read_lock(*access_, thread.tid, thread.call)
                            : std::nullopt;
      // gdb gives threads the ids of its own pid namespace, so an unknown owner need not be gone.
      if (wait &&
          (wait->readers > 0 || std::ranges::count(threads, wait->owner, &CoreThread::tid) > 0)) {
        facts_.mutex_waits.push_back(*wait);
      }
      if (sought.size() < kMostSought &&
          (wait ? wait->readers > 0 : may_wait_for_plain_lock(thread.call))) {
        sought.insert(thread.call.arguments[0] - (wait ? wait->offset : 0));
      }
    }
    sought_locks_.assign(sought.begin(), sought.end());
  }

  // After a call through a bad pointer, the caller is all that there is to show.
  Registers usable_registers(const CoreThread& thread) {
    const auto signal = access_->core().fatal_signal();
    const Address pc = thread.registers.pc();
    if (next_ != 0 || !signal || signal->address != pc.value || access_->is_code(pc)) {
      return thread.registers;
    }
    const Address caller = TargetMemory(access_, thread.tid).pointer(thread.registers.sp());
    if (!access_->is_code(caller)) return thread.registers;
    all_.warn(stray_jump_words(thread.tid, pc));
    return before_call(thread.registers, caller);
  }

  // A stack that has overflowed has its pointer below its mapping, or in its guard.
  std::optional<AddressRange> overflowed_stack(Address sp) const {
    constexpr uint64_t kLargestFrame = 16 << 20;
    constexpr uint64_t kMostCopied = 16 << 20;
    const CoreFile::Segment* next = access_->core().segment_from(sp);
    if (next != nullptr && !next->readable) next = access_->core().segment_from(next->range.end);
    if (next == nullptr || next->range.start <= sp || next->range.start - sp > kLargestFrame) {
      return std::nullopt;
    }
    return AddressRange{next->range.start, next->range.start + std::min(next->stored, kMostCopied)};
  }

  StackWalk walk_thread(const CoreThread& thread) {
    constexpr int kMostTries = 16;
    const Registers registers = usable_registers(thread);
    const std::optional<AddressRange> overflowed = overflowed_stack(registers.sp());
    CopyPlan plan;
    for (int tries = 1;; ++tries) {
      process_.space.prepare(plan);
      process_.runtimes.prepare(thread.tid, plan);
      if (overflowed) plan.also.push_back(*overflowed);
      Snapshot snapshot{.registers = registers,
                        .memory = CopiedMemory(plan.ranges(registers.sp())),
                        .state = thread.state,
                        .call = thread.call};
      access_->read_memory(thread.tid, snapshot.memory.transfers());
      for (const Follower& follow : plan.followers) follow(snapshot);
      StackWalk walk =
          walk_stack(snapshot, thread.tid, process_, plan, Occasion::tick, sought_locks_);
      const bool again = walk.lacked_memory || (walk.doubted_code && tries < 3);
      if (again && tries < kMostTries) continue;
      report_values(snapshot, walk.frames, thread.tid, process_, {.tid = thread.tid},
                    [] { return true; });
      return walk;
    }
  }

  const std::shared_ptr<CoreAccess> access_;
  const WalkOptions options_;
  Outbox outbox_;
  Namer namer_{outbox_, options_};
  WalkContext all_{options_, outbox_, namer_};
  WalkedProcess process_{all_, access_};
  ProcessFacts facts_;
  std::vector<uint64_t> sought_locks_;
  uint32_t next_ = 0;
  bool rolled_ = false;
  std::atomic<bool> named_ = false;
  Semaphore done_;
  WatchedThread thread_{[this] { run(); }};
};

Process process_in(const CoreAccess& access) {
  const CoreFile& core = access.core();
  Process process{.pid = core.pid(),
                  .parent = core.parent(),
                  .name = core.name(),
                  .executable = access.executable()};
  if (const auto signal = core.fatal_signal()) {
    process.outcome = {.signal = signal->number,
                       .caught = {.tid = core.threads()[0].tid,
                                  .code = signal->code,
                                  .address = signal->address,
                                  .sender = signal->sender,
                                  .sampled = true}};
  }
  return process;
}

void explain_files(const CoreAccess& access, Profile& profile) {
  std::set<std::string_view> on_stacks = {access.executable()};
  for (const Module& module : profile.modules) on_stacks.insert(module.path);
  std::vector<std::string> warnings = access.core().warnings();
  for (const CoreAccess::CodeFile& file : access.files()) {
    if (!file.warning.empty() && on_stacks.erase(file.path) > 0) warnings.push_back(file.warning);
  }
  profile.warnings.insert(profile.warnings.begin(), warnings.begin(), warnings.end());
}

}  // namespace

Profile read_core(const CoreOptions& core, const WalkOptions& options) {
  raise_open_file_limit();
  std::vector<std::string> folders = options.debug_directories;
  folders.push_back(std::filesystem::path(core.path).replace_filename("."));
  const auto access = std::make_shared<CoreAccess>(CoreFile(core.path), core, folders);

  ProfileBuilder builder(0, Nanos{}, access->core().written());
  builder.add(message::ProcessSeen{0, process_in(*access)});
  builder.add(message::Tick{});
  WatchedThread::contain_crashes();
  // Never destroyed: its threads cannot be joined.
  static std::vector<CoreWalker*>& walkers = *new std::vector<CoreWalker*>;
  walkers.emplace_back(new CoreWalker(access, options))->walk(builder);
  Profile profile = builder.profile();
  explain_files(*access, profile);
  return profile;
}

}  // namespace hotstack
