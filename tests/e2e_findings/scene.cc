#include "scene.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "os/parse.h"
#include "os/proc/proc_dir.h"
#include "support/on_cpu.h"
#include "support/require.h"

namespace hotstack::test {

std::string Scene::await_detail(Child& child) { return std::string(trim(child.await())); }

bool await_sleepers(const std::string& pid, long number, size_t count) {
  const auto process = ProcDir::open(std::stoi(pid));
  const auto sleeps = [&](pid_t tid) {
    const auto text = process->read("task/" + std::to_string(tid) + "/syscall");
    return text && text->starts_with(std::to_string(number) + " ");
  };
  return process && eventually([&] {
           return std::cmp_greater_equal(
               std::ranges::count_if(process->list_ids("task").value_or({}), sleeps), count);
         });
}

std::string report_of(const Arguments& arguments) {
  Arguments command = {kHotstack};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const Outcome outcome = run(command);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

std::string findings_in(const std::string& report) {
  // The verdict, the heading, and the other findings.
  const size_t end = report.find("\n\nRunning: ");
  if (end == std::string::npos) return "no stacks in: " + report;
  const std::string verdict = verdict_in(report);
  const size_t begin = report.find("\n\n", verdict.size() + 2);
  std::string others(trim(std::string_view(report).substr(begin, end - begin)));
  for (const char* calm : {"Idle: ", "Busy, ", "Unclear: ", "Ended: "}) {
    if (verdict.starts_with(calm)) return others;
  }
  return others.empty() ? verdict : verdict + "\n" + others;
}

std::string verdict_in(const std::string& report) { return report.substr(0, report.find('\n')); }

std::string findings_of(const Arguments& targets) {
  Arguments arguments = {"-d", is_emulated() ? "5" : "1.2"};
  arguments.insert(arguments.end(), targets.begin(), targets.end());
  return findings_in(report_of(arguments));
}

std::string findings_of_busy(const Child& process) {
  std::string report;
  double seconds = 0.4;
  EXPECT_TRUE(eventually([&] {
    seconds *= 2;
    const CpuShare share(process);
    report = report_of({"-d", std::to_string(seconds), process.id()});
    return share.so_far() * seconds >= 0.3;
  })) << "the process gets too little of a CPU";
  return findings_in(report);
}

}  // namespace hotstack::test
