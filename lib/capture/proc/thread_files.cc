#include "capture/proc/thread_files.h"

#include <unistd.h>

namespace hotstack {
namespace {

template <class T>
Result<T> parsed(const Result<std::string>& text, std::optional<T> (*parse)(std::string_view)) {
  if (!text) return text.error();
  if (auto value = parse(*text)) return std::move(*value);
  return Errno{ENOTSUP};
}

bool kernel_counts_timeslices() {
  static const bool counts = parse_schedstat(read_file("/proc/self/schedstat").value_or(""))
                                 .value_or(Schedstat{})
                                 .timeslices > 0;
  return counts;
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

void ThreadFiles::keep_stack_open() {
  if (!stack_) stack_ = open_to_keep("stack");
}

void ThreadFiles::let_rest() { stat_ = syscall_ = stack_ = nullptr; }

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
  if (!kernel_counts_timeslices()) return schedstat_from_status();
  const auto file = open(schedstat_, "schedstat");
  auto counts = file ? parsed(reread_line(**file), parse_schedstat) : file.error();
  return counts || counts.error().code != ENOTSUP ? counts : schedstat_from_status();
}

Result<Schedstat> ThreadFiles::schedstat_from_status() const {
  const auto counts = status();
  if (!counts) return counts.error();
  const auto times = stat();
  if (!times) return times.error();
  // These count the ends of timeslices, so one more is under way while the thread can run.
  const uint64_t ended = counts->sleeps + counts->preemptions.value_or(0);
  if (ended == 0 && times->state != 'R') return Errno{ENOTSUP};
  return Schedstat{times->user_time + times->system_time, ended + (times->state == 'R' ? 1 : 0)};
}

Result<ProcStat> ThreadFiles::stat() const { return parsed(read(stat_, "stat"), parse_stat); }

Result<std::vector<std::string>> ThreadFiles::kernel_stack() const {
  const auto text = read(stack_, "stack");
  if (!text) return text.error();
  return parse_kernel_stack(*text);
}

Result<ProcIo> ThreadFiles::io() const { return parsed(read("io"), parse_io); }

Result<ProcSyscall> ThreadFiles::syscall() const {
  return parsed(read(syscall_, "syscall"), parse_syscall);
}

}  // namespace hotstack
