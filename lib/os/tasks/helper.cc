#include "os/tasks/helper.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "os/fd.h"
#include "os/tasks/ending.h"
#include "os/tasks/forked.h"
#include "os/verbose.h"

namespace hotstack {
namespace {

constexpr size_t kMostHelperOutput = size_t{64} << 20;

[[noreturn]] void be_helper(const std::function<int()>& body, int output) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  // A minimal image has no /dev/null, so an ended pipe stands in for it.
  if (std::array<int, 2> ends{}; pipe(ends.data()) == 0) dup2(ends[0], STDIN_FILENO);
  close_all_but({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
  verbose_sink() = nullptr;
  try {
    _exit(body());
  } catch (const std::exception& error) {
    write_all(STDERR_FILENO, error.what());
  }
  _exit(1);
}

// Returns whether the end of the output was reached.
bool collect_output(int fd, Nanos patience, Instant deadline, std::string& bytes) {
  std::array<char, 16384> buffer{};
  while (bytes.size() < kMostHelperOutput && Clock::now() < deadline) {
    pollfd ready{fd, POLLIN, 0};
    const timespec timeout = to_timespec(std::min<Nanos>(patience, deadline - Clock::now()));
    if (TEMP_FAILURE_RETRY(ppoll(&ready, 1, &timeout, nullptr)) <= 0) return false;
    const ssize_t size = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
    if (size <= 0) return true;
    bytes.append(buffer.data(), size);
  }
  return false;
}

// Some waits in the kernel ignore even SIGKILL, so this one has a limit.
std::optional<int> reap_helper(pid_t child, Nanos patience) {
  for (const Instant end = Clock::now() + patience; Clock::now() < end;) {
    int status = 0;
    if (waitpid(child, &status, WNOHANG) != 0) return shell_status(status);
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return std::nullopt;
}

}  // namespace

HelperOutput run_helper(const std::function<int()>& body, Nanos patience, Nanos time_limit) {
  Pipe pipe = Pipe::create();
  const pid_t child = fork();
  if (child < 0) throw Error("cannot start a process: " + Errno{}.text());
  if (child == 0) be_helper(body, pipe.write.get());
  pipe.write.reset();
  HelperOutput output;
  if (collect_output(pipe.read.get(), patience, Clock::now() + time_limit, output.bytes)) {
    if (const auto status = reap_helper(child, patience)) {
      output.finished = true;
      output.status = *status;
      return output;
    }
  }
  kill(child, SIGKILL);
  reap_helper(child, std::chrono::milliseconds(100));
  return output;
}

}  // namespace hotstack
