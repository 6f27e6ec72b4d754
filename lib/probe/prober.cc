// How a Prober keeps its breakpoints in place.
#include "probe/prober.h"

#include <fmt/format.h>

#include <algorithm>

#include "capture/proc/thread_files.h"
#include "os/verbose.h"
#include "target/refusal.h"

namespace hotstack::probe {
namespace {

using std::chrono::milliseconds;

// For its last hits, and for a child that it leaves behind with its breakpoints.
constexpr Nanos kKeptAfterEnd = std::chrono::seconds(2);
constexpr int kMostListings = 4;

// It has addresses that differ after each exec. Empty while one is under way.
std::string image_of(const std::shared_ptr<ProcessAccess>& process, pid_t tid) {
  const std::string vector = ThreadFiles(process, tid).read("auxv").value_or("");
  return vector.find_first_not_of('\0') != std::string::npos ? vector : "";
}

size_t hash_of_files(const AddressSpace& space) {
  size_t hash = 1;
  for (const auto& region : space.regions()) {
    if (region->mapping.inode != 0)
      hash = hash_of(hash, region->start().value, region->mapping.inode);
  }
  return hash;
}

}  // namespace

Prober::Prober(const ProbeOptions& options, const Setting& setting, WalkContext& walk,
               std::function<void(const ProbeEvent&)> report, std::function<void()> wake)
    : options_(options),
      setting_(setting),
      walk_(walk),
      report_(std::move(report)),
      wake_(std::move(wake)) {
  for (const ProbeRequest& request : options.requests) {
    probes_.push_back({Locator(request, options, walk.options.debug_directories),
                       {static_cast<uint32_t>(probes_.size()), request.place, request.writes}});
    report_(probes_.back().seen);
  }
}

void Prober::follow(const std::shared_ptr<ProcessAccess>& access,
                    const std::vector<pid_t>& only_threads) {
  if (!followed_.insert(access.get()).second) return;
  processes_.emplace_back(walk_, access, only_threads).armed.resize(probes_.size());
}

bool Prober::tend() {
  if (!collector_ && !failed_) {
    auto opened = Collector::open(options_, setting_.end, wake_);
    failed_ = !opened;
    if (failed_)
      report_(message::ProbeNotice{"cannot probe: " + explain_breakpoint_failure(opened.error()),
                                   true});
    collector_ = std::move(opened).value_or(nullptr);
  }
  if (failed_) return false;
  for (Probed& process : processes_) check(process);
  if (!started_) failed_ = !judge_start();
  started_ = true;
  if (failed_) return false;
  explain_missed_calls();
  deliver();
  processes_.remove_if([&](Probed& process) {
    if (!process.ended || Clock::now() - *process.ended < kKeptAfterEnd) return false;
    for (size_t probe = 0; probe < probes_.size(); ++probe) disarm(process, probe);
    followed_.erase(process.walked.access.get());
    return true;
  });
  report_times();
  return true;
}

void Prober::check(Probed& process) {
  const Instant began = Clock::now();
  if (process.ended || began < process.due) return;
  const std::optional<pid_t> tid = process.walked.access->dir().live_thread();
  if (!tid) {
    process.ended = began;
    return;
  }
  process.reader = *tid;
  AddressSpace& space = process.walked.space;
  const std::string image = image_of(process.walked.access, *tid);
  const Errno error = space.refresh(*tid);
  if (error.refused()) {
    for (size_t probe = 0; probe < probes_.size(); ++probe)
      note_problem(probe, process,
                   {.problem = explain_refusal(process.pid(), process.walked.access->dir())});
  }
  if (image.empty() || error.code != 0 || image != image_of(process.walked.access, *tid)) return;
  if (process.image.empty()) inherit(process, *tid);
  if (!process.image.empty() && image != process.image) {
    for (size_t probe = 0; probe < probes_.size(); ++probe) disarm(process, probe);
    process.code = 0;
  }
  process.image = image;
  // It may have ended by the time that its hits are looked at.
  if (const auto status = process.walked.access->dir().status())
    names_[process.pid()] = {status->name, status->inner_id(), began};
  process.walked.runtimes.update(*tid);
  bool waits = false;
  for (size_t probe = 0; probe < probes_.size(); ++probe) {
    const Location& location = process.armed[probe].location;
    if (process.code != hash_of_files(space) || location.may_come) place(process, *tid, probe);
    waits = waits || location.may_come;
  }
  process.code = hash_of_files(space);
  // A young process is the likeliest to exec.
  const Nanos rest =
      std::min<Nanos>(began - process.seen, !options_.alone ? milliseconds(waits ? 200 : 1000)
                                                            : milliseconds(waits ? 0 : 200));
  process.due = began + std::max(rest, std::min<Nanos>(Clock::now() - began, milliseconds(1)) * 20 *
                                           static_cast<int>(processes_.size()));
}

void Prober::inherit(Probed& process, pid_t tid) {
  const auto stat = ThreadFiles(process.walked.access, tid).stat();
  if (!setting_.children || !stat || !stat->forked_without_exec()) return;
  const auto parent = std::ranges::find(processes_, stat->parent, &Probed::pid);
  if (parent == processes_.end() || parent->earlier_children.contains(process.pid()) ||
      !parent->only_threads.empty())
    return;
  process.armed = parent->armed;
}

void Prober::place(Probed& process, pid_t tid, size_t probe) {
  Standing& standing = probes_[probe];
  Location location = standing.locator.locate(process.walked.space, tid);
  Armed& armed = process.armed[probe];
  if (armed.set && armed.set->breakpoints() == location.breakpoints) return;
  // Another library with that name changes nothing for the one that has the probe.
  if (armed.set && location.breakpoints.empty() && !location.may_come) return;
  if (armed.set) note_unloading(probe);
  disarm(process, probe);
  size_t taken = location.breakpoints.size();
  for (const Armed& other : process.armed) taken += other.location.breakpoints.size();
  if (taken > kMostBreakpoints) {
    location = {.problem = fmt::format(
                    "the probes need {} hardware breakpoints, one for each copy of a function and "
                    "each 8 bytes of a variable, and a thread has {}; leave one out",
                    taken, kMostBreakpoints)};
  }
  Armed fresh{std::move(location)};
  const Errno error = fresh.location.breakpoints.empty() ? Errno{0} : arm(process, fresh, probe);
  if (error.code == ESRCH) return;
  if (error.code != 0) fresh = {{.problem = explain_breakpoint_failure(error)}};
  armed = std::move(fresh);
  if (const auto region =
          armed.set ? process.walked.space.region_at(armed.location.breakpoints[0].address)
                    : nullptr)
    armed.file = region->mapping.inode;
  if (!armed.set) return note_problem(probe, process, armed.location);

  collector_->add(probe, armed.set);
  verbose("the probe on {} is set in process {}, at {:#x}{}", standing.seen.name, process.pid(),
          armed.location.breakpoints[0].address.value,
          armed.location.breakpoints.size() > 1 ? " and elsewhere" : "");
  standing.seen.module = armed.location.module;
  standing.placed = unexplained_ = true;
  standing.counts_twice |=
      armed.location.is_go || (standing.seen.writes && armed.location.breakpoints.size() > 1);
  if (options_.alone && armed.location.is_go && armed.location.preemption == Address{}) {
    notify(
        "a call that Go preempts at a probe may be counted twice; give at most two probes to rule "
        "that out");
  }
  if (const std::string& twin = armed.location.shared_with; !twin.empty()) {
    const std::string& asked = options_.requests[probe].place;
    notify(fmt::format("{} shares its code with {}, whose calls are counted too", asked, twin));
    standing.seen.name = asked + " or " + twin;
  }
  if ((started_ || setting_.late) && options_.alone) {
    standing.seen.partial = true;
    walk_.warn(
        fmt::format("{} came with a new process or library, and got its probe a moment later; its "
                    "first hits there may be missing",
                    standing.seen.name));
  }
}

// A thread that is born meanwhile may inherit the breakpoints or not, so it is given them too.
Errno Prober::arm(Probed& process, Armed& armed, size_t probe) {
  using enum BreakpointSet::Heirs;
  if (process.hazard->stuck()) return Errno{EWOULDBLOCK};
  const ProcDir& dir = process.walked.access->dir();
  const bool chosen = !process.only_threads.empty();
  const auto set =
      std::make_shared<BreakpointSet>(collector_->rings(probe), armed.location.breakpoints,
                                      chosen              ? none
                                      : setting_.children ? threads_and_processes
                                                          : threads);
  std::set<pid_t> done;
  for (int listing = 0; listing < kMostListings; ++listing) {
    std::vector<pid_t> tids = chosen ? process.only_threads : dir.list_ids("task").value_or({});
    std::erase_if(tids, [&](pid_t tid) { return !done.insert(tid).second; });
    if (tids.empty()) break;
    // The last descriptors are needed for modules and brief reads.
    const auto lowest_free = static_cast<size_t>(dir.open_file(".").value_or({}).get());
    if (lowest_free + set->descriptors_for(tids.size()) > raise_open_file_limit() / 8 * 7)
      return Errno{EMFILE};
    for (const pid_t tid : tids) {
      const Errno error =
          guarded(process.hazard, *process.hazard, [&](Hazard&) { return set->add(tid); });
      const bool has_inherited = listing > 0 && error.code == ENOSPC;
      // What is left of a thread that is ending belongs to root.
      const auto is_ending = [&] { return !dir.thread_status(tid).value_or({}).has_memory; };
      if (error.code != 0 && error.code != ESRCH && !has_inherited && !is_ending()) return error;
    }
  }
  if (set->empty()) return Errno{ESRCH};
  for (const pid_t tid : setting_.children ? done : std::set<pid_t>{}) {
    for (const pid_t child : parse_ids(dir.read(task_path(tid, "children")).value_or("")))
      process.earlier_children.insert(child);
  }
  armed.set = set;
  return Errno{0};
}

void Prober::note_unloading(size_t probe) {
  Standing& standing = probes_[probe];
  standing.seen.partial = true;
  walk_.warn_once(standing.seen.name,
                  fmt::format("the library of {} was unloaded; hits around that moment are left "
                              "out, since they may be other code's",
                              standing.seen.name));
}

void Prober::disarm(Probed& process, size_t probe) {
  const Armed gone = std::exchange(process.armed[probe], {});
  const auto shares = [&](const Probed& other) { return other.armed[probe].set == gone.set; };
  if (gone.set && std::ranges::none_of(processes_, shares)) collector_->remove(probe, gone.set);
}

void Prober::note_problem(size_t probe, const Probed& process, const Location& location) {
  Standing& standing = probes_[probe];
  const auto status = process.walked.access->dir().status();
  if (!status) return;
  const std::string text = fmt::format("cannot probe {} in {} (pid {}): {}", standing.seen.name,
                                       status->name, process.pid(), location.problem);
  if (standing.problem.empty() || (standing.may_come && !location.may_come)) {
    standing.problem = text;
    standing.may_come = location.may_come;
  }
  if (location.may_come || !started_) return;
  standing.seen.partial = true;
  walk_.warn_once(standing.seen.name + location.problem, text);
}

Instant Prober::search_deadline(Nanos longest) const {
  return std::min(Clock::now() + longest - milliseconds(500), setting_.end) + milliseconds(500);
}

// A probe that some of the first processes have is a probe.
bool Prober::judge_start() {
  for (size_t probe = 0; probe < probes_.size(); ++probe) {
    Standing& standing = probes_[probe];
    if (options_.requests[probe].optional && standing.may_come) continue;
    if (standing.placed) {
      if (!standing.may_come) notify(standing.problem);
      standing.seen.partial |= !standing.may_come;
      continue;
    }
    const Instant deadline = search_deadline(std::chrono::seconds(setting_.command ? 1 : 4));
    for (Probed& process : processes_) {
      if (!standing.may_come || process.ended) continue;
      const std::string inlined =
          standing.locator.explain_inlined(process.walked.space, process.reader, deadline);
      if (!inlined.empty()) note_problem(probe, process, {.problem = inlined});
    }
    if (standing.may_come && setting_.command) {
      if (!standing.problem.empty())
        notify(standing.problem + ". It is looked for in what the command loads and starts");
      continue;
    }
    report_(message::ProbeNotice{
        standing.problem.empty()
            ? "cannot probe " + standing.seen.name + ": the target has ended, or does not answer"
            : standing.problem,
        true});
    return false;
  }
  return true;
}

void Prober::explain_missed_calls() {
  if (!std::exchange(unexplained_, false)) return;
  const Instant deadline = search_deadline(milliseconds(700));
  for (size_t probe = 0; probe < probes_.size(); ++probe) {
    Standing& standing = probes_[probe];
    for (Probed& process : processes_) {
      const Armed& armed = process.armed[probe];
      // Of an allocator's calls a sample will do.
      if (!armed.set || !options_.requests[probe].size_arguments.empty()) continue;
      const std::string missed = standing.locator.explain_missed_calls(
          process.walked.space, process.reader, armed.location, deadline);
      if (missed.empty()) continue;
      standing.seen.partial = true;
      const std::string text =
          fmt::format("the probe on {} misses calls: {}", standing.seen.name, missed);
      options_.alone ? walk_.warn(text) : notify(text);
    }
  }
  verbose("the probes are ready");
}

void Prober::notify(const std::string& text) {
  if (notices_.insert(text).second) report_(message::ProbeNotice{text});
}

void Prober::report_times() {
  for (Standing& standing : probes_) {
    const Collector::Times times = collector_->take_times(standing.seen.probe);
    standing.seen.on = times.on;
    standing.seen.off = times.off;
    report_(standing.seen);
    if (times.ended) {
      const std::string text = fmt::format(
          "the probe on {} was ended: the target starts so many threads or processes that passing "
          "it on to them would cost over 5%; probe single threads, by their ids",
          standing.seen.name);
      options_.alone ? walk_.warn(text) : notify(text);
    }
    if (times.ended || times.off == Nanos{} || std::exchange(standing.thinned, true)) continue;
    verbose("the probe on {} is thinned", standing.seen.name);
    if (options_.alone) continue;
    notify(
        fmt::format("the probe on {} is thinned, and may miss a hit: the job's threads switch or "
                    "start so often that it would cost them over 5%",
                    standing.seen.name));
  }
}

void Prober::finish() {
  if (!collector_) return;
  collector_->finish();
  deliver(milliseconds(700));
  for (Standing& standing : probes_) {
    const uint64_t counted = options_.alone ? collector_->count(standing.seen.probe) : 0;
    standing.seen.lost = counted - std::min(counted, standing.accounted);
    if (standing.counts_twice && std::exchange(standing.seen.lost, 0) > 0) {
      standing.seen.partial = true;
      walk_.warn("some hits of " + standing.seen.name + " came too fast to be counted");
    }
    if (standing.placed || failed_ || !options_.alone ||
        options_.requests[standing.seen.probe].optional)
      continue;
    report_(message::ProbeNotice{
        fmt::format("{} was never probed: no process of the command was seen to have it. Check "
                    "the spelling; if the command is a script, start the program itself",
                    standing.seen.name),
        std::ranges::none_of(probes_, &Standing::placed)});
  }
  report_times();
  processes_.clear();
  collector_.reset();
}

}  // namespace hotstack::probe
