#include "scene.h"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "os/cgroup.h"
#include "os/parse.h"
#include "os/proc_dir.h"
#include "support/on_cpu.h"

namespace hotstack::test {
namespace {

bool write_setting(const std::string& path, const std::string& value) {
  const auto file = Fd::open(path, O_WRONLY);
  return file && write_all(file->get(), value).code == 0;
}

}  // namespace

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
  Arguments command = {kHotstackPath};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const Outcome outcome = run(command);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

std::string findings_in(const std::string& report) {
  const size_t begin = report.find("\n\n");
  const size_t end = report.find("\n\nRunning: ");
  if (end == std::string::npos) return "no stacks in: " + report;
  return std::string(trim(std::string_view(report).substr(begin, end - begin)));
}

std::string findings_of(const Arguments& targets) {
  Arguments arguments = {"-d", "1.2"};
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

OwnCgroup::OwnCgroup(const std::string& controller) {
  const auto own = parse_cgroups(read_file("/proc/self/cgroup").value_or(""));
  auto parent = cgroup_folder(own, controller);
  // Version 2 gives controllers only to the children of a cgroup without processes.
  if (!parent) parent = cgroup_folder({{"", "/"}}, "");
  if (!parent) return;
  const std::string folder = *parent + "/hotstack-test-" + std::to_string(getpid());
  if (mkdir(folder.c_str(), 0755) == 0) folder_ = folder;
}

OwnCgroup::~OwnCgroup() {
  if (!folder_.empty()) eventually([&] { return rmdir(folder_.c_str()) == 0; });
}

bool OwnCgroup::set(const std::string& file_v1, const std::string& value_v1,
                    const std::string& file_v2, const std::string& value_v2) const {
  return !folder_.empty() && (write_setting(folder_ + "/" + file_v1, value_v1) ||
                              write_setting(folder_ + "/" + file_v2, value_v2));
}

std::function<void()> OwnCgroup::joiner() const {
  return [path = folder_ + "/cgroup.procs"] { write_setting(path, "0"); };
}

}  // namespace hotstack::test
