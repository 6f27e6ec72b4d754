// Who waits for whom. The nodes are the threads of the targets and of the processes that were
// followed. A deadlock is a set that only its own members could release; otherwise the cause is at
// the end of a chain.
#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "analyze/findings/suspect.h"

namespace hotstack {

struct Waiter;

enum class Awaiting : uint8_t { nothing, lock, condition, thread_end, child, channel, file_lock };

// What is to pass through a channel, where that matters.
enum class Flow : uint8_t { other, data_from_socket, answer, into_pipe };

// What a thread waits for, and who could end that wait.
struct WaitEdge {
  Awaiting thing = Awaiting::nothing;
  std::string what;    // follows "waits": `for books_mu`
  std::string link;    // joins that to the next thread: `, held by `
  std::string remark;  // ends it where there is no next: `, whose owner is gone`

  // Any of these could end it: a thread, or some thread of a process.
  std::vector<Waiter*> threads;
  std::vector<const Suspect*> processes;
  std::vector<Peer> unseen;  // of which there are no samples

  bool closed = false;    // nothing else could, not even a timeout
  bool inferred = false;  // from signs, where nothing records it
  bool abnormal = false;  // no idle program waits so
  bool owed = false;      // nor so, but it is only back-pressure while any of the process works
  bool sole = false;      // of an event loop: nothing else outside the process could wake it
  Nanos lasted{};
  Flow flow = Flow::other;
  bool unaccepted = false;    // the connection is still in its listener's queue
  bool left_by_fork = false;  // only the parent has the thread that could end it

  // Of a lock.
  uint64_t address = 0;
  std::string lock;
  bool owner_gone = false;
  bool held_for_reading = false;
};

struct Waiter {
  const Suspect* suspect = nullptr;
  const Thread* thread = nullptr;
  const Run* run = nullptr;  // where it has been of late
  const Wait* wait = nullptr;
  Nanos stayed{};   // there, up to the end, though it may have woken for moments
  Nanos unwoken{};  // of that
  WaitEdge edge;
  const Finding* trouble = nullptr;  // that it is in by itself, as when it spins
  bool serves = false;               // it waits for clients or a user
  bool shut_in = false;              // it polls, and only its own process could wake it
  bool runs_children = false;        // one after another

  bool deadlocked = false;
  Waiter* next = nullptr;  // of those that could end its wait, the most telling

  const Profile& profile() const { return suspect->profile; }
  const KernelCall& call() const { return profile().calls[run->call]; }
  bool is_main() const { return thread->tid == suspect->process.pid && thread->noun.empty(); }
};

class WaitGraph {
 public:
  // `findings` are those about single threads. Both must outlive this, unchanged.
  WaitGraph(std::span<const Suspect* const> suspects, std::span<const Finding* const> findings);
  WaitGraph(const WaitGraph&) = delete;

  const std::deque<Waiter>& waiters() const { return waiters_; }
  // The threads that live to the end of the profile.
  std::span<Waiter* const> of(const Suspect& suspect) const;
  Waiter* find(const Suspect& suspect, pid_t tid) const;
  // On the host of `beside`. Null if there are no samples of it.
  const Suspect* find_process(const Suspect& beside, pid_t pid) const;
  // Those that it has waited for, and that ended in the course of the profile.
  std::span<const Suspect* const> ended_children_of(const Suspect& parent) const;
  // The thread that most likely keeps the process from doing its job. Null if it has none.
  Waiter* culprit_in(const Suspect& suspect) const;

 private:
  using HostAndPid = std::pair<std::string_view, pid_t>;

  struct Members {
    std::vector<Waiter*> all;
    std::map<pid_t, Waiter*> by_id;
    Waiter* culprit = nullptr;
    Waiter* server = nullptr;
  };

  void mark_deadlocked();
  void choose_next();

  std::deque<Waiter> waiters_;
  std::map<const Suspect*, Members> members_;
  std::map<HostAndPid, const Suspect*> processes_;
  std::map<HostAndPid, std::vector<const Suspect*>> ended_;  // by their parents
};

// `start`, its `next` and so on, up to the end or to just before the first that comes again.
std::vector<const Waiter*> chain_from(const Waiter& start);

// Rather than in its language's library alone.
bool is_in_program(const Waiter& waiter);
// A runtime's own thread, which waits for a child whether the program does or not.
bool only_reaps(const Waiter& waiter);
// Whether it waits on a condition, in a function whose name says that it is for that.
bool waits_for_work(const Waiter& waiter);
bool waits_for_room(const Waiter& waiter);  // in a queue
bool waits_for_result(const Waiter& waiter);
bool waits_for_loan(const Waiter& waiter);  // from a pool of connections or the like
bool waits_for_child(const Waiter& waiter);
// For a result from Python's `multiprocessing.Pool`, which has handed out all of its input.
bool waits_for_process_pool(const Waiter& waiter, const WaitGraph& graph);
bool looks_up_name(const Waiter& waiter);
// It searches, copies or sums up whatever files it is given or finds.
bool goes_through_files(const Waiter& waiter);
bool is_in_destructor(const Waiter& waiter);
// It joins `other` in a function whose name says that it is to make that end.
bool stops_another(const Waiter& waiter, const Waiter& other);
bool takes_semaphore_as_lock(const Waiter& waiter);  // by the name of its function
// It uses Python's `multiprocessing`, in the process that the others come from.
bool shares_with_children(const Waiter& waiter);
// Python's main thread waits for the others before it exits.
bool has_finished_script(const Waiter& waiter);
// The main thread or task has long waited in a function that is not named as one to stay in.
bool may_be_held_up(const Waiter& waiter);
// ` inside BaseServer.shutdown`, if the words of its wait do not tell what the program has called.
std::string library_call_words(const Waiter& waiter);
bool is_in_callback(const Waiter& waiter);  // of an event loop
// It waits there, while the loop may have others to run.
bool holds_up_event_loop(const Waiter& waiter);
// How many threads libuv's pool has, if each is stuck in a task; else 0.
size_t threads_of_stalled_pool(const Suspect& suspect, const WaitGraph& graph);
// One thread of a pool waits for work while it holds the lock, and the idle rest queue behind it.
bool is_leader_of_pool(const Waiter& holder, const Waiter& follower);

// Short of a cycle, only a wait that lasts is trouble: another thread may unlock a mutex.
bool has_settled(const Suspect& suspect, Nanos lasted);
// How long a wait must have lasted to be called blocked.
Nanos long_wait_in(const Suspect& suspect);

// These give a waiter its edge, each for its own kinds of wait.
void link_within_process(Waiter& waiter, const WaitGraph& graph);
void link_to_processes(Waiter& waiter, const WaitGraph& graph);

}  // namespace hotstack
