#include "analyze/waits/graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "analyze/findings/progress.h"
#include "analyze/stacks/own_frames.h"

namespace hotstack {
namespace {

// The stack that the thread has had for most of its last second, and how far back that holds.
void find_stay(Waiter& waiter) {
  const std::vector<Run>& runs = waiter.thread->runs;
  const Nanos end = runs.back().end();
  std::map<StackId, uint64_t> samples;
  waiter.run = &runs.back();
  for (auto run = runs.rbegin(); run != runs.rend() && end - run->end() < std::chrono::seconds(1);
       ++run) {
    samples[run->stack] += run->count;
  }
  const StackId usual =
      std::ranges::max_element(samples, {}, [](auto& e) { return e.second; })->first;
  // A wait that has lasted for a while is what counts now, whatever came before.
  const bool settled = runs.back().state != ThreadState::running &&
                       end - runs.back().start >= std::chrono::milliseconds(300);
  const StackId stack = settled ? runs.back().stack : usual;

  uint64_t there = 0;
  uint64_t elsewhere = 0;
  for (auto run = runs.rbegin(); run != runs.rend() && elsewhere <= 2 + there / 10; ++run) {
    if (run->stack != stack) {
      elsewhere += run->count;
      continue;
    }
    if (there == 0 || (waiter.run->state == ThreadState::running && is_waiting(run->state))) {
      waiter.run = &*run;
    }
    there += run->count;
    waiter.stayed = end - run->start;
  }
  const Run& last = runs.back();
  if (waiter.run != &last || !is_waiting(last.state)) return;
  const Nanos woke = waiter.thread->last_ran.value_or(last.cpu_time == Nanos(0) ? last.start : end);
  waiter.unwoken = end - std::clamp(woke, last.start, std::max(end, last.start));
}

constexpr int kMerelyAsleep = 4;

// The higher, the more likely it is what others are held up by.
int suspicion_of(const Waiter& waiter) {
  const WaitEdge& edge = waiter.edge;
  const bool own = reaches_program(waiter.profile(), waiter.run->stack);
  if (waiter.trouble != nullptr) return 9;
  if (edge.thing == Awaiting::lock && edge.abnormal) return 8;
  if (edge.abnormal || edge.thing == Awaiting::file_lock) return 7;
  if (waiter.run->state == ThreadState::running) return own ? 6 : 1;
  // A library's housekeeping waits on its channels whatever the program does.
  if (edge.thing == Awaiting::channel) return is_in_program(waiter) ? 5 : 3;
  if (edge.thing == Awaiting::child && !edge.inferred) return only_reaps(waiter) ? 0 : 5;
  if (waiter.serves) return 1;
  if (!own || waits_for_work(waiter)) return 0;
  if (edge.thing == Awaiting::thread_end || waiter.wait->kind == WaitKind::signal) return 2;
  return is_in_program(waiter) ? kMerelyAsleep : 2;
}

Waiter* most_suspicious(std::span<Waiter* const> waiters) {
  // All that suspicion_of reads. Thousands in a row are often alike in that.
  const auto signs = [](const Waiter* one) {
    return std::tuple(one->suspect, one->run->stack, one->run->state, one->wait, one->trouble,
                      one->serves, one->edge.thing, one->edge.abnormal, one->edge.inferred);
  };
  Waiter* best = nullptr;
  std::tuple<int, int, bool, Nanos, bool> highest;
  int suspicion = 0;
  for (size_t i = 0; i < waiters.size(); ++i) {
    Waiter* one = waiters[i];
    if (i == 0 || signs(one) != signs(waiters[i - 1])) suspicion = suspicion_of(*one);
    // A JVM's first thread only waits for the one named so.
    const int mainness = one->thread->name == "main" ? 2 : one->is_main() ? 1 : 0;
    const std::tuple rank(suspicion, suspicion == 0 ? mainness : 0,
                          one->unwoken * 2 > one->suspect->span(), one->stayed, one->is_main());
    if (best != nullptr && rank <= highest) continue;
    best = one;
    highest = rank;
  }
  return best;
}

// A subshell and the command that it waits for both have its output open, and the chain should
// lead through both.
Waiter* first_of_family(const Waiter& reader, std::span<Waiter* const> writers) {
  Waiter* first = reader.next;
  for (size_t steps = 0; first != nullptr && steps < writers.size(); ++steps) {
    const auto parent = std::ranges::find_if(writers, [&](const Waiter* one) {
      return one->suspect != reader.suspect && one->edge.thing == Awaiting::child &&
             std::ranges::count(one->edge.processes, first->suspect) > 0;
    });
    if (parent == writers.end()) break;
    first = *parent;
  }
  return first;
}

bool is_at_work(const Suspect& suspect) {
  constexpr double kRestingCpuPercent = 5;
  const auto works = [](const Thread* one) {
    const Effort effort(one->runs);
    return effort.cpu_percent() >= kRestingCpuPercent || effort.running * 10 > effort.samples;
  };
  return std::ranges::any_of(suspect.threads, works) || progress_of(suspect);
}

// A pool's task may leave its work to a command.
bool has_descendant_at_work(const Suspect& home, const WaitGraph& graph) {
  constexpr int kMostGenerations = 8;
  const auto is_one = [&](const Waiter& one) {
    const Suspect* at = one.suspect;
    for (int i = 0; i < kMostGenerations && at != nullptr && at != &home; ++i)
      at = graph.find_process(*at, at->process.parent);
    return at == &home && one.suspect != &home && one.is_main() && is_at_work(*one.suspect);
  };
  return !graph.ended_children_of(home).empty() || std::ranges::any_of(graph.waiters(), is_one);
}

// The writer of a full pipe is woken only when a whole page has been read.
void note_slow_reader(Waiter& writer) {
  constexpr uint64_t kPipePage = 4096;
  const Waiter* reader = writer.next;
  if (reader == nullptr || reader->trouble != nullptr || writer.edge.flow != Flow::into_pipe)
    return;
  const Nanos pause = long_wait_in(*reader->suspect) / 2;
  const uint64_t bytes = Effort(reader->thread->runs).bytes_read;
  const bool trickles = bytes < 2 * kPipePage;
  if (bytes == 0 || (trickles ? reader : &writer)->unwoken >= pause) return;
  writer.edge.link = ", which is read slowly by ";
  if (trickles) writer.edge.abnormal = false;
}

// A pool of processes does not notice when a worker is killed in the middle of its task.
void note_lost_task(const Suspect& parent, const WaitGraph& graph) {
  const uint32_t children = parent.process.facts.census.live_children;
  if (children == 0 || parent.is_brief()) return;
  std::vector<Waiter*> own;
  std::ranges::copy_if(graph.of(parent), std::back_inserter(own),
                       [](const Waiter* one) { return is_in_program(*one); });
  if (own.size() != 1 || !waits_for_process_pool(*own[0], graph)) return;
  std::set<const Suspect*> idle;
  bool is_asked_for_work = false;
  for (const Waiter& one : graph.waiters()) {
    const Process& process = one.suspect->process;
    if (process.parent != parent.process.pid || process.host != parent.process.host) continue;
    const bool asks = one.edge.thing == Awaiting::channel && !one.edge.abnormal &&
                      std::ranges::count(one.edge.processes, &parent) > 0;
    const bool queues =
        waits_for_work(one) || (one.edge.thing == Awaiting::lock && !one.edge.threads.empty());
    if (!(asks || queues) || one.unwoken * 10 < one.suspect->span() * 8) return;
    is_asked_for_work |= asks && process.executable == parent.process.executable;
    idle.insert(one.suspect);
  }
  if (idle.size() < std::max(children, 2U) || !is_asked_for_work) return;
  WaitEdge& edge = own[0]->edge;
  edge.owed = true;
  edge.what = "for a result";
  edge.remark = fmt::format(
      ", though its {} children all wait for work: a task was lost, as when a worker is killed",
      children);
}

// The thread that is to end has not even woken, so nothing has told it to.
void note_unheeded_stop(Waiter& joiner, const WaitGraph& graph) {
  WaitEdge& edge = joiner.edge;
  if (edge.thing != Awaiting::thread_end || edge.threads.size() != 1 ||
      !joiner.thread->noun.empty())
    return;
  const Waiter& joined = *edge.threads[0];
  const bool awaits_input = joined.wait->reads || joined.wait->kind == WaitKind::events ||
                            joined.wait->kind == WaitKind::connection ||
                            joined.wait->kind == WaitKind::condition;
  const Nanos long_wait = long_wait_in(*joiner.suspect);
  // Many a script starts its threads and then runs to its end, to leave the work to those.
  const auto is_over = [&](const Waiter* one) {
    return one->unwoken >= long_wait && (one->shut_in || one == &joiner || waits_for_work(*one));
  };
  const bool has_finished = has_finished_script(joiner);
  if (has_finished) edge.what = "inside exit for the end";
  // A pool whose destructor waits has work to come for as long as another thread takes some in.
  const bool is_fed = joined.wait->kind == WaitKind::condition && is_in_destructor(joiner) &&
                      std::ranges::any_of(graph.of(*joiner.suspect), &Waiter::serves);
  edge.abnormal |= awaits_input && !is_fed && !joiner.suspect->is_brief() &&
                   joined.unwoken >= long_wait &&
                   (stops_another(joiner, joined) ||
                    (has_finished && std::ranges::all_of(graph.of(*joiner.suspect), is_over)));
}

// A thread waits only for its child's output, and the child only for more input from its process.
void note_input_left_open(Waiter& parent, const WaitGraph& graph) {
  if (!(parent.edge.sole || parent.edge.closed) || !parent.is_main() || parent.deadlocked ||
      parent.edge.thing != Awaiting::channel || parent.next == nullptr ||
      parent.next->suspect->process.parent != parent.suspect->process.pid)
    return;
  const std::vector<const Waiter*> chain = chain_from(parent);
  const auto only_waits = [&](const Waiter* one) {
    return one->edge.closed && !one->edge.abnormal && graph.of(*one->suspect).size() == 1;
  };
  if (chain.back()->next != &parent || !std::all_of(chain.begin() + 1, chain.end(), only_waits))
    return;
  const Frame* own = user_frame(parent.profile(), parent.run->stack);
  const auto may_write = [&](const Waiter* one) {
    const Frame* frame = user_frame(one->profile(), one->run->stack);
    return frame != nullptr && one->next != parent.next &&
           (is_language(frame->kind) || own == nullptr || !is_language(own->kind));
  };
  if (std::ranges::any_of(graph.of(*parent.suspect), may_write)) return;
  parent.edge.abnormal = true;
  WaitEdge& last = graph.find(*chain.back()->suspect, chain.back()->thread->tid)->edge;
  last.what = "for more input";
  last.link = ", on a pipe or socket that is kept open by ";
}

// Such children may be gone before they are seen, and then only the waking of their parent shows.
bool runs_one_child_after_another(const Waiter& waiter, const WaitGraph& graph) {
  const Nanos long_wait = long_wait_in(*waiter.suspect);
  return waiter.unwoken < long_wait &&
         (!graph.ended_children_of(*waiter.suspect).empty() ||
          (waiter.edge.thing == Awaiting::child && !waiter.edge.unseen.empty()) ||
          (waiter.wait->kind == WaitKind::child && waiter.stayed >= long_wait));
}

}  // namespace

bool is_in_program(const Waiter& waiter) {
  const Frame* frame = user_frame(waiter.profile(), waiter.run->stack);
  return frame == nullptr || frame->role != FrameRole::library;
}

bool only_reaps(const Waiter& waiter) {
  return waiter.edge.thing == Awaiting::child && !waiter.is_main() &&
         !reaches_program(waiter.profile(), waiter.run->stack);
}

Nanos long_wait_in(const Suspect& suspect) {
  if (suspect.is_snapshot()) return std::chrono::seconds(4);
  return std::clamp<Nanos>(suspect.profile.stats.duration / 10 * 7, std::chrono::milliseconds(800),
                           std::chrono::seconds(4));
}

WaitGraph::WaitGraph(std::span<const Suspect* const> suspects,
                     std::span<const Finding* const> findings) {
  for (const Suspect* suspect : suspects) {
    if (suspect->process.exited && suspect->followed)
      ended_[{suspect->process.host, suspect->process.parent}].push_back(suspect);
    if (suspect->process.exited || suspect->threads.empty()) continue;
    const bool is_stale = suspect->profile.stats.duration - suspect->end > std::chrono::seconds(2);
    if (suspect->followed && is_stale) continue;
    processes_.try_emplace({suspect->process.host, suspect->process.pid}, suspect);
    Members& members = members_[suspect];
    for (const Thread* thread : suspect->threads) {
      const Nanos grace = std::chrono::milliseconds(thread->noun.empty() ? 1 : 500);
      if (suspect->end - thread->runs.back().end() > grace) continue;
      Waiter& waiter = waiters_.emplace_back(Waiter{suspect, thread});
      find_stay(waiter);
      waiter.wait = &suspect->waits.of(*thread, *waiter.run);
      members.all.push_back(&waiter);
      members.by_id[thread->tid] = &waiter;
    }
  }
  std::map<const Thread*, const Finding*> troubles;
  for (const Finding* finding : findings) {
    for (const Thread* thread : finding->stuck) troubles.try_emplace(thread, finding);
  }
  for (Waiter& waiter : waiters_) {
    if (const auto found = troubles.find(waiter.thread); found != troubles.end()) {
      waiter.trouble = found->second;
    }
    if (waiter.trouble == nullptr) link_within_process(waiter, *this);
  }
  for (Waiter& waiter : waiters_) {
    if (waiter.trouble == nullptr) link_to_processes(waiter, *this);
    waiter.runs_children = runs_one_child_after_another(waiter, *this);
  }
  for (Waiter& waiter : waiters_) note_unheeded_stop(waiter, *this);
  for (auto& [suspect, members] : members_) {
    note_lost_task(*suspect, *this);
    const auto is_owed = [](const Waiter* one) { return one->edge.owed; };
    if (std::ranges::none_of(members.all, is_owed) || is_at_work(*suspect) ||
        has_descendant_at_work(*suspect, *this))
      continue;
    for (Waiter* waiter : members.all) {
      waiter->edge.abnormal |= is_owed(waiter) && waiter->edge.lasted >= long_wait_in(*suspect);
    }
  }
  mark_deadlocked();
  choose_next();
  for (Waiter& waiter : waiters_) note_input_left_open(waiter, *this);
}

std::span<Waiter* const> WaitGraph::of(const Suspect& suspect) const {
  const auto found = members_.find(&suspect);
  return found == members_.end() ? std::span<Waiter* const>() : found->second.all;
}

Waiter* WaitGraph::find(const Suspect& suspect, pid_t tid) const {
  const auto process = members_.find(&suspect);
  if (process == members_.end()) return nullptr;
  const auto found = process->second.by_id.find(tid);
  return found == process->second.by_id.end() ? nullptr : found->second;
}

const Suspect* WaitGraph::find_process(const Suspect& beside, pid_t pid) const {
  if (pid == beside.process.pid) return &beside;
  const auto found = processes_.find({beside.process.host, pid});
  return found == processes_.end() ? nullptr : found->second;
}

std::span<const Suspect* const> WaitGraph::ended_children_of(const Suspect& parent) const {
  const auto found = ended_.find({parent.process.host, parent.process.pid});
  return found == ended_.end() ? std::span<const Suspect* const>() : found->second;
}

Waiter* WaitGraph::culprit_in(const Suspect& suspect) const {
  const auto found = members_.find(&suspect);
  return found == members_.end() ? nullptr : found->second.culprit;
}

// Whoever can go on may release those that wait for it, and so on. The rest cannot be released.
void WaitGraph::mark_deadlocked() {
  std::multimap<const void*, Waiter*> waiting_for;
  std::vector<const void*> free;
  for (Waiter& waiter : waiters_) {
    const WaitEdge& edge = waiter.edge;
    waiter.deadlocked = edge.closed && edge.unseen.empty();
    if (!waiter.deadlocked) {
      free.insert(free.end(), {&waiter, waiter.suspect});
      continue;
    }
    for (const Waiter* thread : edge.threads) waiting_for.emplace(thread, &waiter);
    for (const Suspect* process : edge.processes) waiting_for.emplace(process, &waiter);
  }
  for (const auto& [suspect, members] : members_) {
    // A thread that was not sampled may be able to go on.
    const std::vector<Usage>& usage = suspect->process.facts.usage;
    const bool has_all = usage.empty() ? suspect->process.facts.disposition.asleep
                                       : usage.back().threads == members.all.size();
    if (!has_all) free.push_back(suspect);
  }
  while (!free.empty()) {
    const auto [first, last] = waiting_for.equal_range(free.back());
    free.pop_back();
    for (auto it = first; it != last; ++it) {
      if (std::exchange(it->second->deadlocked, false)) {
        free.insert(free.end(), {it->second, it->second->suspect});
      }
    }
    waiting_for.erase(first, last);
  }
}

void WaitGraph::choose_next() {
  for (auto& [suspect, members] : members_) {
    members.culprit = most_suspicious(members.all);
    const auto server = std::ranges::find_if(members.all, &Waiter::serves);
    if (server != members.all.end()) members.server = *server;
  }
  for (Waiter& waiter : waiters_) {
    std::vector<Waiter*> candidates = waiter.edge.threads;
    // Within a process, that any thread could end the wait points at none of them.
    const bool names_none =
        waiter.edge.thing == Awaiting::lock || waiter.edge.thing == Awaiting::condition;
    for (const Suspect* process : waiter.edge.processes) {
      const Members& members = members_[process];
      if (members.culprit == nullptr || names_none) continue;
      // A server's background threads look no more idle than one that hangs.
      const bool seems_well =
          !waiter.edge.abnormal && suspicion_of(*members.culprit) <= kMerelyAsleep;
      candidates.push_back(seems_well && members.server != nullptr ? members.server
                                                                   : members.culprit);
    }
    if (candidates.size() > 1) std::erase(candidates, &waiter);
    if (waiter.edge.thing == Awaiting::child && !waiter.deadlocked) {
      // A child that feeds a script, or logs for it, waits for the script while that runs others.
      const auto attends = [&](const Waiter* child) {
        return std::ranges::count(child->edge.processes, waiter.suspect) > 0;
      };
      if (waiter.runs_children || !std::ranges::all_of(candidates, attends))
        std::erase_if(candidates, attends);
    }
    waiter.next = most_suspicious(candidates);
    if (waiter.edge.thing == Awaiting::channel && !waiter.edge.abnormal) {
      waiter.next = first_of_family(waiter, candidates);
    }
    note_slow_reader(waiter);
  }
}

std::vector<const Waiter*> chain_from(const Waiter& start) {
  constexpr size_t kLongestChain = 256;
  std::vector<const Waiter*> chain;
  std::set<const Waiter*> seen;
  for (const Waiter* at = &start;
       at != nullptr && chain.size() < kLongestChain && seen.insert(at).second; at = at->next) {
    chain.push_back(at);
  }
  return chain;
}

}  // namespace hotstack
