#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "probe/collector.h"
#include "probe/events.h"
#include "probe/locator.h"
#include "walk/walk_context.h"

namespace hotstack::probe {

// Keeps the probes in the targets as those fork, exec and load libraries, and turns hits into
// stacks. It belongs to the sampler's thread, and is in order at each guarded call.
class Prober {
 public:
  struct Setting {
    Instant start;
    Instant end;
    bool children = false;  // are targets too
    bool command = false;   // what is not there yet is waited for
    bool late = false;      // it runs already
  };

  // `wake` is called from another thread, when `deliver` has something to do.
  Prober(const ProbeOptions& options, const Setting& setting, WalkContext& walk,
         std::function<void(const ProbeEvent&)> report, std::function<void()> wake);

  // A process that it has already is passed over.
  void follow(const std::shared_ptr<ProcessAccess>& access, const std::vector<pid_t>& only_threads);
  // Sets the breakpoints that are due. False if the first call finds that a probe cannot be had.
  bool tend();
  void deliver(Nanos longest = std::chrono::milliseconds(20));
  // Takes the breakpoints away, and reports all that is left.
  void finish();

 private:
  struct Armed {
    Location location;
    std::shared_ptr<BreakpointSet> set;  // a forked process shares its parent's
    uint64_t file = 0;                   // the inode of the code that has it
  };
  struct ThreadName {
    std::string name;
    pid_t inner_tid = 0;
    Instant read;
  };
  struct Probed {
    Probed(WalkContext& walk, std::shared_ptr<ProcessAccess> access, std::vector<pid_t> threads)
        : walked{walk, std::move(access)}, only_threads(std::move(threads)), reader(pid()) {}

    WalkedProcess walked;
    std::vector<pid_t> only_threads;
    pid_t reader;                      // a thread that lived at the latest check
    std::vector<Armed> armed;          // by probe
    std::string image;                 // what changes with an exec
    size_t code = 0;                   // a hash of the files that it has mapped
    std::set<pid_t> earlier_children;  // which have not inherited its breakpoints
    Instant seen = Clock::now();
    Instant due;
    std::optional<Instant> ended;
    std::shared_ptr<Hazard> hazard = std::make_shared<Hazard>(std::chrono::milliseconds(500));

    pid_t pid() const { return walked.access->pid(); }
  };
  struct Standing {
    Locator locator;
    message::ProbeSeen seen;
    bool placed = false;  // in some process
    std::string problem;  // until then, the best reason why not
    bool may_come = true;
    uint64_t accounted = 0;  // hits that were reported, or were no target's
    bool thinned = false;
    bool counts_twice = false;  // only the records tell which of the kernel's hits are the same
    std::set<std::pair<pid_t, Address>> preempted;  // goroutines, by their stack pointers
  };

  void check(Probed& process);
  void inherit(Probed& process, pid_t tid);
  void place(Probed& process, pid_t tid, size_t probe);
  Errno arm(Probed& process, Armed& armed, size_t probe);
  void disarm(Probed& process, size_t probe);
  void note_unloading(size_t probe);
  void note_problem(size_t probe, const Probed& process, const Location& location);
  void explain_missed_calls();
  bool judge_start();
  void report_times();
  void notify(const std::string& text);
  Instant search_deadline(Nanos longest) const;

  Probed* process_of(const Collector::Hit& hit);
  const ThreadName& name_of(const Collector::Hit& hit);
  bool is_call(const Collector::Hit& hit, const Location& location);
  void report_hit(const Collector::Hit& hit);

  const ProbeOptions& options_;
  const Setting setting_;
  WalkContext& walk_;
  const std::function<void(const ProbeEvent&)> report_;
  const std::function<void()> wake_;
  std::unique_ptr<Collector> collector_;
  std::vector<Standing> probes_;
  std::list<Probed> processes_;
  std::set<const ProcessAccess*> followed_;
  std::map<pid_t, ThreadName> names_;
  std::set<std::string> notices_;
  uint64_t listed_ = 0;
  bool started_ = false;
  bool failed_ = false;
  bool unexplained_ = false;  // some probe is new, and may miss calls
};

}  // namespace hotstack::probe
