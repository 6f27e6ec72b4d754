#include "support/processes.h"

#include <algorithm>
#include <csignal>
#include <map>
#include <optional>

#include "os/keyed_text.h"
#include "os/proc/proc_dir.h"
#include "support/child.h"

namespace hotstack::test {
namespace {

using SchedstatByThread = std::map<pid_t, Schedstat>;

std::string proc_file(pid_t id, const std::string& name) {
  return read_file("/proc/" + std::to_string(id) + "/" + name).value_or("");
}

void add_family(pid_t process, SchedstatByThread& threads) {
  for (const pid_t tid : threads_of(process)) {
    if (const auto counts = parse_schedstat(proc_file(tid, "schedstat"))) threads[tid] = *counts;
    const std::string children = proc_file(process, "task/" + std::to_string(tid) + "/children");
    for (const pid_t child : parse_ids(children)) add_family(child, threads);
  }
}

// The kernel may count a running thread's time only at its next tick, up to 10 ms later.
bool has_got_on(const Schedstat& from, const Schedstat& to) {
  return to.cpu_time - from.cpu_time > std::chrono::milliseconds(12) ||
         to.timeslices > from.timeslices + 10;
}

// A wait outside any system call is a page fault, which passes.
bool is_at_rest(pid_t tid) {
  const char state = state_letter(tid);
  return state != 'R' && (state != 'D' || !proc_file(tid, "syscall").starts_with("-1"));
}

// The threads that have not got on since `start`, if all of those are at rest.
std::optional<SchedstatByThread> resting_since(const SchedstatByThread& start) {
  SchedstatByThread resting;
  for (const auto& [tid, before] : start) {
    const auto now = parse_schedstat(proc_file(tid, "schedstat"));
    if (!now || has_got_on(before, *now)) continue;
    if (!is_at_rest(tid)) return std::nullopt;
    resting[tid] = *now;
  }
  return resting;
}

}  // namespace

char state_letter(pid_t id) {
  const auto status = parse_status(proc_file(id, "status"));
  return status ? status->state : 'X';
}

std::vector<pid_t> threads_of(pid_t process) {
  const auto dir = ProcDir::open(process);
  return dir ? dir->list_ids("task").value_or({}) : std::vector<pid_t>{};
}

pid_t thread_named(pid_t process, const std::string& name) {
  for (const pid_t tid : threads_of(process)) {
    if (proc_file(tid, "comm") == name + "\n") return tid;
  }
  throw Error("no thread is named " + name);
}

void await_settled(pid_t process) {
  SchedstatByThread start;
  add_family(process, start);
  // Two equal looks show that none was woken by another while the first went round.
  const auto settled = [&] {
    const auto first = resting_since(start);
    return first && first == resting_since(start);
  };
  if (!eventually(settled)) throw Error("process " + std::to_string(process) + " gets no CPU");
}

uint64_t voluntary_switches(pid_t tid) {
  return number_after(proc_file(tid, "status"), "voluntary_ctxt_switches:").value();
}

bool is_wholly_stopped(pid_t process) {
  return std::ranges::all_of(threads_of(process),
                             [](pid_t tid) { return state_letter(tid) == 'T'; });
}

void stop_process(pid_t process) {
  kill(process, SIGSTOP);
  if (!eventually([&] { return is_wholly_stopped(process); })) {
    throw Error("process " + std::to_string(process) + " does not stop");
  }
}

}  // namespace hotstack::test
