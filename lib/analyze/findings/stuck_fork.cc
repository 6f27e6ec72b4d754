#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "analyze/findings/detectors.h"
#include "runtimes/language.h"

namespace hotstack {
namespace {

bool is_spawner(const Frame& frame) {
  constexpr std::string_view kSpawners[] = {"Command>::spawn", "Command::spawn", "g_spawn_"};
  const std::string& name = frame.function;
  return is_spawn_function(name) ||
         std::ranges::any_of(kSpawners, [&](auto part) { return name.find(part) != name.npos; });
}

// Without its parent, a child tells by its name, or by the copy of the parent's stack that it has.
bool is_about_to_exec(const Suspect& child) {
  const Thread* thread = child.thread(child.process.pid);
  if (is_spawn_helper(child.process.name)) return true;
  if (thread == nullptr) return false;
  const std::vector<FrameId> frames = child.profile.stacks.frames(thread->runs.back().stack);
  return std::ranges::any_of(frames,
                             [&](FrameId id) { return is_spawner(child.profile.frames[id]); });
}

// How sure it is that a parent waits for an exec.
enum class ExecWait { no, by_name, certain };

// The parent of a healthy worker reads a pipe from it too, so a pipe counts only with a stack that
// tells of starting a program.
ExecWait waits_for_exec(const Profile& profile, const PendingFork& fork, const Run& run) {
  if (fork.wait == ForkWait::vfork) return ExecWait::certain;
  const bool exec_pipe = fork.wait == ForkWait::exec_pipe;
  if (exec_pipe && is_spawn_read(profile.calls[run.call].arguments[2])) return ExecWait::certain;
  ExecWait wait = ExecWait::no;
  int own_frames = 0;
  for (const FrameId id : profile.stacks.frames(run.stack)) {
    const Frame& frame = profile.frames[id];
    const std::string& name = frame.function;
    if (is_spawner(frame)) return ExecWait::certain;
    if (is_system_frame(profile, frame)) continue;
    if (++own_frames > 6) break;
    const bool starts_program = has_word(name, "exec") || has_word(name, "spawn") ||
                                has_word(name, "launch") || has_word(name, "popen");
    if (exec_pipe && own_frames <= 3 && starts_program && !has_word(name, "worker"))
      wait = ExecWait::by_name;
  }
  return wait;
}

// A name may mislead: exec_query may be asking an old worker. Only the wait that was seen counts
// then.
Nanos pending_time(const PendingFork& fork, ExecWait wait) {
  const Nanos seen = fork.until - fork.since;
  return wait == ExecWait::certain ? std::max(seen, fork.seen.age) : seen;
}

bool is_overdue(const Suspect& suspect, Nanos pending) {
  constexpr Nanos kSecond = std::chrono::seconds(1);
  // The readings of a process begin a little after its first sample.
  return pending >= kSecond ||
         (suspect.profile.stats.duration >= kSecond * 95 / 100 && pending >= kSecond * 7 / 10);
}

// The innermost functions that say more than that the kernel waits.
std::string kernel_words(const std::vector<std::string>& stack) {
  constexpr size_t kMostShown = 5;
  std::vector<std::string_view> shown;
  for (const std::string& function : stack) {
    if (function.starts_with("__x64_sys_") || function.starts_with("__ia32_sys_") ||
        function.starts_with("do_syscall_") || shown.size() == kMostShown) {
      break;
    }
    shown.push_back(function);
  }
  return fmt::format("{}", fmt::join(shown, " < "));
}

void add_what_child_does(const ForkChild& seen, Finding& finding) {
  std::string& text = finding.text;
  const auto add = [&](const char* name, std::string_view lead, const std::string& value) {
    if (value.empty()) return;
    text.append(lead).append(value);
    finding.facts.push_back({name, value});
  };
  const Nanos cpu_time = seen.user_time + seen.system_time;
  if (cpu_time * 10 > seen.age) {
    text += fmt::format(". It has used {} of CPU time, {:.0f}% of that in the kernel",
                        duration_words(cpu_time),
                        percent_of(in_seconds(seen.system_time), in_seconds(cpu_time)));
  }
  add("syscall", ". It waits in ", seen.syscall);
  add("file",
      seen.syscall == "close"
          ? fmt::format(" on fd {}, which in its parent is ", seen.object.argument)
          : " on ",
      seen.object.name);
  add("mount", ", mount ", seen.object.mount);
  add("filesystem", " of type ", seen.object.filesystem);
  add("kernel_stack", ", at the kernel's ", kernel_words(seen.kernel_stack));
}

Finding stuck_fork_finding(const Profile& profile, const PendingFork& fork, Nanos pending,
                           const Thread* waiter, const Thread* child) {
  Finding finding{.kind = FindingKind::stuck_fork, .pid = fork.child, .tids = {fork.parent_tid}};
  finding.facts = {{"child", int64_t{fork.child}},
                   {"parent", int64_t{fork.parent}},
                   {"parent_tid", int64_t{fork.parent_tid}},
                   {"wait", fork.wait == ForkWait::vfork ? "vfork" : "pipe"},
                   {"seconds", in_seconds(pending)}};
  finding.text = fmt::format("Stuck fork: process {}, a child of {}, has not called exec in {}",
                             fork.child, fork.parent, duration_words(pending));
  if (child != nullptr) {
    finding.tids.insert(finding.tids.begin(), child->tid);
    finding.stacks.push_back({"child", child->tid, child->runs.back().stack});
  }
  add_what_child_does(fork.seen, finding);
  if (waiter != nullptr) {
    finding.text +=
        fmt::format(". Its parent's {} waits for that exec{}.", thread_words(profile, {waiter}),
                    own_place(profile, waiter->runs.back().stack));
    finding.stacks.push_back({"parent", waiter->tid, waiter->runs.back().stack});
  } else {
    finding.text += fmt::format(". Its parent's thread {} waits for that exec.", fork.parent_tid);
  }
  if (waiter == nullptr || child == nullptr) {
    finding.text += fmt::format(" `hotstack {} {}` shows both stacks.", fork.parent, fork.child);
  }
  return finding;
}

}  // namespace

void find_stuck_forks(const std::vector<Suspect>& suspects, const ProcessIndex& index,
                      Findings& findings) {
  // Parent and child may both know of the fork.
  std::set<std::pair<std::string_view, pid_t>> told;
  for (const Suspect& suspect : suspects) {
    const auto suspect_with = [&](pid_t pid) {
      const auto found = index.find(suspect.index(), pid);
      return found ? &suspects[*found] : nullptr;
    };
    for (const PendingFork& fork : suspect.process.facts.forks) {
      const Suspect* parent = suspect_with(fork.parent);
      const Suspect* child = suspect_with(fork.child);
      const Thread* waiter = parent == nullptr ? nullptr : parent->thread(fork.parent_tid);
      ExecWait wait = ExecWait::no;
      if (waiter != nullptr) {
        wait = waits_for_exec(suspect.profile, fork, waiter->runs.back());
      } else if (fork.wait == ForkWait::vfork || (child != nullptr && is_about_to_exec(*child))) {
        wait = ExecWait::certain;
      }
      const Nanos pending = pending_time(fork, wait);
      if (wait == ExecWait::no || !is_overdue(suspect, pending)) continue;
      if (!told.insert({suspect.process.host, fork.child}).second) continue;
      findings.push_back(
          stuck_fork_finding(suspect.profile, fork, pending, waiter,
                             child == nullptr ? nullptr : child->thread(fork.child)));
      findings.back().processes = {(child == nullptr ? suspect : *child).index()};
    }
  }
}

}  // namespace hotstack
