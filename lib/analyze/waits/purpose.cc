// What a wait is for, as far as the names on its stack tell.
#include <algorithm>
#include <utility>

#include "analyze/stacks/own_frames.h"
#include "analyze/waits/graph.h"
#include "profile/title_signs.h"

namespace hotstack {
namespace {

enum class Purpose : uint8_t { unknown, work, room, result, loan, child };

// By the ends of the names.
bool passes(const Waiter& waiter, std::string_view file, std::string_view function) {
  const Profile& profile = waiter.profile();
  return std::ranges::any_of(profile.stacks.frames(waiter.run->stack), [&](FrameId id) {
    const Frame& frame = profile.frames[id];
    return frame.file.ends_with(file) && frame.function.ends_with(function);
  });
}

// A pool of connections is often a queue, whose `take` would pass for a wait for work.
bool borrows(const Waiter& waiter) {
  const Profile& profile = waiter.profile();
  for (const FrameId id : profile.stacks.frames(waiter.run->stack)) {
    const Frame& frame = profile.frames[id];
    if (is_plumbing(profile, frame)) continue;
    const std::string_view name = frame.function;
    const std::string_view unscoped = name.substr(name.find_last_of(":.#") + 1);
    const bool of_connection = has_word(name, "conn connection");
    const bool of_pool = has_word(name, "pool db");
    if (has_word(unscoped, "borrow") ||
        (has_word(unscoped, "checkout") && (of_connection || of_pool)) ||
        (has_word(unscoped, "with acquire") && of_connection) ||
        (has_word(unscoped, "get") && of_connection && of_pool)) {
      return true;
    }
    // Further out, such a function may already have what it lends.
    if (frame.role == FrameRole::program) break;
  }
  return false;
}

// The program's own, without its scopes; empty if the stack has none.
std::string_view own_function(const Waiter& waiter) {
  const Frame* frame = user_frame(waiter.profile(), waiter.run->stack);
  if (frame == nullptr || frame->role != FrameRole::program || frame->kind == FrameKind::unnamed)
    return "";
  const std::string_view name = frame->function;
  return name.substr(name.find_last_of(":.# ") + 1);
}

// By the innermost name that tells, out to the program's own function.
Purpose purpose_of(const Waiter& waiter) {
  constexpr std::pair<Purpose, std::string_view> kWords[] = {
      {Purpose::result, "future latch"},
      {Purpose::work, "work worker job jobs task tasks take pop queue dequeue idle"}};
  if (waiter.wait->kind != WaitKind::condition) return Purpose::unknown;
  if (waiter.wait->what == kToSend || has_word(waiter.wait->what, "full")) return Purpose::room;
  if (waiter.wait->what == kForFuture || waiter.wait->what == kOnLatch) return Purpose::result;
  if (borrows(waiter)) return Purpose::loan;
  const Profile& profile = waiter.profile();
  for (const FrameId id : profile.stacks.frames(waiter.run->stack)) {
    const Frame& frame = profile.frames[id];
    if (is_plumbing(profile, frame) && !is_language(frame.kind)) continue;
    if (frame.role != FrameRole::program && has_word(frame.function, "process") &&
        frame.function.ends_with("waitFor")) {
      return Purpose::child;
    }
    // `push_metrics` may well wait for work.
    for (const std::string_view word : {"put", "push", "enqueue"}) {
      if (frame.function.ends_with(word) && has_word(frame.function, word)) return Purpose::room;
    }
    for (const auto& [purpose, words] : kWords) {
      if (has_word(frame.function, words)) return purpose;
    }
    if (frame.role == FrameRole::program) break;
  }
  // A pool's worker has its work already.
  const auto runs_task = [&](FrameId id) {
    const Frame& frame = profile.frames[id];
    return is_language(frame.kind) && frame.role != FrameRole::program &&
           has_word(frame.function, "task worker");
  };
  return has_word(waiter.wait->what, "semaphore") && waiter.thread->noun.empty() &&
                 std::ranges::any_of(profile.stacks.frames(waiter.run->stack), runs_task)
             ? Purpose::loan
             : Purpose::unknown;
}

}  // namespace

bool waits_for_work(const Waiter& waiter) { return purpose_of(waiter) == Purpose::work; }
bool waits_for_room(const Waiter& waiter) { return purpose_of(waiter) == Purpose::room; }
bool waits_for_result(const Waiter& waiter) { return purpose_of(waiter) == Purpose::result; }
bool waits_for_loan(const Waiter& waiter) { return purpose_of(waiter) == Purpose::loan; }
bool waits_for_child(const Waiter& waiter) {
  return purpose_of(waiter) == Purpose::child ||
         (waiter.wait->kind == WaitKind::events && passes(waiter, "/child_process", "spawnSync"));
}

bool waits_for_process_pool(const Waiter& waiter, const WaitGraph& graph) {
  constexpr std::string_view kPool = "multiprocessing/pool.py";
  const auto awaits_input = [&](const Waiter* one) {
    return passes(*one, kPool, "_guarded_task_generation");
  };
  return waiter.wait->kind == WaitKind::condition &&
         (passes(waiter, kPool, "get") || passes(waiter, kPool, "next")) &&
         std::ranges::none_of(graph.of(*waiter.suspect), awaits_input);
}

bool is_in_callback(const Waiter& waiter) {
  constexpr std::string_view kLoops[] = {"uv_run",
                                         "_run_once",
                                         "event_base_loop",
                                         "ev_run",
                                         "aeMain",
                                         "g_main_context_dispatch",
                                         "ngx_process_events_and_timers"};
  const Profile& profile = waiter.profile();
  bool in_callback = false;
  for (const FrameId id : profile.stacks.frames(waiter.run->stack)) {
    const Frame& frame = profile.frames[id];
    const auto is_named = [&](std::string_view loop) {
      return frame.function == loop ||
             (is_language(frame.kind) && frame.function.ends_with("." + std::string(loop)));
    };
    if (in_callback && std::ranges::any_of(kLoops, is_named)) return true;
    // A loop that is built into the program waits for its events in the program's code too.
    in_callback |= frame.role == FrameRole::program && is_own_frame(profile, frame) &&
                   (is_language(frame.kind) || waiter.wait->kind != WaitKind::events);
  }
  return false;
}

bool holds_up_event_loop(const Waiter& waiter) {
  const std::vector<TaskCount>& tasks = waiter.suspect->process.facts.roll.counts;
  // A worker may have a loop that it never uses, and be told of its work through shared memory.
  const bool may_be_worker =
      !waiter.is_main() && waiter.wait->kind == WaitKind::condition && tasks.empty();
  return !may_be_worker && (tasks.empty() || tasks.back().count != 1) && is_in_callback(waiter);
}

size_t threads_of_stalled_pool(const Suspect& suspect, const WaitGraph& graph) {
  constexpr size_t kUsualSize = 4;
  size_t taken = 0;
  for (const Waiter* one : graph.of(suspect)) {
    const Profile& profile = one->profile();
    const std::vector<FrameId> frames = profile.stacks.frames(one->run->stack);
    const auto worker = std::ranges::find(frames, "worker", [&](FrameId id) -> std::string_view {
      return profile.frames[id].function;
    });
    if (worker == frames.end() || worker == frames.begin()) continue;
    const std::string& callee = profile.frames[worker[-1]].function;
    if (callee == "uv_cond_wait") return 0;
    if (!callee.starts_with("uv__") || !callee.ends_with("_work")) continue;
    if (one->edge.lasted < long_wait_in(suspect) && one->unwoken < long_wait_in(suspect)) return 0;
    ++taken;
  }
  return taken >= kUsualSize ? taken : 0;
}

bool looks_up_name(const Waiter& waiter) {
  const Frame* entry = library_entry(waiter.profile(), waiter.run->stack);
  return entry != nullptr &&
         (entry->function.ends_with("getaddrinfo") || entry->function.ends_with("getnameinfo") ||
          entry->function.find("gethostby") != std::string::npos);
}

bool goes_through_files(const Waiter& waiter) {
  constexpr std::string_view kWords =
      "checksum copy copytree digest find ftw grep hash nftw scan search walk walkdir";
  if (has_word(own_function(waiter), "await command commands loop next request serve trigger wait"))
    return false;
  const Profile& profile = waiter.profile();
  return has_word(waiter.suspect->process.name, "cp grep rsync tar") ||
         std::ranges::any_of(profile.stacks.frames(waiter.run->stack), [&](FrameId id) {
           const Frame& frame = profile.frames[id];
           return (is_language(frame.kind) || !is_plumbing(profile, frame)) &&
                  has_word(frame.function, kWords);
         });
}

bool is_in_destructor(const Waiter& waiter) {
  return own_function(waiter).starts_with('~') || own_function(waiter) == "drop";
}

bool stops_another(const Waiter& waiter, const Waiter& other) {
  const std::string_view name = own_function(waiter);
  // A program may run for as long as the destructor of its server waits.
  const bool destroys = is_in_destructor(waiter) && other.wait->kind == WaitKind::condition;
  return destroys || (has_word(name, "stop shutdown close terminate teardown disconnect") &&
                      !has_word(name, "wait await until join run serve block"));
}

bool takes_semaphore_as_lock(const Waiter& waiter) {
  return has_word(waiter.wait->what, "semaphore") && has_word(own_function(waiter), "lock mutex");
}

bool shares_with_children(const Waiter& waiter) {
  return passes(waiter, "multiprocessing/synchronize.py", "") &&
         !passes(waiter, "multiprocessing/process.py", "_bootstrap");
}

bool has_finished_script(const Waiter& waiter) {
  return waiter.is_main() && passes(waiter, "/threading.py", "_shutdown");
}

bool may_be_held_up(const Waiter& waiter) {
  constexpr std::string_view kForGood =
      "app block daemon exit forever hold idle keep level listen loop main module park quit run "
      "serve server shutdown signal signals start stop terminate termination";
  const bool is_first = waiter.thread->noun.empty()
                            ? waiter.is_main() || waiter.thread->name == "main"
                            : waiter.thread->tid == 1;
  const std::string_view name = own_function(waiter);
  return is_first && !waiter.serves && !name.empty() &&
         waiter.unwoken >= long_wait_in(*waiter.suspect) &&
         (waiter.wait->kind == WaitKind::condition || waiter.wait->reads) &&
         !has_word(name, kForGood) && name != "wait" && name != "await" && !waits_for_work(waiter);
}

std::string library_call_words(const Waiter& waiter) {
  const Profile& profile = waiter.profile();
  const Frame* own = user_frame(profile, waiter.run->stack);
  const Frame* called = nullptr;
  for (const FrameId id : profile.stacks.frames(waiter.run->stack)) {
    if (&profile.frames[id] == own) break;
    called = &profile.frames[id];
  }
  if (own == nullptr || own->role != FrameRole::program || called == nullptr ||
      !is_language(called->kind))
    return "";
  const std::string_view name = called->function;
  const size_t dot = name.rfind('.');
  if (dot == name.npos || dot == 0 || has_word(name.substr(dot), "wait await park acquire"))
    return "";
  const size_t begin = name.rfind('.', dot - 1) + 1;
  const bool is_told = waiter.wait->what.find(name.substr(begin, dot - begin)) != name.npos;
  return is_told ? "" : " inside " + std::string(name.substr(begin));
}

bool is_leader_of_pool(const Waiter& holder, const Waiter& follower) {
  const WaitEdge& edge = holder.edge;
  const bool on_pipe = holder.wait->is_on(ObjectKind::pipe);
  const bool has_no_work = holder.serves || holder.wait->kind == WaitKind::connection ||
                           holder.wait->kind == WaitKind::events ||
                           holder.wait->kind == WaitKind::condition ||
                           (holder.wait->reads && on_pipe) || holder.wait->which == "[eventfd]";
  if (!has_no_work || edge.abnormal || !holder.thread->noun.empty() ||
      title_awaits_lock(follower.suspect->process.facts.title))
    return false;
  // The holder's stack passes through the function in which the follower waits for the lock.
  const Frame* taker = user_frame(follower.profile(), follower.run->stack);
  const Profile& profile = holder.profile();
  const auto is_taker = [&](FrameId id) { return profile.frames[id].function == taker->function; };
  const bool same_program =
      holder.suspect->process.executable == follower.suspect->process.executable;
  if (taker == nullptr || (holder.serves && same_program)) return same_program;
  // One that has gone on into another function, and waits there for no work, has its work already.
  const Frame* place = user_frame(profile, holder.run->stack);
  if (holder.wait->kind == WaitKind::condition && place != nullptr &&
      place->role == FrameRole::program && place->function != taker->function &&
      !waits_for_work(holder) && !has_word(place->function, "get next receive recv"))
    return false;
  return same_program && (edge.thing != Awaiting::channel || on_pipe) &&
         std::ranges::any_of(profile.stacks.frames(holder.run->stack), is_taker);
}

}  // namespace hotstack
