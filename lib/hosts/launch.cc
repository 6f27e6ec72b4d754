#include "hosts/launch.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <csignal>
#include <cstdlib>

#include "os/host_name.h"
#include "os/parse.h"
#include "os/tasks/ending.h"

namespace hotstack {
namespace {

constexpr size_t kMostRemarks = 8;
constexpr size_t kLongestLine = 2048;
constexpr size_t kLongestRemark = 300;
constexpr size_t kMostAnswers = 100000;
constexpr size_t kMostReceived = size_t{4} << 30;
// srun and mpirun need a moment to take their remote tasks down.
constexpr Nanos kTimeToEnd = std::chrono::seconds(2);

pid_t spawn_in_session(const std::vector<std::string>& words, const Fd& out, const Fd& err) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (const std::string& word : words) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, out.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, err.get(), STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const Errno error{posix_spawn(&pid, argv[0], &files, &attributes, argv.data(), environ)};
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error.code != 0) throw Error("cannot start /bin/sh for the launcher: " + error.text());
  return pid;
}

void read_hello(std::string_view hello, Answer& answer) {
  answer.identity = take_until(hello, '\n');
  auto place = answer.names.begin();
  do {
    place = answer.names.emplace(place, take_until(hello, '\n').substr(0, kLongestRemark)) + 1;
  } while (!hello.empty() && answer.names.size() < 8);
}

}  // namespace

std::string own_hello() {
  struct stat pids {};
  stat("/proc/self/ns/pid", &pids);
  const std::string boot = read_file("/proc/sys/kernel/random/boot_id").value_or("");
  std::string hello = fmt::format("{0} {1} {2}\n{2}", trim(boot), pids.st_ino, own_host_name());
  if (const char* node = std::getenv("SLURMD_NODENAME")) hello += fmt::format("\n{}", node);
  if (const char* connection = std::getenv("SSH_CONNECTION")) {
    std::string_view words = connection;
    take_word(words);
    take_word(words);
    hello += fmt::format("\n{}", take_word(words));
  }
  return hello;
}

Launch::Launch(const std::string& launcher, const std::vector<std::string>& arguments) {
  Pipe out = Pipe::create();
  Pipe err = Pipe::create();
  // Without -f, node[1-4] could match a file. With the trap, the shell outlasts a SIGTERM for as
  // long as the launcher does.
  std::vector<std::string> words = {"/bin/sh", "-fc",
                                    fmt::format("trap : TERM; {} \"$@\"", trim(launcher)), "sh"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  pid_ = spawn_in_session(words, out.write, err.write);
  out_.fd = std::move(out.read);
  err_.fd = std::move(err.read);
  for (const Stream* stream : {&out_, &err_}) fcntl(stream->fd.get(), F_SETFL, O_NONBLOCK);
}

Launch::~Launch() {
  if (pid_ == 0) return;
  kill(-pid_, SIGKILL);
  waitpid(pid_, nullptr, WNOHANG);
}

std::array<pollfd, 2> Launch::watched() const {
  return {{{out_.fd.get(), POLLIN, 0}, {err_.fd.get(), POLLIN, 0}}};
}

void Launch::stop() {
  if (pid_ == 0 || kill_at_ != Instant::max()) return;
  kill_at_ = Clock::now() + kTimeToEnd;
  kill(-pid_, SIGTERM);
}

void Launch::pump() {
  if (status_) return;
  // The end of the output may never come, as when ssh leaves a shared connection behind.
  int status = 0;
  const bool exited = waitpid(pid_, &status, WNOHANG) != 0;
  if (exited) pid_ = 0;
  for (Stream* stream : {&out_, &err_}) {
    for (int portion = 0; portion < 32 && read_some(*stream);) ++portion;
    if (exited) remark(stream->line);
  }
  if (exited) status_ = shell_status(status);
  if (!exited && Clock::now() > kill_at_) status_ = 128 + SIGKILL;
}

bool Launch::read_some(Stream& stream) {
  std::array<char, 1 << 16> buffer;
  const ssize_t size = stream.fd ? read(stream.fd.get(), buffer.data(), buffer.size()) : -1;
  if (size == 0) stream.fd.reset();
  if (size <= 0) return false;
  std::string_view bytes(buffer.data(), size);
  if (&stream == &out_) scanner_.feed(bytes, [this](const Envelope& envelope) { take(envelope); });
  while (!bytes.empty()) {
    const bool ends = bytes.find('\n') != std::string_view::npos;
    stream.line += take_until(bytes, '\n').substr(0, kLongestLine - stream.line.size());
    if (ends) remark(std::exchange(stream.line, {}));
  }
  return true;
}

void Launch::remark(std::string_view line) {
  const bool has_words = std::ranges::any_of(line, [](unsigned char c) { return std::isalnum(c); });
  // What a launcher says about being stopped is no reason for anything.
  if (!has_words || has_envelope(line) || kill_at_ != Instant::max()) return;
  remarks_.emplace_back(trim(line).substr(0, kLongestRemark));
  if (remarks_.size() <= kMostRemarks) return;
  remarks_.erase(remarks_.begin() + kMostRemarks / 2);
  remarks_[kMostRemarks / 2] = "…";
}

void Launch::take(const Envelope& envelope) {
  if (answers_.size() >= kMostAnswers && !answers_.contains(envelope.sender)) return;
  Answer& answer = answers_[envelope.sender];
  if (answer.names.empty()) {
    // pdsh and clush put `host: ` before each line.
    std::string_view prefix = trim(envelope.prefix);
    if (prefix.ends_with(':')) prefix.remove_suffix(1);
    if (!prefix.empty()) answer.names.emplace_back(prefix.substr(0, kLongestRemark));
  }
  if (answer.kind || answer.damaged || envelope.number < answer.lines) return;
  received_ += sizeof envelope + envelope.bytes.size();
  answer.damaged = envelope.number != answer.lines++ || received_ > kMostReceived;
  if (answer.damaged) return;
  last_heard_ = Clock::now();
  answer.bytes += envelope.bytes;
  if (!envelope.last) return;
  if (envelope.kind == LetterKind::hello && answer.identity.empty()) {
    read_hello(std::exchange(answer.bytes, {}), answer);
  } else {
    answer.kind = envelope.kind;
  }
}

}  // namespace hotstack
