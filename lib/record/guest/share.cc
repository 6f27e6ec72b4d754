#include "record/guest/share.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "os/keyed_text.h"
#include "os/limits/own_limits.h"
#include "target/routes.h"

namespace hotstack {
namespace {

// The front, and the worker's main thread, sampler, namer and fact gatherer.
constexpr uint64_t kLeastTasks = 5;
constexpr uint64_t kTasksPerStop = 2;
// Both processes, with a small target and no debug information.
constexpr uint64_t kLeastMemory = 3 << 20;
constexpr uint64_t kMemoryPerTargetThread = 8 << 10;
constexpr uint64_t kMemoryPerStop = 256 << 10;
constexpr size_t kLeastOpenFiles = 12;
// For the stacks of the worker's threads, and the C library of a target.
constexpr uint64_t kLeastAddressSpace = 12 << 20;

std::string mebibytes(uint64_t bytes) { return fmt::format("{:.1f} MiB", bytes / double{1 << 20}); }

SharedCgroups cgroups_shared_with(const std::vector<Target>& targets) {
  const auto own = parse_cgroups(read_cgroup_text(getpid()));
  const auto others = [&] {
    // Without targets there is a command, which starts where we are.
    if (targets.empty()) return std::vector<SharedCgroups::Memberships>(1, own);
    std::set<std::string> texts;
    for (const Target& target : targets) texts.insert(read_cgroup_text(target.dir));
    std::vector<SharedCgroups::Memberships> all;
    all.reserve(texts.size());
    for (const std::string& text : texts) all.push_back(parse_cgroups(text));
    return all;
  };
  return {own, others};
}

std::string way_out_for(const std::vector<Target>& targets) {
  const OwnAccess own = read_own_access_without_trials();
  const TargetAccess target{.pid = targets.empty() ? 0 : targets[0].pid};
  return "leave that cgroup: " + in_a_sentence(Routes(own, target).unconfined());
}

void require_own_limits() {
  const size_t most_files = raise_open_file_limit();
  if (most_files < kLeastOpenFiles) throw Error("cannot sample: " + limit_behind(Errno{EMFILE}));
  if (address_space_left() < kLeastAddressSpace) {
    throw Error("cannot sample: " + limit_behind(Errno{ENOMEM}));
  }
}

}  // namespace

Share::Share(const std::vector<Target>& targets, const RecordOptions& options)
    : cgroups_(cgroups_shared_with(targets)),
      memory_at_start_(cgroups_.memory()),
      tasks_at_start_(cgroups_.tasks()) {
  require_own_limits();
  if (memory_at_start_ || tasks_at_start_) way_out_ = way_out_for(targets);
  if (tasks_at_start_) claim_tasks(options);
  if (memory_at_start_) claim_memory(targets);
}

void Share::claim_tasks(const RecordOptions& options) {
  const bool standing_tracer = options.catch_crashes || options.catch_term;
  const uint64_t witness = options.command.empty() ? 0 : 1;
  const uint64_t collector = options.probes.requests.empty() ? 0 : 1;
  const uint64_t least =
      kLeastTasks + (standing_tracer ? 1 : 0) + witness + collector + options.helpers_of_front;
  // The front and its witness are there already.
  const uint64_t ours = ((tasks_at_start_->left += 1 + witness) + 1) / 2;
  if (ours < least) {
    throw Error(blame_tasks(fmt::format("cannot sample with fewer than {} threads", least)));
  }
  // Beyond the first stop, as much again is kept for the threads that replace stuck ones.
  most_stops_ = ((ours - least) / kTasksPerStop + 1) / 2;
}

void Share::claim_memory(const std::vector<Target>& targets) {
  uint64_t least = kLeastMemory;
  for (const Target& target : targets) {
    const size_t named = target.only_threads.size();
    least += kMemoryPerTargetThread * (named > 0 ? named : target.dir.thread_count().value_or(1));
  }
  memory_ = (memory_at_start_->left += memory_held_by(getpid())) / 2;
  if (*memory_ < least) throw Error(blame_memory("cannot sample in less than " + mebibytes(least)));
  most_stops_ = std::min<uint64_t>(most_stops_, *memory_ / 8 / kMemoryPerStop);
}

std::string Share::blame_memory(const std::string& consequence) const {
  return fmt::format(
      "{}: hotstack shares cgroup {} with the target, and takes at most half of the memory that is "
      "left there ({} at the start, of a {} of {}); raise that limit, or {}",
      consequence, memory_at_start_->cgroup, mebibytes(memory_at_start_->left),
      memory_at_start_->setting, mebibytes(memory_at_start_->most), way_out_);
}

std::string Share::blame_tasks(const std::string& consequence) const {
  return fmt::format(
      "{}: hotstack shares cgroup {} with the target, and takes at most half of the tasks that are "
      "left there ({}, of a {} of {}); raise the limit on processes, or {}",
      consequence, tasks_at_start_->cgroup, tasks_at_start_->left, tasks_at_start_->setting,
      tasks_at_start_->most, way_out_);
}

uint64_t memory_held_by(pid_t pid) {
  constexpr uint64_t kKernelMemoryPerThread = 32 << 10;
  const auto dir = ProcDir::open(pid);
  if (!dir) return 0;
  const std::string status = dir->read("status").value_or("");
  const auto field = [&](std::string_view key) { return number_after(status, key).value_or(0); };
  return ((field("RssAnon:") + field("VmPTE:")) << 10) + field("FDSize:") * sizeof(void*) +
         field("Threads:") * kKernelMemoryPerThread +
         dir->open_file_count().value_or(0) * kMemoryPerOpenFile;
}

}  // namespace hotstack
