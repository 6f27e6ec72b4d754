#include "record/sampler/risks.h"

#include <linux/capability.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "capture/safety/calls.h"
#include "os/parse.h"
#include "target/access.h"

namespace hotstack {
namespace {

// A signal that comes rarely is then that many times likelier to be heard than to do harm.
constexpr int kListeningPerStop = 100;
constexpr Nanos kShortestListening = std::chrono::milliseconds(15);
constexpr Nanos kLongestListening = std::chrono::milliseconds(500);
// Launchers and wrappers are done by then.
constexpr Nanos kSettledAge = std::chrono::seconds(1);
constexpr size_t kMostExaminedFiles = 512;

bool is_sanitizer_library(std::string_view path) {
  constexpr std::array kNames = {"libasan.so", "liblsan.so", "libtsan.so", "libhwasan.so",
                                 "libclang_rt."};
  return std::ranges::any_of(kNames, [&](auto name) { return base_name(path).starts_with(name); });
}

bool program_uses_ptrace(LoadedModule& program) {
  constexpr std::array kImports = {"ptrace", "__asan_init", "__lsan_init", "__tsan_init",
                                   "__hwasan_init"};
  return std::ranges::any_of(kImports, [&](auto name) { return program.links_to(name); }) ||
         program.symbol("ptrace") || program.symbol("__lsan_do_leak_check");
}

bool program_can_exec(LoadedModule& program) {
  constexpr std::array kImports = {"execve", "execv",  "execvp", "execvpe",
                                   "execl",  "execlp", "execle"};
  return std::ranges::any_of(kImports, [&](auto name) { return program.links_to(name); });
}

// The C library only offers it.
bool library_uses_ptrace(LoadedModule& library) {
  return library.links_to("ptrace") && !library.symbol("ptrace");
}

bool attaching_drops_privileges() {
  static const auto own = parse_credentials(read_file("/proc/self/status").value_or(""));
  return !own || !own->has(CAP_SYS_PTRACE);
}

}  // namespace

void ProcessRisks::examine_code(pid_t tid) {
  AddressSpace& space = process_.space;
  if (examined_ == space.refreshed()) return;
  uses_ptrace_ = can_exec_ = false;
  size_t files = 0;
  for (const std::shared_ptr<Region>& region : space.regions()) {
    if (region->repeats) continue;
    const std::string& path = region->mapping.path;
    const bool is_program = path == space.executable();
    uses_ptrace_ |= is_sanitizer_library(path);
    if (!is_program && (!path.starts_with('/') || ++files > kMostExaminedFiles)) continue;
    LoadedModule* module = space.module_of(*region, tid);
    if (module == nullptr) continue;
    uses_ptrace_ |= is_program ? program_uses_ptrace(*module) : library_uses_ptrace(*module);
    can_exec_ |= is_program && program_can_exec(*module);
  }
  examined_ = space.refreshed();
}

bool ProcessRisks::uses_ptrace(pid_t tid) {
  examine_code(tid);
  return uses_ptrace_ || has_own_tracer_;
}

bool ProcessRisks::can_exec(pid_t tid) {
  examine_code(tid);
  return can_exec_;
}

const DescriptorKinds& ProcessRisks::descriptors(pid_t tid, Instant now) {
  if (!surveyed_ || now - *surveyed_ >= std::chrono::seconds(1)) {
    descriptors_ = survey_descriptors(process_.access->dir(), tid);
    surveyed_ = now;
  }
  return descriptors_;
}

void ProcessRisks::set_sheltered(pid_t tid, bool sheltered) {
  if (sheltered) sheltered_.insert(tid);
  if (!sheltered) sheltered_.erase(tid);
}

bool ProcessRisks::others_are_sheltered(pid_t tid, uint64_t threads) const {
  return sheltered_.size() - sheltered_.count(tid) + 1 >= threads;
}

void ThreadRisks::assess(Situation& situation, const ProcStat& stat, bool attached, Instant now) {
  if (situation.policy != StopPolicy::where_safe || !situation.attachable) return;
  if (!attached && process_.uses_ptrace(files_.tid()))
    situation.sensitivity = Sensitivity::own_ptrace;
  if (stat.realtime) situation.sensitivity = Sensitivity::deadlines;
  if (situation.sensitive()) read_children(true, now);
  if (!attached)
    situation.ignored_signals = judge_ignored_signals(stat, situation.sensitive(), now);
  situation.may_gain_privileges = situation.ignored_signals == IgnoredSignals::unknown &&
                                  attaching_drops_privileges() && age_of(stat) < kSettledAge &&
                                  process_.can_exec(files_.tid());
  if (situation.provable && situation.perf != PerfAccess::all) {
    situation.has_blocking_socket = process_.descriptors(files_.tid(), now).blocking_socket;
  }
  if (!needs_signs(situation)) return;
  read_counters(stat, now);
  situation.signs = signs_.judge(process_.descriptors(files_.tid(), now), now);
  // A thread that starts processes does more than compute, even if it never waits for them.
  if (situation.signs == Signs::never_sleeps && now < children_settle_) {
    situation.signs = Signs::harmless_calls;
  }
}

void ThreadRisks::read_children(bool of_main_too, Instant now) {
  if (children_read_ == now) return;
  std::string children = of_main_too ? children_near(files_) : files_.children();
  if (children_read_ && children != children_) children_settle_ = now + std::chrono::seconds(10);
  children_ = std::move(children);
  children_read_ = now;
}

// A signal for the process goes by its main thread, and SIGCHLD by the thread that is the parent.
IgnoredSignals ThreadRisks::judge_ignored_signals(const ProcStat& stat, bool sensitive,
                                                  Instant now) {
  const bool main = files_.tid() == files_.process().pid();
  const uint64_t dropped = stat.ignored_signals & ~stat.blocked_signals;
  if (dropped == 0 || process_.others_are_sheltered(files_.tid(), stat.threads)) {
    return IgnoredSignals::harmless;
  }
  if ((dropped >> (SIGCHLD - 1) & 1) == 0) return main ? heard_ : IgnoredSignals::harmless;
  read_children(sensitive, now);
  if (now < children_settle_) return IgnoredSignals::some_came;
  return main || !children_.empty() ? heard_ : IgnoredSignals::harmless;
}

void ThreadRisks::read_counters(const ProcStat& stat, Instant now) {
  if (now < next_counters_) return;
  const auto status = files_.status();
  if (!status) return;
  const auto io = files_.io();
  signs_.note({io ? std::optional(*io) : std::nullopt,
               status->sleeps - std::min(own_stops_, status->sleeps), stat.user_time,
               stat.system_time, stat.page_faults},
              now);
  next_counters_ = now + std::chrono::milliseconds(2);
}

void ThreadRisks::note(const ProcStat& stat) {
  blocks_ignored_signals_ = (stat.ignored_signals & ~stat.blocked_signals) == 0;
}

void ThreadRisks::note(const message::Sample& sample, Instant now) {
  const bool asleep = sample.state != ThreadState::running;
  if (asleep) {
    const DescriptorLookup descriptors = [this](int fd) {
      return describe_descriptor(files_.process().dir(), files_.tid(), fd);
    };
    signs_.saw_asleep(can_be_cut(sample.call, std::nullopt, descriptors), now);
    waits_in_fragile_calls_ =
        waits_in_fragile_calls_ || minds_being_woken(sample.call, descriptors);
    if (waits_in_fragile_calls_) process_.saw_fragile_wait();
  }
  if (is_event_wait(sample.call)) signs_.saw_event_wait();
  process_.set_sheltered(files_.tid(),
                         blocks_ignored_signals_ || (asleep && !waits_in_fragile_calls_));
}

void ThreadRisks::note(const StopAnswer& answer) {
  if (answer.held) ++own_stops_;
  if (answer.met_cuttable_call) signs_.misjudged();
  if (answer.ignored_signals != IgnoredSignals::unknown) {
    heard_ = answer.ignored_signals;
    listening_owed_ = {};
  } else if (heard_ == IgnoredSignals::none_came && process_.has_fragile_waits()) {
    listening_owed_ =
        std::min(listening_owed_ + kListeningPerStop * answer.attached, kLongestListening);
    if (listening_owed_ >= kShortestListening) heard_ = IgnoredSignals::unknown;
  }
}

}  // namespace hotstack
