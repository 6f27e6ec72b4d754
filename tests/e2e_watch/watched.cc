#include "e2e_watch/watched.h"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "formats/read/read_profile.h"
#include "os/parse.h"
#include "os/proc/process_access.h"

namespace hotstack::test {

std::vector<std::string> entries_of(const std::string& folder, Hidden hidden) {
  std::vector<std::string> paths;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
    if (hidden == Hidden::included || !entry.path().filename().string().starts_with('.')) {
      paths.push_back(entry.path());
    }
  }
  std::ranges::sort(paths);
  return paths;
}

std::string report_of(const std::string& incident) {
  return read_file(incident + "/report.txt").value_or("");
}

Profile profile_of(const std::string& incident) {
  Input input = Input::open(incident);
  return read_profile(input);
}

pid_t tracer_of(pid_t pid) {
  const auto dir = ProcDir::open(pid);
  return dir ? dir->status().value_or({}).tracer : 0;
}

Watched::Watched(const Arguments& arguments, const Arguments& wrapper)
    : child_(wrapper + Arguments{kHotstack, "watch", "--dir", folder / "incidents"} + arguments,
             [this, said = folder.write("said", "")] {
               dup2(open(said.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC), STDERR_FILENO);
               if (chdir(folder.path().c_str()) != 0) _exit(126);
             }) {}

pid_t Watched::await_job() { return parse_integer<pid_t>(child_.await()).value(); }

pid_t Watched::worker() const {
  pid_t found = 0;
  const auto is_there = [&] {
    const std::string children = "/proc/" + child_.id() + "/" + task_path(child_.pid(), "children");
    for (const pid_t child : parse_ids(read_file(children).value_or(""))) {
      const auto dir = ProcDir::open(child);
      const ProcStatus status = dir ? dir->status().value_or({}) : ProcStatus{};
      if (status.name == "hotstack-worker" && !status.dead()) found = child;
    }
    return found != 0;
  };
  if (!eventually(is_there)) throw Error("no worker came: " + said());
  return found;
}

void Watched::await_saying(const std::string& words) const {
  if (!eventually([&] { return said().find(words) != std::string::npos; })) {
    throw Error("hotstack did not say '" + words + "', but: " + said());
  }
}

std::string Watched::await_incidents(size_t count) const {
  if (!eventually([&] { return incidents().size() >= count; })) {
    throw Error("too few incidents came; hotstack said: " + said());
  }
  return incidents().back();
}

int Watched::finish() {
  child_.close_input();
  return child_.finish().status;
}

}  // namespace hotstack::test
