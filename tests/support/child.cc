#include "support/child.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "os/parse.h"

namespace hotstack::test {
namespace {

// CTest leaves its log open, and a target that had it too would seem to write it.
[[maybe_unused]] const int hides_inherited = close_range(3, ~0U, CLOSE_RANGE_CLOEXEC);

}  // namespace

bool eventually(const std::function<bool()>& condition, Nanos deadline) {
  using std::chrono::milliseconds;
  for (const Instant end = Clock::now() + deadline;;) {
    const Instant began = Clock::now();
    if (condition()) return true;
    if (Clock::now() > end) return false;
    // A costly condition must leave some of the CPU to what it waits for.
    std::this_thread::sleep_for(
        std::clamp<Nanos>(Clock::now() - began, milliseconds(2), milliseconds(20)));
  }
}

Child::Child(const Arguments& arguments, const std::function<void()>& prepare)
    : name_(arguments.at(0)) {
  std::vector<char*> argv;
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  Pipe in = Pipe::create();
  Pipe out = Pipe::create();
  Pipe err = Pipe::create();
  pid_ = fork();
  if (pid_ < 0) throw Error("fork: " + Errno{}.text());
  if (pid_ == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // under Yama, hotstack is only a sibling
    for (int number = 1; number < SIGSYS; ++number) std::signal(number, SIG_DFL);
    dup2(in.read.get(), STDIN_FILENO);
    dup2(out.write.get(), STDOUT_FILENO);
    dup2(err.write.get(), STDERR_FILENO);
    if (prepare) prepare();
    execvp(argv[0], argv.data());
    perror(argv[0]);
    _exit(127);
  }
  setpgid(pid_, pid_);
  std::signal(SIGPIPE, SIG_IGN);
  input_ = std::move(in.write);
  out_ = std::move(out.read);
  err_ = std::move(err.read);
}

Child::~Child() {
  if (reaped_) return;
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  eventually([&] { return waitpid(pid_, nullptr, WNOHANG) != 0; }, std::chrono::seconds(10));
}

void Child::signal(int number) const {
  if (!reaped_) kill(pid_, number);
}

void Child::send(std::string_view input) const { write_all(input_.get(), input); }

bool Child::read_some(Instant deadline) {
  if (!out_ && !err_) return false;
  std::array<pollfd, 2> ready = {{{out_.get(), POLLIN, 0}, {err_.get(), POLLIN, 0}}};
  const timespec timeout = to_timespec(deadline - Clock::now());
  if (ppoll(ready.data(), ready.size(), &timeout, nullptr) == 0) {
    throw Error(name_ + " hangs; it printed: " + outcome_.out + outcome_.err);
  }
  const auto drain = [](const pollfd& state, Fd& from, std::string& into) {
    if (state.revents == 0) return;
    std::array<char, 65536> buffer{};
    const ssize_t size = read(from.get(), buffer.data(), buffer.size());
    if (size <= 0) return from.reset();
    into.append(buffer.data(), size);
  };
  drain(ready[0], out_, outcome_.out);
  drain(ready[1], err_, outcome_.err);
  return true;
}

std::string Child::read_line() {
  const Instant deadline = Clock::now() + kDeadline;
  size_t end = 0;
  while ((end = outcome_.out.find('\n')) == std::string::npos) {
    if (!read_some(deadline)) throw Error(name_ + " ended early: " + outcome_.out + outcome_.err);
  }
  std::string line = outcome_.out.substr(0, end);
  outcome_.out.erase(0, end + 1);
  return line;
}

std::string Child::await(std::string_view word) {
  for (;;) {
    const std::string line = read_line();
    if (line.starts_with(word))
      return std::string(trim(std::string_view(line).substr(word.size())));
  }
}

std::string Child::await() {
  std::string rest = await("ready");
  await_settled(pid_);
  return rest;
}

Outcome Child::finish(Nanos deadline) {
  for (const Instant end = Clock::now() + deadline; read_some(end);) {
  }
  siginfo_t info{};
  const auto exited = [&] {
    return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0;
  };
  if (!eventually(exited, deadline)) throw Error(name_ + " does not exit");
  // Until it is reaped, its id cannot pass to another process group.
  kill(-pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
  reaped_ = true;
  outcome_.status = info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
  return outcome_;
}

Outcome run(const Arguments& arguments, std::string_view input) {
  // A file in memory takes input of any size without a reader.
  const Fd file(memfd_create("input", MFD_CLOEXEC));
  write_all(file.get(), input);
  lseek(file.get(), 0, SEEK_SET);
  return Child(arguments, [&] { dup2(file.get(), STDIN_FILENO); }).finish();
}

}  // namespace hotstack::test
