// check_guesses SECONDS PID...: stops the threads again and again, and unwinds each snapshot by the
// tables. It then takes away what hotstack often lacks, unwinds again, and counts the differences.
// Each line of output has a way to lack, and then the numbers of `Score`.
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <thread>

#include "capture/ptrace/tracee.h"
#include "capture/stopped_call.h"
#include "modules/snapshot_code.h"
#include "runtimes/language.h"
#include "unwind/unwind.h"

namespace hotstack {
namespace {

constexpr size_t kDepth = 1024;
constexpr uint64_t kStackSize = 1 << 20;

class WithoutTables final : public CodeMap {
 public:
  explicit WithoutTables(CodeMap& code) : code_(code) {}
  bool is_code(Address address) override { return code_.is_code(address); }
  const UnwindRule* rule_at(Address /*address*/) override { return nullptr; }
  std::optional<AddressRange> function_at(Address at) override { return code_.function_at(at); }
  std::string bytes_at(Address at, size_t size) override { return code_.bytes_at(at, size); }
  std::optional<Address> entry_of(Address address) override { return code_.entry_of(address); }

 private:
  CodeMap& code_;
};

struct Score {
  uint64_t stacks = 0;
  uint64_t cut = 0;
  uint64_t frames = 0;
  uint64_t invented = 0;
  uint64_t skipped = 0;

  void add(const Unwound& truth, const Unwound& guess) {
    ++stacks;
    cut += guess.end == StackEnd::root ? 0 : 1;
    frames += guess.frames.size();
    auto next = truth.frames.begin();
    for (const RawFrame& frame : guess.frames) {
      const auto found = std::find_if(next, truth.frames.end(), [&](const RawFrame& real) {
        return real.code.value() == frame.code.value();
      });
      if (found == truth.frames.end()) {
        ++invented;
        continue;
      }
      skipped += found - next;
      next = found + 1;
    }
    if (guess.end == StackEnd::root) skipped += truth.frames.end() - next;
  }

  void print(const char* name) const {
    fmt::print("{} {} {} {} {} {}\n", name, stacks, cut, frames, invented, skipped);
  }
};

std::optional<Snapshot> take_snapshot(ProcessAccess& process, pid_t tid) {
  Tracee tracee({[] { return true; },
                 [](const StoppedThread& stopped) {
                   return stopped.result == -EINTR && stopped.registers.get(kFirstCallArgument) &&
                          may_fail_at_signal(call_of(stopped));
                 }});
  if (tracee.interrupt(tid).code != 0) return std::nullopt;
  const auto stopped = tracee.await_stop();
  if (!stopped) return std::nullopt;
  const Registers registers = stopped->registers;
  const Address low = registers.sp() - kRedZone;
  return Snapshot{.taken = Clock::now(),
                  .registers = registers,
                  .memory = {low, process.read_bytes(tid, {low, low + kStackSize})},
                  .call = call_of(*stopped)};
}

class Checker {
 public:
  void check(AddressSpace& space, pid_t tid) {
    std::optional<Snapshot> snapshot = take_snapshot(space.process(), tid);
    if (!snapshot) return;
    SnapshotCode code(space, *snapshot, tid);
    const Unwound truth = unwind(*snapshot, code, kDepth);
    std::vector<Address> addresses;
    for (const RawFrame& frame : truth.frames) {
      if (frame.found != Found::registers && frame.found != Found::table) return;
      addresses.push_back(frame.code.value());
    }
    // The same stack again would only repeat the same answer.
    if (truth.end != StackEnd::root || !seen_.insert(addresses).second) return;

    WithoutTables bare(code);
    without_tables_.add(truth, unwind(*snapshot, bare, kDepth));
    if (snapshot->call.syscall.empty()) return;
    snapshot->registers = registers_of(snapshot->registers.sp(), snapshot->registers.pc(), {});
    asleep_.add(truth, unwind(*snapshot, code, kDepth));
  }

  void print() const {
    without_tables_.print("tables");
    asleep_.print("registers");
  }

 private:
  std::set<std::vector<Address>> seen_;
  Score without_tables_;
  Score asleep_;
};

void check_all(Instant end, std::span<char*> pids) {
  ModuleCache modules({}, find_language_table);
  Checker checker;
  for (; Clock::now() < end; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    for (const char* word : pids) {
      const pid_t pid = std::stoi(word);
      auto dir = ProcDir::open(pid);
      if (!dir) continue;
      const std::vector<pid_t> tids = dir->list_ids("task").value_or({});
      AddressSpace space(std::make_shared<ProcessAccess>(pid, std::move(*dir)), modules);
      if (space.refresh(pid).code != 0) continue;
      for (const pid_t tid : tids) checker.check(space, tid);
    }
  }
  checker.print();
}

}  // namespace
}  // namespace hotstack

int main(int argc, char** argv) {
  using namespace hotstack;
  if (argc < 3) return 2;
  check_all(Clock::now() + std::chrono::seconds(std::stoi(argv[1])), {argv + 2, argv + argc});
}
