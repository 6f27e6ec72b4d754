#include "target/target.h"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>

#include "os/limits/own_limits.h"
#include "target/describe.h"
#include "target/refusal.h"

namespace hotstack {
namespace {

[[noreturn]] void fail_to_open(pid_t id, Errno error) {
  if (!error.gone() && !error.refused()) {
    throw Error(fmt::format("cannot open /proc/{}: {}", id, error.text()));
  }

  // Signal 0 sends nothing, and finds a process that /proc hides.
  if (id > 0 && (kill(id, 0) == 0 || errno == EPERM)) throw Error(explain_hidden(id));
  throw NothingToProfile(fmt::format("no such process: {}", id));
}

std::pair<ProcDir, ProcStatus> open_with_status(pid_t id) {
  auto dir = ProcDir::open(id);
  if (!dir) fail_to_open(id, dir.error());
  auto status = dir->status();
  if (!status) fail_to_open(id, status.error());
  return {std::move(*dir), std::move(*status)};
}

}  // namespace

void require_own_proc() {
  const auto text = read_file("/proc/self/status");
  if (!text && !limit_behind(text.error()).empty())
    throw Error("cannot read /proc: " + text.error().text());
  const auto status = parse_status(text ? *text : "");
  if (status && status->process == getpid() && status->inner_id() == 0) return;
  throw Error(
      "/proc is missing, or is that of another pid namespace; run: unshare --mount-proc hotstack "
      "...");
}

Target open_target(pid_t id) {
  auto [dir, status] = open_with_status(id);
  if (status.process == getpid()) {
    throw Error(fmt::format("cannot profile {}: it is hotstack itself", id));
  }
  if (status.process != id) return {status.process, open_with_status(status.process).first, {id}};
  // A main thread that has exited stays a zombie for as long as the others run.
  if (!status.has_memory && status.threads <= 1) {
    if (is_kernel_thread(id, status)) {
      throw NothingToProfile(
          fmt::format("cannot profile {}: it is a kernel thread, with no user stack; see "
                      "/proc/{}/stack",
                      label_process(id, status.name), id));
    }
    // A process gives up its memory early in its exit, and can wait for long after that.
    if (!status.dead()) {
      throw NothingToProfile(
          fmt::format("cannot profile {}: it is exiting, and has no user stack left; "
                      "/proc/{}/stack shows what the kernel waits for",
                      label_process(id, status.name), id));
    }
    throw NothingToProfile(
        fmt::format("cannot profile {}: it has exited, and is a zombie until its parent "
                    "(pid {}) waits for it",
                    label_process(id, status.name), status.parent));
  }
  return {id, std::move(dir), {}};
}

}  // namespace hotstack
