#include "profile/thread.h"

#include "profile/fields.h"

namespace hotstack {
namespace {

constexpr std::string_view kHolding = "Holding ";
constexpr std::string_view kAwaitingTurn = "Waiting for the ";

std::string_view activity_after(const Note& note, std::string_view start) {
  const std::string_view activity = note.activity;
  return activity.starts_with(start) ? activity.substr(start.size()) : "";
}

}  // namespace

Note Note::holding(std::string_view what) { return {std::string(kHolding).append(what)}; }
Note Note::awaiting_turn(std::string_view lock) {
  return {std::string(kAwaitingTurn).append(lock)};
}
std::string_view Note::held() const { return activity_after(*this, kHolding); }
std::string_view Note::awaited_turn() const { return activity_after(*this, kAwaitingTurn); }

std::string_view describe(ThreadState state) { return saved_name(state); }

void Thread::append(const Run& run) {
  if (run.count == 0) return;
  Run* last = runs.empty() ? nullptr : &runs.back();
  // Apart, many short waits for a disk or a debugger can be told from one that does not end.
  const bool held_anew = run.cpu_time > Nanos(0) && (run.state == ThreadState::uninterruptible ||
                                                     run.state == ThreadState::traced);
  if (last == nullptr || held_anew || last->stack != run.stack || last->state != run.state ||
      last->call != run.call || last->note != run.note || last->task != run.task ||
      run.start - last->end() > last->period / 2 || last->count > UINT32_MAX - run.count) {
    runs.push_back(run);
    return;
  }
  last->count += run.count;
  last->period = (run.end() - last->start) / last->count;
  last->cpu_time += run.cpu_time;
  last->system_time += run.system_time;
  last->page_faults += run.page_faults;
  last->io_calls += run.io_calls;
  last->bytes_read += run.bytes_read;
  last->bytes_written += run.bytes_written;
}

uint64_t Thread::samples() const {
  uint64_t total = 0;
  for (const Run& run : runs) total += run.count;
  return total;
}

}  // namespace hotstack
