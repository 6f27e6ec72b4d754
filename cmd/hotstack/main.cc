#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <new>

#include "command.h"
#include "console.h"
#include "os/error.h"
#include "os/limits/inherited.h"
#include "os/limits/own_limits.h"

namespace {

// Makes the write that would raise `number` fail instead, so that it can be reported. A handler,
// unlike SIG_IGN, ends at exec: a program that hotstack starts gets what hotstack was given.
void fail_instead_of(int number) {
  struct sigaction action {};
  if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_handler = [](int) {};
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

// Else the next file to be opened would take the number, and receive what is meant for the user.
// Each is opened the wrong way round, so that using it still fails.
void reserve_standard_descriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) >= 0) continue;
    open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
  }
}

// A file that could not be opened on the way shows only later, as something that seems missing.
std::string with_any_shortage(const std::string& failure) {
  const std::string limit = hotstack::take_shortage();
  if (limit.empty() || failure.find("ulimit") != std::string::npos) return failure;
  return failure + " (" + limit + ")";
}

}  // namespace

int main(int argc, char** argv) {
  hotstack::note_inheritance();
  reserve_standard_descriptors();
  fail_instead_of(SIGPIPE);
  fail_instead_of(SIGXFSZ);
  try {
    return hotstack::CommandLine().run({argv + (argc > 0 ? 1 : 0), argv + argc});
  } catch (const hotstack::UsageError& error) {
    hotstack::complain(error.what());
    return 2;
  } catch (const std::bad_alloc&) {
    hotstack::complain(hotstack::with_limit_behind(hotstack::Errno{ENOMEM}, "out of memory"));
  } catch (const std::exception& error) {
    hotstack::complain(with_any_shortage(error.what()));
  }
  return 1;
}
