#include "os/proc/proc_dir.h"

#include <dirent.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>

#include "os/parse.h"

namespace hotstack {
namespace {

Result<std::vector<pid_t>> list_numbers(Result<Fd> fd) {
  if (!fd) return fd.error();
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(fdopendir(fd->get()), closedir);
  if (!directory) return Errno{};
  fd->release();
  std::vector<pid_t> ids;
  while (const dirent* entry = readdir(directory.get())) {
    if (const auto id = parse_integer<pid_t>(entry->d_name)) ids.push_back(*id);
  }
  std::ranges::sort(ids);
  return ids;
}

}  // namespace

Result<ProcDir> ProcDir::open(pid_t id) {
  auto fd = Fd::open("/proc/" + std::to_string(id), O_PATH | O_DIRECTORY);
  if (!fd) return fd.error();
  return ProcDir(std::move(*fd));
}

Result<ProcDir> ProcDir::below(const std::string& path) const {
  auto fd = open_file(path, O_PATH | O_DIRECTORY);
  if (!fd) return fd.error();
  return ProcDir(std::move(*fd));
}

Result<Fd> ProcDir::open_file(const std::string& path, int flags) const {
  return Fd::open_at(fd_.get(), path.c_str(), flags);
}

Result<std::string> ProcDir::read(const std::string& path) const {
  const auto file = open_file(path);
  if (!file) return file.error();
  return read_all(file->get());
}

Result<std::string> ProcDir::read_link(const std::string& path) const {
  std::array<char, PATH_MAX> buffer;
  const ssize_t size = readlinkat(fd_.get(), path.c_str(), buffer.data(), buffer.size());
  if (size < 0) return Errno{};
  return std::string(buffer.data(), size);
}

Result<ProcStatus> ProcDir::status() const {
  // A read can catch the former main thread just as another's exec does away with it.
  auto status = status_at("status");
  return status && status->threads > 0 ? std::move(status) : status_at("status");
}

Result<ProcStatus> ProcDir::thread_status(pid_t tid) const {
  return status_at(task_path(tid, "status"));
}

std::optional<pid_t> ProcDir::live_thread() const {
  if (const auto main = status(); main && main->has_memory) return main->process;
  for (const pid_t tid : list_ids("task").value_or({})) {
    if (thread_status(tid).value_or({}).has_memory) return tid;
  }
  return std::nullopt;
}

Result<ProcDir> ProcDir::through_live_thread() const {
  const std::optional<pid_t> tid = live_thread();
  if (!tid) return Errno{ESRCH};
  // Unlike the one under `task`, a thread's hidden folder counts for the whole process, as in `io`.
  auto folder = open(*tid);
  if (folder && !open_file(task_path(*tid, ""), O_PATH)) return Errno{ESRCH};
  return folder;
}

Result<ProcStatus> ProcDir::status_at(const std::string& path) const {
  const auto text = read(path);
  if (!text) return text.error();
  if (auto status = parse_status(*text)) return std::move(*status);
  return Errno{ESRCH};
}

Result<std::vector<pid_t>> ProcDir::list_ids(const std::string& path) const {
  return list_numbers(open_file(path, O_RDONLY | O_DIRECTORY));
}

Result<size_t> ProcDir::open_file_count() const {
  // Since Linux 6.2 the folder's size is the count, which spares listing it.
  struct stat info {};
  if (fstatat(fd(), "fd", &info, 0) == 0 && info.st_size > 0) return info.st_size;
  const auto listed = list_ids("fd");
  if (!listed) return listed.error();
  return listed->size();
}

Result<size_t> ProcDir::thread_count() const {
  // Each thread is a subfolder, and a folder has two links besides those from its subfolders.
  struct stat info {};
  if (fstatat(fd_.get(), "task", &info, 0) != 0) return Errno{};
  return std::max<size_t>(info.st_nlink, 2) - 2;
}

std::vector<pid_t> list_processes() {
  return list_numbers(Fd::open("/proc", O_RDONLY | O_DIRECTORY)).value_or({});
}

Result<std::string> reread_line(const Fd& file) {
  std::array<char, 8192> buffer;
  const ssize_t size = TEMP_FAILURE_RETRY(pread(file.get(), buffer.data(), buffer.size(), 0));
  if (size < 0) return Errno{};
  return std::string(buffer.data(), size);
}

std::string socket_protocol(const ProcDir& process, const std::string& link) {
  std::array<char, 32> protocol{};
  const std::string path = fmt::format("/proc/self/fd/{}/{}", process.fd(), link);
  getxattr(path.c_str(), "system.sockprotoname", protocol.data(), protocol.size() - 1);
  return protocol.data();
}

std::string read_proc_file(pid_t pid, std::string_view name) {
  return read_file(fmt::format("/proc/{}/{}", pid, name)).value_or("");
}

}  // namespace hotstack
