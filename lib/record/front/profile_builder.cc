#include "record/front/profile_builder.h"

#include <algorithm>

#include "arch/kernel_interface.h"
#include "runtimes/language.h"

namespace hotstack {
namespace {

// The index that `key` had under an earlier worker, or that of a new element.
template <class Map, class Element>
uint32_t inherit_or_add(Map& inherited, const typename Map::key_type& key,
                        std::vector<Element>& elements) {
  if (const auto entry = inherited.extract(key)) return entry.mapped();
  elements.emplace_back();
  return elements.size() - 1;
}

// Perf events do not tell the system call, but the kernel's stack does.
std::vector<std::string_view> syscalls_by_node(const Profile& profile) {
  std::vector<std::string_view> syscalls;
  for (const StackTable::Node& node : profile.stacks.nodes()) {
    const Frame& frame = profile.frames[node.frame];
    std::string_view syscall;
    if (frame.kind == FrameKind::kernel) {
      if (node.caller != StackTable::NodeId::none) syscall = syscalls[index_of(node.caller)];
      if (syscall.empty()) syscall = syscall_entered_at(frame.function);
    }
    syscalls.push_back(syscall);
  }
  return syscalls;
}

}  // namespace

ProfileBuilder::ProfileBuilder(double rate, Nanos period, Nanos started) : period_(period) {
  raw_.stats = {.started = started, .rate = rate};
  raw_.calls.intern({});
}

void ProfileBuilder::add(const message::Tick& tick) {
  constexpr Nanos kPause = std::chrono::milliseconds(500);
  if (ended_ || raw_.counts_hits()) return;
  if (tick.missed * period_ > kPause) pauses_.push_back(tick_times_.size());
  tick_times_.push_back(tick.time);
  Stats& stats = raw_.stats;
  ++stats.ticks;
  stats.missed_ticks += tick.missed;
  stats.spared_ticks += tick.spared;
  stats.duration = tick.time + period_;
}

void ProfileBuilder::add(const message::ProcessSeen& seen) {
  if (!processes_.contains(seen.index)) {
    processes_[seen.index] = inherit_or_add(inherited_processes_, seen.process.pid, raw_.processes);
  }
  extras_.resize(raw_.processes.size());
  extras_[processes_.at(seen.index)].followed = seen.followed;
  Process& process = raw_.processes[processes_.at(seen.index)];
  ProcessFacts facts = std::move(process.facts);
  ProcessOutcome outcome = std::move(process.outcome);
  std::vector<StackValues> values = std::move(process.values);
  process = seen.process;
  process.values = std::move(values);
  process.facts = std::move(facts);
  if (outcome != ProcessOutcome{}) process.outcome = std::move(outcome);
}

void ProfileBuilder::add(const Ending& ending) {
  const auto process =
      std::ranges::find(raw_.processes.rbegin(), raw_.processes.rend(), ending.pid, &Process::pid);
  if (process == raw_.processes.rend() || process->outcome.status >= 0) return;
  process->outcome.status = ending.status;
  process->outcome.signal = ending.signal;
}

void ProfileBuilder::add(const message::FactsSeen& seen) {
  // A reading that was stuck can end after its process has been dropped.
  if (!processes_.contains(seen.process)) return;
  raw_.processes[processes_.at(seen.process)].facts.update(seen.facts);
}

void ProfileBuilder::add(const message::SetupSeen& seen) {
  if (!processes_.contains(seen.process)) return;
  Setup& setup = raw_.processes[processes_.at(seen.process)].facts.setup;
  std::vector<ModuleId> modules;
  for (const Module& module : seen.modules) modules.push_back(raw_.modules.intern(module));
  // A process that is just ending shows none.
  if (modules.empty()) modules = std::move(setup.modules);
  setup = seen.setup;
  setup.modules = std::move(modules);
}

void ProfileBuilder::add(const message::RollSeen& seen) {
  if (!processes_.contains(seen.process)) return;
  std::vector<StackId> stacks;
  stacks.reserve(seen.stacks.size());
  for (const message::Sample& sample : seen.stacks) stacks.push_back(stack_of(sample));
  RollCall roll = seen.roll;
  for (TaskGroup& group : roll.tasks) {
    for (StackId* stack : {&group.stack, &group.origin}) *stack = stacks.at(index_of(*stack));
  }
  const uint32_t process = processes_.at(seen.process);
  raw_.processes[process].facts.update(std::move(roll));
  for (const auto& [lock, place] : seen.variables)
    extras_[process].variables[lock] = first_place_ + place;
}

void ProfileBuilder::add(const message::ThreadSeen& seen) {
  const uint32_t process = processes_.at(seen.process);
  if (!threads_.contains(seen.index)) {
    threads_[seen.index] = inherit_or_add(inherited_threads_, {process, seen.tid}, raw_.threads);
    open_.resize(raw_.threads.size());
  }
  Thread& thread = raw_.threads[threads_.at(seen.index)];
  thread = {process,
            seen.tid,
            seen.inner_tid,
            seen.name,
            std::move(thread.runs),
            std::move(thread.growth_sites),
            thread.last_ran};
}

void ProfileBuilder::add(const message::ThreadEnded& ended) {
  if (!ended_) close(threads_.at(ended.thread), ended.tick);
  ended_threads_.insert(ended.thread);
}

void ProfileBuilder::add(const message::ModuleSeen& seen) {
  modules_.push_back(raw_.modules.intern(seen.module));
}

void ProfileBuilder::add(const message::PlaceSeen& seen) {
  const bool in_module = seen.module != ModuleId::none;
  places_.push_back(
      {in_module ? modules_.at(index_of(seen.module)) : seen.module, {seen.stand_in}});
}

void ProfileBuilder::add(const message::PlaceNamed& named) {
  if (!named.frames.empty()) places_.at(first_place_ + named.place).frames = named.frames;
}

StackId ProfileBuilder::stack_of(const message::Sample& sample) {
  StackTable::NodeId node = StackTable::NodeId::none;
  for (size_t i = sample.stack.size(); i-- > 0;) {
    const message::StackEntry& entry = sample.stack[i];
    const auto place = FrameId((first_place_ + entry.place) * 2 + (entry.guessed ? 1 : 0));
    node = raw_.stacks.intern(StackTable::Node{place, node});
  }
  return raw_.stacks.intern(StackTable::Stack{node, sample.end});
}

void ProfileBuilder::add(const message::Grew& grew) {
  const message::Sample& sample = grew.sample;
  raw_.threads[threads_.at(sample.thread)].growth_sites.push_back(
      {raw_.stats.duration, stack_of(sample), sample.page_faults, grew.kept,
       sample.page_faults == 0 && !grew.kept ? sample.call.syscall : "", grew.result});
}

void ProfileBuilder::add(const message::Sample& sample) {
  if (ended_) return;
  const uint32_t thread = threads_.at(sample.thread);
  close(thread, sample.tick);
  std::optional<Nanos>& last_ran = raw_.threads[thread].last_ran;
  if ((!last_ran || sample.cpu_time > Nanos(0)) && sample.tick < tick_times_.size()) {
    last_ran = tick_times_[sample.tick];
  }
  open_[thread] = {
      {.stack = stack_of(sample),
       .call = raw_.calls.intern(sample.call),
       .state = sample.state,
       .cpu_time = sample.cpu_time,
       .system_time = sample.system_time,
       .page_faults = sample.page_faults,
       .note = sample.note.activity.empty() ? NoteId::none : raw_.notes.intern(sample.note),
       .io_calls = sample.io_calls,
       .bytes_read = sample.bytes_read,
       .bytes_written = sample.bytes_written,
       .task = sample.task},
      sample.tick};
  if (!sample.variable) return;
  extras_[raw_.threads[thread].process].variables[sample.call.arguments[0]] =
      first_place_ + *sample.variable;
}

void ProfileBuilder::add(const message::Stopped& stopped) {
  ++stop_counts_[std::chrono::round<std::chrono::microseconds>(stopped.held)];
  ++raw_.stats.stops;
}

void ProfileBuilder::add(const message::Warning& warning) {
  if (std::ranges::count(raw_.warnings, warning.text) == 0) raw_.warnings.push_back(warning.text);
}

void ProfileBuilder::add(const message::SamplingEnded& ended) {
  if (std::exchange(ended_, true)) return;
  Stats& stats = raw_.stats;
  if (stats.rate > 0 && !ended.had_all_ticks && ended.time > stats.duration) {
    const uint64_t due = (ended.time - stats.duration) / period_;
    stats.spared_ticks += std::min(due, ended.spared);
    stats.missed_ticks += due - std::min(due, ended.spared);
  }
  stats.duration = ended.time;
}

void ProfileBuilder::change_worker() {
  for (const auto& [number, index] : std::exchange(processes_, {})) {
    const Process& process = raw_.processes[index];
    if (!process.exited) inherited_processes_[process.pid] = index;
  }
  for (const auto& [number, index] : std::exchange(threads_, {})) {
    const Thread& thread = raw_.threads[index];
    if (open_[index]) inherited_threads_[{thread.process, thread.tid}] = index;
    close(index, tick_times_.size());
  }
  for (Probe& probe : raw_.probes) probe.partial = true;
  ended_threads_.clear();
  modules_.clear();
  first_place_ = places_.size();
}

void ProfileBuilder::close(uint32_t thread, uint64_t tick) {
  if (const auto open = std::exchange(open_[thread], std::nullopt)) {
    append(raw_.threads[thread], *open, tick);
  }
}

// A sample stands for the time up to the next tick, but not for a pause.
Nanos ProfileBuilder::end_of(uint64_t tick) const {
  const Nanos start = tick_times_[tick];
  if (tick + 1 < tick_times_.size()) {
    return std::ranges::binary_search(pauses_, tick + 1) ? start + period_ : tick_times_[tick + 1];
  }
  return std::clamp(raw_.stats.duration, start + std::min(period_, Nanos(1000)), start + period_);
}

void ProfileBuilder::append(Thread& thread, OpenRun open, uint64_t end_tick) const {
  end_tick = std::min<uint64_t>(end_tick, tick_times_.size());
  while (open.tick < end_tick) {
    const auto pause = std::ranges::upper_bound(pauses_, open.tick);
    const uint64_t until =
        std::min({end_tick, pause == pauses_.end() ? end_tick : *pause, open.tick + UINT32_MAX});
    Run& run = open.run;
    run.start = tick_times_[open.tick];
    run.count = until - open.tick;
    run.period = (end_of(until - 1) - run.start) / run.count;
    thread.append(run);
    open = {{.stack = run.stack,
             .call = run.call,
             .state = run.state,
             .note = run.note,
             .task = run.task},
            until};
  }
}

// Gives `named` its frames and stacks, and returns what became of each stack of places.
std::vector<StackId> ProfileBuilder::name_stacks(Profile& named) const {
  using NodeId = StackTable::NodeId;
  std::vector<std::vector<FrameId>> frames_of(places_.size() * 2);  // outermost first
  std::vector<NodeId> nodes;
  const auto node_for = [&](NodeId raw) {
    return raw == NodeId::none ? raw : nodes[index_of(raw)];
  };
  for (const StackTable::Node& raw : raw_.stacks.nodes()) {
    const size_t entry = index_of(raw.frame);
    std::vector<FrameId>& frames = frames_of.at(entry);
    const Place& place = places_[entry / 2];
    for (size_t i = place.frames.size() - frames.size(); i-- > 0;) {
      Frame frame = place.frames[i];
      frame.module = place.module;
      frame.guessed = entry % 2 != 0;
      frames.push_back(named.frames.intern(frame));
    }
    NodeId node = node_for(raw.caller);
    for (const FrameId frame : frames) node = named.stacks.intern(StackTable::Node{frame, node});
    nodes.push_back(node);
  }
  std::vector<StackId> stacks;
  for (size_t i = 0; i < raw_.stacks.size(); ++i) {
    const StackTable::Stack& raw = raw_.stacks[StackId(i)];
    stacks.push_back(named.stacks.intern(StackTable::Stack{node_for(raw.leaf), raw.end}));
  }
  return stacks;
}

size_t ProfileBuilder::thread_count() const {
  return std::ranges::count_if(raw_.threads,
                               [&](const Thread& one) { return !extras_[one.process].followed; });
}

void ProfileBuilder::set_followed_apart(Profile& named) const {
  std::vector<uint32_t> moved;
  for (Process& process : std::exchange(named.processes, {})) {
    auto& kept = extras_[moved.size()].followed ? named.followed.processes : named.processes;
    moved.push_back(kept.size());
    kept.push_back(std::move(process));
  }
  for (Thread& thread : std::exchange(named.threads, {})) {
    auto& kept = extras_[thread.process].followed ? named.followed.threads : named.threads;
    thread.process = moved[thread.process];
    kept.push_back(std::move(thread));
  }
}

Profile ProfileBuilder::profile() const {
  Profile named = raw_;
  named.stacks = {};
  const std::vector<StackId> stacks = name_stacks(named);
  classify_frames(named);
  const std::vector<std::string_view> syscalls = syscalls_by_node(named);
  for (size_t i = 0; i < named.threads.size(); ++i) {
    Thread& thread = named.threads[i];
    for (GrowthSite& site : thread.growth_sites) site.stack = stacks[index_of(site.stack)];
    if (open_[i]) append(thread, *open_[i], tick_times_.size());
    for (Run run : std::exchange(thread.runs, {})) {
      run.stack = stacks[index_of(run.stack)];
      const StackTable::NodeId leaf = named.stacks[run.stack].leaf;
      if (run.call == CallId{} && leaf != StackTable::NodeId::none) {
        run.call = named.calls.intern({std::string(syscalls[index_of(leaf)])});
      }
      thread.append(run);
    }
  }

  for (size_t i = 0; i < extras_.size(); ++i) {
    for (TaskGroup& group : named.processes[i].facts.roll.tasks) {
      for (StackId* stack : {&group.stack, &group.origin}) *stack = stacks[index_of(*stack)];
    }
    for (const auto& [address, place] : extras_[i].variables) {
      const std::string& name = places_.at(place).frames[0].function;
      if (!name.empty()) named.processes[i].facts.variables.push_back({address, name});
    }
  }
  for (Probe& probe : named.probes) {
    for (HitTally& tally : probe.tallies) tally.stack = stacks[index_of(tally.stack)];
    for (ProbeHit& hit : probe.listed) hit.stack = stacks[index_of(hit.stack)];
  }
  set_followed_apart(named);

  uint64_t stops = 0;
  for (const auto& [length, count] : stop_counts_) {
    if (2 * stops < named.stats.stops) named.stats.median_stop = length;
    stops += count;
    named.stats.longest_stop = length;
  }
  return named;
}

}  // namespace hotstack
