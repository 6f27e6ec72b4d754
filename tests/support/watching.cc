#include "support/watching.h"

#include <algorithm>
#include <utility>

#include "os/parse.h"
#include "os/proc/process_access.h"

namespace hotstack::test {
namespace {

std::string task_file(pid_t pid, pid_t tid, std::string_view name) {
  return read_file("/proc/" + std::to_string(pid) + "/" + task_path(tid, name)).value_or("");
}

void require(bool happened, const std::string& what) {
  if (!happened) throw Error("gave up waiting for " + what);
}

}  // namespace

void await_sleepers(const Child& process, size_t count) {
  const auto asleep = [](pid_t tid) { return state_letter(tid) == 'S'; };
  require(eventually([&] {
            return std::cmp_greater_equal(std::ranges::count_if(threads_of(process.pid()), asleep),
                                          count);
          }),
          "the threads to sleep");
}

std::vector<long> ask_counts(Child& target, const std::string& line) {
  target.send(line);
  const std::string answer = target.await("counts");
  std::vector<long> counts;
  for (std::string_view rest = answer; !rest.empty();) {
    if (const auto count = parse_integer<long>(take_word(rest))) counts.push_back(*count);
  }
  return counts;
}

bool is_let_go(const Child& process) {
  return eventually([&] {
    return std::ranges::none_of(threads_of(process.pid()), [&](pid_t tid) {
      return parse_status(task_file(process.pid(), tid, "status")).value_or(ProcStatus{}).tracer;
    });
  });
}

Profiler::Profiler(const Arguments& arguments, const std::function<void()>& prepare)
    : Child(Arguments{kHotstack, "-d", "0", "-f", "folded"} + arguments, prepare) {}

pid_t Profiler::worker() const {
  pid_t found = 0;
  require(eventually([&] {
            for (const pid_t child : parse_ids(task_file(pid(), pid(), "children"))) {
              const bool named = task_file(child, child, "comm") == "hotstack-worker\n";
              if (named && state_letter(child) != 'Z') found = child;
            }
            return found != 0;
          }),
          "a worker");
  return found;
}

void Profiler::await_open(std::string_view ending, size_t count) const {
  const auto dir = ProcDir::open(worker());
  const auto matches = [&](pid_t fd) {
    return dir->read_link("fd/" + std::to_string(fd)).value_or("").ends_with(ending);
  };
  require(eventually([&] {
            return std::cmp_greater_equal(
                std::ranges::count_if(dir->list_ids("fd").value_or({}), matches), count);
          }),
          "the worker to open " + std::string(ending));
}

void Profiler::await_rest() const {
  const auto dir = ProcDir::open(worker());
  const auto asleep = [](pid_t tid) { return state_letter(tid) == 'S'; };
  require(
      eventually([&] { return std::ranges::all_of(dir->list_ids("task").value_or({}), asleep); }),
      "the worker to rest");
}

void Profiler::await_stops(const Child& target, uint64_t count) const {
  const pid_t busy = thread_named(target.pid(), "busy");
  const auto stops = [&] { return voluntary_switches(busy); };
  const uint64_t goal = stops() + count;
  require(eventually([&] { return stops() >= goal; }), "stops");
}

Folded Profiler::interrupt(int number) {
  signal(number);
  const Outcome outcome = finish();
  if (outcome.status != 0) {
    throw Error("hotstack exited with " + std::to_string(outcome.status) + ": " + outcome.err);
  }
  return Folded(outcome.out);
}

}  // namespace hotstack::test
