#include "symbolize/debuginfod.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "os/environment.h"
#include "os/fd.h"
#include "os/parse.h"

namespace hotstack {
namespace {

std::string find_client() {
  for (std::string_view folders = environment_value("PATH"); !folders.empty();) {
    std::string path = std::string(take_until(folders, ':')) + "/debuginfod-find";
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return "";
}

// One run of the client, which ends with this object, or with the thread that made it.
class ClientRun {
 public:
  ClientRun(const std::string& program, const std::string& build_id) {
    Pipe out = Pipe::create();
    Pipe err = Pipe::create();
    pid_ = fork();
    if (pid_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      dup2(out.write.get(), STDOUT_FILENO);
      dup2(err.write.get(), STDERR_FILENO);
      execl(program.c_str(), "debuginfod-find", "-v", "debuginfo", build_id.c_str(), nullptr);
      _exit(127);
    }
    out_ = std::move(out.read);
    err_ = std::move(err.read);
  }
  ClientRun(const ClientRun&) = delete;
  ~ClientRun() {
    if (pid_ <= 0) return;
    if (!ended_) kill(pid_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
  }

  // Waits a little for what it says. False once it has ended.
  bool listen() {
    pollfd readable{err_.get(), POLLIN, 0};
    if (poll(&readable, 1, 100) <= 0) return true;
    std::array<char, 4096> buffer;
    const ssize_t count = read(err_.get(), buffer.data(), buffer.size());
    ended_ = count <= 0;
    if (ended_) return false;
    unread_.append(buffer.data(), count);
    for (size_t end = 0; (end = unread_.find('\n')) != unread_.npos; unread_.erase(0, end + 1)) {
      std::string_view line = trim(std::string_view(unread_).substr(0, end));
      if (line.starts_with("Server query failed")) failure_ = line;
      if (take_word(line) == "Progress") {
        received_ = parse_integer<uint64_t>(take_word(line)).value_or(received_);
      }
    }
    return true;
  }

  uint64_t received() const { return received_; }

  Download result() const {
    const std::string path(trim(read_all(out_.get()).value_or("")));
    if (!path.empty() || failure_.ends_with(Errno{ENOENT}.text())) return {.path = path};
    return {.problem = "debuginfod-find: " + (failure_.empty() ? "it failed" : failure_)};
  }

 private:
  pid_t pid_ = 0;
  bool ended_ = false;
  Fd out_;
  Fd err_;
  std::string unread_;
  std::string failure_;
  uint64_t received_ = 0;
};

}  // namespace

Download download_debug_file(const std::string& build_id, Instant deadline,
                             const DownloadProgress& progress) {
  const std::string program = find_client();
  if (trim(environment_value("DEBUGINFOD_URLS")).empty()) {
    return {.problem = "DEBUGINFOD_URLS is not set; set it to your distribution's server"};
  }
  if (program.empty()) return {.problem = "debuginfod-find is not on PATH; install debuginfod"};
  ClientRun run(program, build_id);
  for (Instant told; run.listen();) {
    const Instant now = Clock::now();
    if (now >= deadline) return {.problem = "the time ran out; raise --debuginfod-timeout"};
    if (now - told < std::chrono::milliseconds(100)) continue;
    told = now;
    progress(run.received());
  }
  return run.result();
}

}  // namespace hotstack
