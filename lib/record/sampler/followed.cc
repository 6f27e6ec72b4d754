#include "record/sampler/followed.h"

#include <unistd.h>

#include "os/verbose.h"

namespace hotstack {
namespace {

constexpr size_t kMostFollowed = 16;

std::set<pid_t> own_line() {
  std::set<pid_t> pids;
  for (pid_t pid = getpid(); pid > 0 && pids.insert(pid).second;) {
    const auto dir = ProcDir::open(pid);
    pid = dir ? dir->status().value_or({}).parent : 0;
  }
  return pids;
}

}  // namespace

FollowedProcesses::FollowedProcesses(const SamplerContext& targets)
    : options_(targets.options), all_{options_,      targets.tick,      targets.outbox,
                                      targets.walk,  stopper_,          targets.ticker,
                                      targets.facts, targets.numbering, true} {
  options_.stops = StopPolicy::never;
  options_.children = false;
  stopper_.limit(0);
}

bool FollowedProcesses::follow(pid_t pid) {
  const Instant until = Clock::now() + std::chrono::seconds(options_.unattended ? 3 : 15);
  if (const auto known = entries_.find(pid); known != entries_.end()) {
    known->second.wanted_until = until;
    return false;
  }
  // Their stacks would show that they wait for hotstack.
  if (!own_line_) own_line_ = own_line();
  if (entries_.size() == kMostFollowed || own_line_->contains(pid)) return false;
  auto dir = ProcDir::open(pid);
  if (!dir) return false;
  verbose("following a wait to process {}", pid);
  entries_[pid] = {std::make_unique<SampledProcess>(all_, Target{pid, std::move(*dir)}), until};
  return true;
}

void FollowedProcesses::leave(pid_t pid) {
  if (const auto entry = entries_.extract(pid)) entry.mapped().process->end();
}

void FollowedProcesses::for_each(const std::function<void(SampledProcess&)>& act) {
  all_.walk.hush(true);
  for (const auto& [pid, entry] : entries_) act(*entry.process);
  all_.walk.hush(false);
}

// One that could not be read stays for its time too, so that it is not tried at every census.
void FollowedProcesses::drop_the_idle() {
  std::erase_if(entries_, [](const auto& entry) {
    SampledProcess& process = *entry.second.process;
    if (!process.exited() && Clock::now() < entry.second.wanted_until) return false;
    process.end();
    return true;
  });
}

}  // namespace hotstack
