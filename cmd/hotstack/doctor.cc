#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "capture/perf/perf_stream.h"
#include "command.h"
#include "console.h"
#include "formats/printable.h"
#include "options/debug_options.h"
#include "options/target_options.h"
#include "os/gvisor.h"
#include "os/limits/inherited.h"
#include "os/seccomp.h"
#include "record/guest/share.h"
#include "record/survey.h"
#include "target/census.h"
#include "target/describe.h"
#include "target/probe.h"

namespace hotstack {
namespace {

void print_obstacles(std::string_view heading, const std::vector<Obstacle>& obstacles) {
  if (!obstacles.empty()) print(fmt::format("{}\n{}\n", heading, list_obstacles(obstacles)));
}

std::string target_heading(const Target& target) {
  const Process process = describe_process(target.pid, target.dir);
  std::string text = fmt::format("{}  pid {}", process.name, process.pid);
  if (!process.container.empty()) {
    text +=
        fmt::format(" ({} in container {})",
                    process.inner_pid != 0 ? process.inner_pid : process.pid, process.container);
  }
  return printable(text) + '\n';
}

// What is wrong with a module, and what follows from it.
std::vector<std::string> faults_of(const SurveyedModule& module) {
  const ModuleCoverage& coverage = module.coverage;
  if (module.stalled)
    return {"cannot be read: its filesystem does not answer, or the file is damaged"};
  std::vector<std::string> faults;
  if (module.from_memory)
    faults.emplace_back("its file is deleted, replaced or closed to this user");
  if (!coverage.readable) {
    faults.emplace_back("cannot be read as an ELF file");
    return faults;
  }
  if (!coverage.symbols) {
    faults.push_back(coverage.build_id.empty()
                         ? "no symbols"
                         : fmt::format("no symbols (build-id {})", coverage.build_id));
  }
  if (!coverage.unwind_tables) faults.emplace_back("no unwind tables");
  if (!coverage.problem.empty()) faults.push_back(coverage.problem);
  return faults;
}

void print_survey(const Survey& survey) {
  std::string list;
  size_t faulty = 0;
  size_t with_lines = 0;
  bool lack_symbols = false;
  bool lack_tables = false;
  for (const SurveyedModule& module : survey.modules) {
    const ModuleCoverage& coverage = module.coverage;
    with_lines += coverage.lines ? 1 : 0;
    lack_symbols = lack_symbols || (coverage.readable && !coverage.symbols && !module.from_memory);
    lack_tables = lack_tables || (coverage.readable && !coverage.unwind_tables);
    const std::vector<std::string> faults = faults_of(module);
    if (faults.empty()) continue;
    ++faulty;
    list += printable(fmt::format("  - {}: {}", module.path, fmt::join(faults, "; "))) + '\n';
  }
  if (!survey.modules.empty()) {
    print(fmt::format(
        "Modules: {}, of which {} with symbols and unwind tables, and {} with source lines.\n{}",
        survey.modules.size(), survey.modules.size() - faulty, with_lines, list));
  }
  const auto is_gvisor = [](const SurveyedModule& module) {
    return module.path.ends_with("/runsc");
  };
  if (std::ranges::any_of(survey.modules, is_gvisor))
    print("This is gVisor itself: no stacks can be had of the programs in its sandbox.\n");
  if (lack_symbols) {
    print(
        "  Without symbols, only exported functions have names.\n"
        "      fix: install the module's -dbgsym or -debuginfo package, here or in its container\n"
        "       or: give hotstack --debug-dir DIR, or --debuginfod\n");
  }
  if (lack_tables) {
    print(
        "  Without unwind tables, callers are found by frame pointers or guessed.\n"
        "      fix: build the module with -fasynchronous-unwind-tables\n");
  }
  for (const std::string& problem : survey.runtime_problems) {
    print(fmt::format("Language frames: {}.\n", printable(problem)));
  }
  if (!survey.failure.empty()) print(fmt::format("Modules: {}.\n", printable(survey.failure)));
}

std::vector<Obstacle> find_weaknesses(const OwnAccess& own, const TargetAccess& target) {
  std::vector<Obstacle> found = find_missing_extras(own, target);
  // What a level of perf_event_paranoid above 2 forbids differs between kernels, so it is tried.
  if (const Errno failure = try_perf_events(); failure.code != 0) {
    found.push_back({explain_perf_failure(failure) + ", so --no-stop cannot see running threads"});
    if (failure.refused()) found.back().fixes = {perf_fix(own, target)};
  }
  return found;
}

// Returns whether a profile of it would have stacks.
bool examine(const OwnAccess& own, const Target& target, const DebugSearch& search) {
  print(target_heading(target));
  const auto allowed = probe_access(target);
  if (!allowed) {
    print(
        "Its files in /proc do not answer, as when an exec is stuck; hotstack dump says where.\n");
    return false;
  }
  const TargetAccess side = read_target_access(target.pid, target.dir);
  auto obstacles =
      find_obstacles(own, side, *allowed == Allowed::tracing ? Access::granted : Access::refused);
  if (*allowed == Allowed::reading && try_perf_events().code == 0) {
    print_obstacles("Only threads that are running will have stacks, through perf events:",
                    obstacles);
    return true;
  }
  if (*allowed != Allowed::tracing) {
    print_obstacles("Access is refused:", obstacles);
    return false;
  }
  if (filtered_calls().ptrace && try_perf_events().code != 0) {
    print_obstacles("Only threads that are asleep will have stacks:", obstacles);
    return std::ranges::any_of(target.dir.list_ids("task").value_or({}), [&](pid_t tid) {
      const auto status = parse_status(target.dir.read(task_path(tid, "status")).value_or(""));
      return status && status->state != 'R';
    });
  }
  if (auto sleepers = find_unseen_sleepers(own, side)) obstacles.push_back(std::move(*sleepers));
  if (obstacles.empty()) print("Access is granted.\n");
  print_obstacles("Access is granted only in part:", obstacles);
  const Survey survey = survey_modules(target, search);
  print_survey(survey);
  return survey.failure.empty() || !survey.modules.empty();
}

class Doctor : public Command {
 public:
  void declare(const Options& options) override {
    add_target_options(options, selection_);
    add_debug_dir_option(options, search_.directories);
    options.footer(
        "Nothing is sampled or stopped, and no setting is changed.\n"
        "The status is 1 if a target would give no stack at all.");
  }

  int run() override {
    require_own_proc();
    if (runs_under_gvisor()) throw Error(kNoStacksUnderGvisor);
    const OwnAccess own = with_apparmor_tried(read_own_access());
    bool well = true;
    if (selection_.empty() && !selection_.children && selection_.ranks.empty()) {
      auto obstacles = find_general_obstacles(own);
      if (auto sleepers = find_unseen_sleepers(own, {})) obstacles.push_back(std::move(*sleepers));
      if (obstacles.empty())
        print("Nothing here stops hotstack from reading any process that it can see.\n");
      print_obstacles("What can stop a profile here:", obstacles);
      print_obstacles("What weakens a profile here:", find_weaknesses(own, {}));
      print("hotstack doctor PID checks one process, and the symbols of its modules.\n");
      return 0;
    }
    std::vector<std::string> failures;
    const std::vector<Target> targets = select(failures);
    // Limits that leave a recording no room leave none for this either.
    const Share share(targets, {});
    volunteer_for_oom_kill();
    for (const Target& target : targets) {
      if (&target != &targets.front()) print("\n");
      try {
        well = examine(own, target, search_) && well;
      } catch (const NothingToProfile&) {
        print("It has exited.\n");
        well = well && targets.size() > 1;
      }
    }
    if (well && !targets.empty()) {
      const TargetAccess first = read_target_access(targets[0].pid, targets[0].dir);
      print_obstacles("\nWhat weakens a profile here:", find_weaknesses(own, first));
    }
    for (const std::string& failure : failures) complain(failure);
    return well ? 0 : 1;
  }

 private:
  // No recorder follows the children here, so those that exist now are added.
  std::vector<Target> select(std::vector<std::string>& failures) const {
    std::vector<Target> targets = select_targets(selection_, failures);
    if (!selection_.children) return targets;
    std::vector<pid_t> pids;
    pids.reserve(targets.size());
    for (const Target& target : targets) pids.push_back(target.pid);
    return select_targets({.pids = with_descendants(take_census(), std::move(pids))}, failures);
  }

  Selection selection_;
  DebugSearch search_;
};

const bool kDoctorAdded =
    add_command<Doctor>("doctor", "Say what would stop or weaken a profile here, and the fix");

}  // namespace
}  // namespace hotstack
