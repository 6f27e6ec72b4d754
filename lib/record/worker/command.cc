#include "record/worker/command.h"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "os/fd.h"
#include "os/limits/inherited.h"
#include "os/tasks/forked.h"

namespace hotstack {

CannotRun::CannotRun(const std::string& program, Errno error)
    : Error(fmt::format("cannot run {}: {}{}", program, error.text(),
                        error.code == ENOENT ? "; check the name and PATH" : "")),
      status(error.code == ENOENT ? 127 : 126) {}

pid_t start_command(const RecordOptions& options, const std::function<void(pid_t)>& before_exec,
                    const std::function<void()>& during_exec) {
  // The pipe closes at exec, and carries the error if there is none.
  Pipe report = Pipe::create();
  Pipe gate = Pipe::create();
  const pid_t pid = fork();
  if (pid == 0) {
    gate.write.reset();
    char nothing = 0;
    TEMP_FAILURE_RETRY(read(gate.read.get(), &nothing, 1));
    if (options.command_writes_to_stderr) dup2(STDERR_FILENO, STDOUT_FILENO);
    restore_inherited_limits();
    restore_inherited_signals();
    const Errno error = exec_program(options.command);
    write_all(report.write.get(), {reinterpret_cast<const char*>(&error), sizeof error});
    _exit(127);
  }
  Errno error{pid < 0 ? errno : 0};
  report.write.reset();
  if (pid > 0) before_exec(pid);
  gate.write.reset();
  during_exec();
  if (pid > 0 && TEMP_FAILURE_RETRY(read(report.read.get(), &error, sizeof error)) > 0) {
    waitpid(pid, nullptr, 0);
  }
  if (error.code == 0) return pid;
  throw CannotRun(options.command[0], error);
}

std::optional<Ending> reap_children(pid_t command) {
  std::optional<Ending> status;
  for (;;) {
    // Look first: a child that one of our threads has stopped is reported here too, and taking
    // that report would rob the station of it.
    siginfo_t event{};
    if (waitid(P_ALL, 0, &event, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) != 0 ||
        event.si_pid == 0 || event.si_code == CLD_TRAPPED) {
      return status;
    }
    if (event.si_pid == command) status = Ending::of(event);
    waitid(P_PID, event.si_pid, &event, WEXITED | WNOHANG);
  }
}

}  // namespace hotstack
