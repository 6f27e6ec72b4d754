// How a ProfileBuilder stays small however long it is fed.
#include <algorithm>

#include "record/front/profile_builder.h"

namespace hotstack {
namespace {

constexpr uint32_t kDroppedRow = UINT32_MAX;

// Returns the new index of each row.
template <class Row>
std::vector<uint32_t> keep_rows(std::vector<Row>& rows, const std::vector<bool>& kept) {
  std::vector<uint32_t> moved(rows.size(), kDroppedRow);
  std::vector<Row> left;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!kept[i]) continue;
    moved[i] = left.size();
    left.push_back(std::move(rows[i]));
  }
  rows = std::move(left);
  return moved;
}

void follow_rows(std::map<uint32_t, uint32_t>& indexes, const std::vector<uint32_t>& moved) {
  for (auto& [number, index] : indexes) index = moved[index];
  std::erase_if(indexes, [](const auto& entry) { return entry.second == kDroppedRow; });
}

}  // namespace

void ProfileBuilder::drop_before(Nanos time) {
  constexpr size_t kMostWarnings = 200;
  TickTimes& ticks = tick_times_;
  const size_t old = std::ranges::upper_bound(ticks.kept, time) - ticks.kept.begin();
  if (old > 1) {
    const uint64_t first = ticks.first + old - 1;
    for (std::optional<OpenRun>& open : open_) {
      if (!open || open->tick >= first) continue;
      open->tick = first;
      open->run.cpu_time = open->run.system_time = {};
      open->run.page_faults = open->run.io_calls = 0;
      open->run.bytes_read = open->run.bytes_written = 0;
    }
    ticks.kept.erase(ticks.kept.begin(), ticks.kept.begin() + (old - 1));
    ticks.first = first;
    std::erase_if(pauses_, [&](uint64_t tick) { return tick <= first; });
  }
  raw_.drop_before(time);
  if (raw_.warnings.size() > kMostWarnings) {
    raw_.warnings.erase(raw_.warnings.begin() + kMostWarnings / 2,
                        raw_.warnings.end() - kMostWarnings / 2);
  }
  if (table_rows() < rows_when_compacted_ * 3 / 2 + 64) return;
  drop_the_ended();
  drop_unused_stacks();
  rows_when_compacted_ = table_rows();
}

size_t ProfileBuilder::table_rows() const {
  return raw_.stacks.nodes().size() + raw_.calls.size() + raw_.notes.size() + raw_.threads.size() +
         raw_.processes.size();
}

void ProfileBuilder::drop_the_ended() {
  // What a new worker has not claimed by now is gone.
  inherited_processes_.clear();
  inherited_threads_.clear();
  std::vector<bool> thread_kept(raw_.threads.size());
  std::vector<bool> process_kept(raw_.processes.size());
  for (const auto& [number, index] : threads_)
    thread_kept[index] = !ended_threads_.contains(number);
  for (const auto& [number, index] : processes_)
    process_kept[index] = !raw_.processes[index].exited;
  for (size_t i = 0; i < raw_.threads.size(); ++i) {
    if (!raw_.threads[i].runs.empty()) thread_kept[i] = true;
    if (thread_kept[i]) process_kept[raw_.threads[i].process] = true;
  }
  keep_rows(open_, thread_kept);
  follow_rows(threads_, keep_rows(raw_.threads, thread_kept));
  std::erase_if(ended_threads_, [&](uint32_t number) { return !threads_.contains(number); });
  keep_rows(extras_, process_kept);
  const std::vector<uint32_t> moved = keep_rows(raw_.processes, process_kept);
  follow_rows(processes_, moved);
  for (Thread& thread : raw_.threads) thread.process = moved[thread.process];
}

void ProfileBuilder::drop_unused_stacks() {
  const StackTable stacks = std::exchange(raw_.stacks, {});
  const auto calls = std::exchange(raw_.calls, {});
  const auto notes = std::exchange(raw_.notes, {});
  raw_.calls.intern({});
  std::vector<std::optional<StackId>> moved(stacks.size());
  const auto keep_stack = [&](StackId& stack) {
    std::optional<StackId>& kept = moved[index_of(stack)];
    if (!kept) kept = raw_.stacks.intern(stacks.frames(stack), stacks.end(stack));
    stack = *kept;
  };
  const auto keep_run = [&](Run& run) {
    keep_stack(run.stack);
    run.call = raw_.calls.intern(calls[run.call]);
    if (run.note != NoteId::none) run.note = raw_.notes.intern(notes[run.note]);
  };
  for (Thread& thread : raw_.threads) {
    for (Run& run : thread.runs) keep_run(run);
    for (GrowthSite& site : thread.growth_sites) keep_stack(site.stack);
  }
  for (Process& process : raw_.processes) {
    for (TaskGroup& group : process.facts.roll.tasks) {
      keep_stack(group.stack);
      keep_stack(group.origin);
    }
  }
  for (Probe& probe : raw_.probes) {
    for (ProbeHit& hit : probe.listed) keep_stack(hit.stack);
  }
  for (std::optional<OpenRun>& open : open_) {
    if (open) keep_run(open->run);
  }
}

}  // namespace hotstack
