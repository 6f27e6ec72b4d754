#include "watch/cores.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "analyze/jobs/classes.h"
#include "analyze/words.h"
#include "os/parse.h"
#include "os/proc/proc_dir.h"
#include "watch/background_task.h"
#include "watch/incident_folder.h"

namespace hotstack {

std::vector<const Process*> choose_for_cores(const Profile& moment, size_t most,
                                             const RankSet& ranks) {
  const std::vector<std::optional<Rank>> rank_of = ranks_of(moment);
  const auto crashed = [&](uint32_t index) {
    return moment.processes[index].outcome.caught.tid != 0;
  };
  std::vector<ProcessClass> classes = classify(moment);
  std::erase_if(classes, [](const ProcessClass& one) { return one.exited; });
  for (ProcessClass& one : classes) {
    const auto found = std::ranges::find_if(one.processes, crashed);
    if (found != one.processes.end()) one.representative = *found;
  }
  std::ranges::stable_sort(classes, {}, [&](const ProcessClass& one) {
    const uint32_t index = one.representative;
    return std::tuple(!crashed(index), moment.processes[index].outcome.trigger.empty(),
                      !rank_of[index], one.processes.size());
  });
  classes.resize(std::min(classes.size(), most));

  std::vector<const Process*> chosen;
  chosen.reserve(classes.size());
  for (const ProcessClass& one : classes) chosen.push_back(&moment.processes[one.representative]);
  for (size_t i = 0; i < moment.processes.size() && !ranks.empty(); ++i) {
    const Process* process = &moment.processes[i];
    if (ranks.contains(rank_of[i]) && !process->exited &&
        std::ranges::count(chosen, process) == 0) {
      chosen.push_back(process);
    }
  }
  return chosen;
}

void write_core(const std::string& folder, const Process& process) {
  const uint64_t needed = process.facts.usage.empty() ? 0 : process.facts.usage.back().memory;
  if (const auto space = free_space(folder); space && *space < needed) {
    throw Error(fmt::format("it would take over {}, and {} is free", size_words(needed),
                            size_words(*space)));
  }
  umask(077);
  const std::string name = fmt::format("core.{}", process.pid);
  // gdb cannot attach to a main thread that has exited.
  const auto dir = ProcDir::open(process.pid);
  const pid_t thread = dir ? dir->live_thread().value_or(process.pid) : process.pid;
  // This is what the gcore script runs, less all that would load the job's files or use the
  // network.
  BackgroundTask gdb = BackgroundTask::run(
      {"gdb", "-nx", "-batch", "--readnever", "-iex", "set auto-load off", "-p",
       std::to_string(thread), "-ex", "gcore ." + name},
      {{"DEBUGINFOD_URLS", ""}, {"LC_ALL", "C"}}, BackgroundTask::Output::collected, folder);
  while (!gdb.ended()) {
    pollfd output{gdb.fd(), POLLIN, 0};
    poll(&output, 1, 20);
  }
  // gdb goes on after a failed write, and says that it has saved the file.
  const std::string_view said = trim(gdb.output());
  const size_t failure =
      std::min({said.find("Failed to write"), said.find("writing note"), said.find("ptrace: ")});
  const std::string draft = fmt::format("{}/.{}", folder, name);
  if (gdb.status() == 0 && failure == std::string_view::npos &&
      rename(draft.c_str(), fmt::format("{}/{}", folder, name).c_str()) == 0) {
    return;
  }
  unlink(draft.c_str());
  std::string_view reason =
      said.substr(failure != std::string_view::npos ? failure : said.rfind('\n') + 1);
  throw Error(std::string(take_until(reason, '\n')));
}

std::string allow_kernel_core(pid_t pid) {
  rlimit limit{};
  if (prlimit(pid, RLIMIT_CORE, nullptr, &limit) != 0)
    return "its limit on core files is closed to us";
  limit.rlim_cur = limit.rlim_max;
  if (limit.rlim_max == 0 || prlimit(pid, RLIMIT_CORE, &limit, nullptr) != 0) {
    return "its hard limit (ulimit -Hc) forbids the kernel to write one";
  }
  return fmt::format("the kernel will write it, as kernel.core_pattern says: {}",
                     trim(read_file("/proc/sys/kernel/core_pattern").value_or("")));
}

}  // namespace hotstack
