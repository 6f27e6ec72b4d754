#include "watch/background_task.h"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "os/limits/inherited.h"
#include "os/tasks/ending.h"
#include "os/tasks/forked.h"
#include "os/tasks/signals.h"

namespace hotstack {

BackgroundTask::BackgroundTask(const std::function<void(int output)>& child) {
  Pipe pipe = Pipe::create();
  pid_ = fork();
  if (pid_ < 0)
    throw Error("cannot start a process: " + Errno{}.text() + "; raise the limit on processes");
  if (pid_ == 0) {
    setpgid(0, 0);
    pipe.read.reset();
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    try {
      child(pipe.write.get());
    } catch (const std::exception& error) {
      write_all(pipe.write.get(), error.what());
      _exit(127);
    }
    _exit(0);
  }
  setpgid(pid_, pid_);
  pipe_ = std::move(pipe.read);
  fcntl(pipe_.get(), F_SETFL, O_NONBLOCK);
}

BackgroundTask BackgroundTask::of(const std::function<std::string()>& work) {
  return BackgroundTask([&](int output) {
    volunteer_for_oom_kill();
    // It may be stuck for good, and must not keep a pipe of the user's open.
    dup2(STDIN_FILENO, STDOUT_FILENO);
    dup2(STDIN_FILENO, STDERR_FILENO);
    write_all(output, work());
  });
}

BackgroundTask BackgroundTask::run(const std::vector<std::string>& arguments,
                                   const std::vector<Variable>& variables, Output where,
                                   const std::string& folder) {
  return BackgroundTask([&](int output) {
    if (where == Output::collected) dup2(output, STDERR_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    for (const Variable& variable : variables)
      setenv(variable.name.c_str(), variable.value.c_str(), 1);
    // Outside the terminal's foreground group, a write to it may otherwise stop the child.
    std::signal(SIGTTOU, SIG_IGN);
    restore_inherited_limits();
    // A hook may start a service, which must not inherit that.
    if (where == Output::collected) volunteer_for_oom_kill();
    const sigset_t none = signal_set({});
    sigprocmask(SIG_SETMASK, &none, nullptr);
    const bool in_folder = folder == "." || chdir(folder.c_str()) == 0;
    const Errno error = in_folder ? exec_program(arguments) : Errno{};
    throw Error(fmt::format("cannot run {}: {}", arguments[0], error.text()));
  });
}

void BackgroundTask::read_output() {
  constexpr size_t kMostKept = 64 << 10;
  std::array<char, 16384> buffer;
  for (int portion = 0; pipe_ && portion < 8; ++portion) {
    const ssize_t size = read(pipe_.get(), buffer.data(), buffer.size());
    if (size < 0) return;
    if (size == 0) pipe_.reset();
    if (output_.size() < kMostKept) output_.append(buffer.data(), size);
  }
}

bool BackgroundTask::ended() {
  if (siginfo_t event{}; !status_) {
    if (waitid(P_PID, pid_, &event, WEXITED | WNOHANG) != 0) status_ = 0;
    if (event.si_pid != 0) status_ = Ending::of(event).status;
  }
  read_output();
  return status_.has_value();
}

void BackgroundTask::signal(int number) const {
  if (!status_) kill(-pid_, number);
}

}  // namespace hotstack
