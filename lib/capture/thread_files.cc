#include "capture/thread_files.h"

#include <unistd.h>

namespace hotstack {
namespace {

template <class T>
Result<T> parsed(const Result<std::string>& text, std::optional<T> (*parse)(std::string_view)) {
  if (!text) return text.error();
  if (auto value = parse(*text)) return std::move(*value);
  return Errno{ENOTSUP};
}

}  // namespace

ThreadFiles::ThreadFiles(std::shared_ptr<ProcessAccess> process, pid_t tid)
    : process_(std::move(process)), tid_(tid), schedstat_(open_to_keep("schedstat")) {}

ThreadFiles::SharedFd ThreadFiles::open_to_keep(const char* name) const {
  // Descriptors are given out lowest first. The last quarter is left for modules and brief reads.
  static const size_t limit = raise_open_file_limit() / 4 * 3;
  SharedFd file = open(nullptr, name).value_or(nullptr);
  return file && static_cast<size_t>(file->get()) < limit ? file : nullptr;
}

void ThreadFiles::keep_open() {
  if (!stat_) stat_ = open_to_keep("stat");
  if (!syscall_) syscall_ = open_to_keep("syscall");
}

void ThreadFiles::let_rest() { stat_ = syscall_ = children_ = nullptr; }

Result<ThreadFiles::SharedFd> ThreadFiles::open(const SharedFd& kept, const char* name) const {
  if (kept) return kept;
  auto file = process_->dir().open_file(task_path(tid_, name));
  if (file) return SharedFd(std::make_shared<Fd>(std::move(*file)));
  if (file.error().gone() && process_->dir().open_file(task_path(tid_, "status"))) {
    return Errno{ENOTSUP};
  }
  return file.error();
}

Result<std::string> ThreadFiles::read(const SharedFd& kept, const char* name) const {
  const auto file = open(kept, name);
  if (!file) return file.error();
  return process_->read_thread_file(**file);
}

Result<Schedstat> ThreadFiles::schedstat() const {
  const auto file = open(schedstat_, "schedstat");
  if (!file) return file.error();
  return parsed(reread_line(**file), parse_schedstat);
}

Result<ProcStat> ThreadFiles::stat() const { return parsed(read(stat_, "stat"), parse_stat); }

bool ThreadFiles::has_children() {
  if (!children_) children_ = open_to_keep("children");
  return !read(children_, "children").value_or("").empty();
}

Result<ProcSyscall> ThreadFiles::syscall() const {
  return parsed(read(syscall_, "syscall"), parse_syscall);
}

}  // namespace hotstack
