#include "support/own_cgroup.h"

#include <sys/stat.h>
#include <unistd.h>

#include "os/keyed_text.h"
#include "os/proc/cgroup.h"
#include "support/child.h"

namespace hotstack::test {
namespace {

bool write_setting(const std::string& path, const std::string& value) {
  const auto file = Fd::open(path, O_WRONLY);
  return file && write_all(file->get(), value).code == 0;
}

}  // namespace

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

uint64_t OwnCgroup::read(const std::string& file_v1, const std::string& file_v2,
                         std::string_view key) const {
  const std::string text =
      read_file(folder_ + "/" + file_v1).value_or(read_file(folder_ + "/" + file_v2).value_or(""));
  return number_after(text, key).value_or(0);
}

}  // namespace hotstack::test
