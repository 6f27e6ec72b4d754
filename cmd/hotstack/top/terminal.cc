#include "top/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>

#include "console.h"
#include "os/error.h"
#include "os/fd.h"

namespace hotstack {
namespace {

// The second screen, without a cursor and without wrapping; and back.
constexpr std::string_view kEnterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kLeaveScreen = "\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";

constexpr std::array kQuitSignals = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
std::array<std::atomic<bool>, NSIG> terminal_signals;

void catch_signal(int number) {
  struct sigaction action {};
  action.sa_handler = [](int caught) { terminal_signals[caught] = true; };
  sigaction(number, &action, nullptr);
}

// Terminals differ in what they send for the same key.
std::string usual_key(std::string key) {
  if (key.size() == 3 && key.starts_with("\x1bO")) key[1] = '[';
  if (key == "\x1b[1~" || key == "\x1b[7~") return std::string(keys::kHome);
  if (key == "\x1b[4~" || key == "\x1b[8~") return std::string(keys::kEnd);
  if (key == "\r") return std::string(keys::kEnter);
  if (key == "\b") return std::string(keys::kBackspace);
  return key;
}

size_t key_size(std::string_view input) {
  size_t size = 1;
  if (input.starts_with("\x1b[") || input.starts_with("\x1bO")) {
    for (size = 2; size < input.size() && input[size] < '@';) ++size;
    return std::min(size + 1, input.size());
  }
  while (size < input.size() && (input[size] & 0xc0) == 0x80) ++size;
  return size;
}

}  // namespace

void Terminal::require() {
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0 || is_dumb_terminal()) {
    throw UsageError(
        "top needs a terminal: give it one (docker exec -it, ssh -t), or use `hotstack record`");
  }
}

Terminal::Terminal() {
  // A job in the background stops here until it is brought forward, and so does not take the
  // settings of the shell's line editor for those to restore.
  tcdrain(STDIN_FILENO);
  if (tcgetattr(STDIN_FILENO, &saved_) != 0)
    throw Error("cannot use the terminal: " + Errno{}.text());
  raw_ = saved_;
  raw_.c_lflag &= ~(ICANON | ECHO | IEXTEN);
  raw_.c_iflag &= ~IXON;
  raw_.c_cc[VMIN] = 1;
  raw_.c_cc[VTIME] = 0;
  start_guardian();
  for (const int number : {SIGWINCH, SIGTSTP, SIGCONT}) catch_signal(number);
  for (const int number : kQuitSignals) catch_signal(number);
  enter();
}

Terminal::~Terminal() {
  leave();
  std::signal(SIGTSTP, SIG_DFL);
  for (const int number : kQuitSignals) std::signal(number, SIG_DFL);
  if (guardian_ < 0) return;
  kill(guardian_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(guardian_, nullptr, 0));
}

// No handler runs on SIGKILL, so another process waits for our death and puts the terminal right.
void Terminal::start_guardian() {
  const pid_t parent = getpid();
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  guardian_ = fork();
  if (guardian_ != 0) {
    sigprocmask(SIG_SETMASK, &before, nullptr);
    return;
  }
  setpgid(0, 0);
  prctl(PR_SET_NAME, "hotstack-tty");
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  closefrom(STDERR_FILENO);
  while (getppid() == parent) sigwaitinfo(&all, nullptr);
  // A shell may have taken the terminal back already, and set it its own way.
  termios now{};
  if (tcgetattr(STDIN_FILENO, &now) == 0 && now.c_lflag == raw_.c_lflag &&
      now.c_iflag == raw_.c_iflag) {
    tcsetattr(STDIN_FILENO, TCSANOW, &saved_);
  }
  write_all(STDOUT_FILENO, kLeaveScreen);
  _exit(0);
}

void Terminal::enter() const {
  tcsetattr(STDIN_FILENO, TCSANOW, &raw_);
  write_all(STDOUT_FILENO, kEnterScreen);
}

void Terminal::leave() const {
  write_all(STDOUT_FILENO, kLeaveScreen);
  tcsetattr(STDIN_FILENO, TCSANOW, &saved_);
}

size_t Terminal::rows() {
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return size.ws_row != 0 ? size.ws_row : 24;
}

bool Terminal::disturbed() {
  if (terminal_signals[SIGTSTP].exchange(false)) {
    leave();
    std::signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    catch_signal(SIGTSTP);
    terminal_signals[SIGCONT] = true;
  }
  const bool resumed = terminal_signals[SIGCONT].exchange(false);
  if (resumed) enter();
  return terminal_signals[SIGWINCH].exchange(false) || resumed;
}

bool Terminal::closed() const {
  return hung_up_ ||
         std::ranges::any_of(kQuitSignals, [](int n) { return terminal_signals[n].load(); });
}

std::vector<std::string> Terminal::read_keys() {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  if (poll(&input, 1, 0) <= 0) return {};
  std::array<char, 4096> buffer;
  const ssize_t size = read(STDIN_FILENO, buffer.data(), buffer.size());
  hung_up_ = size == 0 || (size < 0 && errno != EINTR && errno != EAGAIN);
  std::vector<std::string> pressed;
  for (std::string_view rest(buffer.data(), std::max<ssize_t>(size, 0)); !rest.empty();) {
    const size_t length = key_size(rest);
    pressed.push_back(usual_key(std::string(rest.substr(0, length))));
    rest.remove_prefix(length);
  }
  return pressed;
}

void Terminal::draw(const std::vector<std::string>& lines) {
  std::string frame;
  for (size_t row = 0; row < lines.size(); ++row) {
    frame.append("\x1b[").append(std::to_string(row + 1)).append(";1H\x1b[K").append(lines[row]);
  }
  write_all(STDOUT_FILENO, frame);
}

}  // namespace hotstack
