#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "analyze/detectors.h"

namespace hotstack {
namespace {

// Whether `word` is a whole word of a name in snake_case or camelCase.
bool has_word(std::string_view name, std::string_view word) {
  std::string words = " ";
  for (const unsigned char c : name) {
    if (std::isupper(c) != 0 || std::isalpha(c) == 0) words += ' ';
    if (std::isalpha(c) != 0) words += static_cast<char>(std::tolower(c));
  }
  return (words + ' ').find(fmt::format(" {} ", word)) != std::string::npos;
}

// The parent of a healthy worker reads a pipe from it too, so a pipe counts only with a stack that
// tells of starting a program.
bool waits_for_exec(const Profile& profile, const PendingFork& fork, const Run& run) {
  if (fork.wait == ForkWait::vfork) return true;
  // CPython's subprocess module is the only reader that asks for this many bytes.
  constexpr uint64_t kPythonErrorRead = 50000;
  const bool exec_pipe = fork.wait == ForkWait::exec_pipe;
  if (exec_pipe && profile.calls[run.call].arguments[2] == kPythonErrorRead) return true;
  constexpr std::string_view kSpawners[] = {"forkAndExec",     "syscall.forkExec", "uv_spawn",
                                            "Command>::spawn", "Command::spawn",   "_execute_child",
                                            "g_spawn_"};
  int own_frames = 0;
  for (const FrameId id : profile.stacks.frames(run.stack)) {
    const Frame& frame = profile.frames[id];
    const std::string& name = frame.function;
    if (std::ranges::any_of(kSpawners, [&](auto part) { return name.find(part) != name.npos; })) {
      return true;
    }
    if (is_system_frame(profile, frame)) continue;
    if (++own_frames > 6) break;
    const bool starts_program = has_word(name, "exec") || has_word(name, "spawn") ||
                                has_word(name, "launch") || has_word(name, "popen");
    if (exec_pipe && own_frames <= 3 && starts_program && !has_word(name, "worker")) return true;
  }
  return false;
}

bool is_overdue(const Suspect& suspect, const PendingFork& fork) {
  constexpr Nanos kSecond = std::chrono::seconds(1);
  const Nanos pending = fork.until - fork.since;
  // The looks at a process begin a little after its first sample.
  return pending >= kSecond ||
         (suspect.profile.stats.duration >= kSecond * 95 / 100 && pending >= kSecond * 7 / 10);
}

const Suspect* suspect_with(const std::vector<Suspect>& suspects, const Suspect& beside,
                            pid_t pid) {
  if (beside.process.pid == pid) return &beside;
  const auto found = std::ranges::find_if(suspects, [&](const Suspect& suspect) {
    return suspect.process.pid == pid && suspect.process.host == beside.process.host;
  });
  return found == suspects.end() ? nullptr : &*found;
}

Finding stuck_fork_finding(const Profile& profile, const PendingFork& fork, const Thread* waiter,
                           const Thread* child) {
  Finding finding{.kind = FindingKind::stuck_fork, .pid = fork.child, .tids = {fork.parent_tid}};
  finding.text = fmt::format("Stuck fork: process {}, a child of {}, has not called exec in {}",
                             fork.child, fork.parent, duration_words(fork.until - fork.since));
  if (child != nullptr) {
    finding.tids.insert(finding.tids.begin(), child->tid);
    const std::string place = own_place(profile, child->runs.back().stack);
    if (!place.empty()) finding.text += " and is" + place;
    finding.stacks.push_back({"child", child->tid, child->runs.back().stack});
  }
  if (waiter != nullptr) {
    finding.text +=
        fmt::format(". Its parent's {} waits for that exec{}.", thread_words(profile, {waiter}),
                    own_place(profile, waiter->runs.back().stack));
    finding.stacks.push_back({"parent", waiter->tid, waiter->runs.back().stack});
  } else {
    finding.text += fmt::format(". Its parent's thread {} waits for that exec.", fork.parent_tid);
  }
  if (waiter == nullptr || child == nullptr) {
    finding.text += fmt::format(" `hotstack {} {}` shows both.", fork.parent, fork.child);
  }
  finding.facts = {{"child", int64_t{fork.child}},
                   {"parent", int64_t{fork.parent}},
                   {"parent_tid", int64_t{fork.parent_tid}},
                   {"wait", fork.wait == ForkWait::vfork ? "vfork" : "pipe"},
                   {"seconds", in_seconds(fork.until - fork.since)}};
  return finding;
}

}  // namespace

void find_stuck_forks(const std::vector<Suspect>& suspects, Findings& findings) {
  // Parent and child may both know of the fork.
  std::set<std::pair<std::string_view, pid_t>> told;
  for (const Suspect& suspect : suspects) {
    for (const PendingFork& fork : suspect.process.facts.forks) {
      if (!is_overdue(suspect, fork)) continue;
      const Suspect* parent = suspect_with(suspects, suspect, fork.parent);
      const Suspect* child = suspect_with(suspects, suspect, fork.child);
      const Thread* waiter = parent == nullptr ? nullptr : parent->thread(fork.parent_tid);
      const bool awaited = waiter == nullptr
                               ? fork.wait == ForkWait::vfork
                               : waits_for_exec(suspect.profile, fork, waiter->runs.back());
      if (!awaited || !told.insert({suspect.process.host, fork.child}).second) continue;
      findings.push_back(stuck_fork_finding(
          suspect.profile, fork, waiter, child == nullptr ? nullptr : child->thread(fork.child)));
      findings.back().processes = {(child == nullptr ? suspect : *child).index()};
    }
  }
}

}  // namespace hotstack
