// Waits for pipes, sockets, file locks and children.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "analyze/stacks/own_frames.h"
#include "analyze/waits/graph.h"
#include "analyze/waits/phrases.h"
#include "profile/title_signs.h"

namespace hotstack {
namespace {

// How much a descriptor tells of what its thread waits for.
enum class Weight { none, input, answer, stall };

struct Candidate {
  const Channel* channel = nullptr;
  bool writes = false;
  Weight weight = Weight::none;
};

Weight weight_of(const Channel& channel, bool writes, bool polls) {
  if (channel.kind == ObjectKind::terminal) return writes && !polls ? Weight::stall : Weight::none;
  if (channel.kind != ObjectKind::pipe && channel.kind != ObjectKind::socket) return Weight::none;
  if (channel.role == SocketRole::listener) return Weight::none;
  // A client that is slow to take its answer is no trouble to an event loop.
  if (channel.role == SocketRole::accepted && polls) return Weight::none;
  if (writes || channel.role == SocketRole::connecting || channel.far.unaccepted ||
      channel.unsent > 0 || (channel.role == SocketRole::client && channel.far.unread > 0)) {
    return Weight::stall;
  }
  if (channel.role == SocketRole::client &&
      (channel.last_speaker == Speaker::self || channel.last_speaker == Speaker::only_self)) {
    return Weight::answer;
  }
  return channel.far.search == PeerSearch::unsought && channel.role != SocketRole::client
             ? Weight::none
             : Weight::input;
}

void add_peers(Waiter& waiter, std::span<const Peer> peers, const WaitGraph& graph) {
  for (const Peer& peer : peers) {
    if (const Suspect* process = graph.find_process(*waiter.suspect, peer.pid)) {
      waiter.edge.processes.push_back(process);
    } else {
      waiter.edge.unseen.push_back(peer);
    }
  }
}

bool is_still(const Waiter& waiter) { return has_settled(*waiter.suspect, waiter.unwoken); }

// A thread that polls with a timeout wakes without anything having come.
Nanos time_without_data(const Waiter& waiter, const Channel& channel, bool timed) {
  if (channel.is_tcp() && channel.still > Nanos(0)) return channel.still;
  const std::vector<Run>& runs = waiter.thread->runs;
  const bool moved_data = std::ranges::any_of(runs, [&](const Run& run) {
    return runs.back().end() - run.end() < waiter.stayed && run.bytes_read + run.bytes_written > 0;
  });
  return timed && !moved_data ? waiter.stayed : waiter.unwoken;
}

// Whether the server has a request of this client's, and no thread that listens to the client.
bool is_neglected_by(const Suspect& server, const Peer& peer, const Channel& channel,
                     const WaitGraph& graph) {
  const DescriptorCensus& census = server.process.facts.census;
  const Channel* end = census.channel(peer.fd);
  if (end == nullptr || end->watched || end->role != SocketRole::accepted) return false;
  if (channel.last_speaker != Speaker::unknown) return channel.last_speaker != Speaker::peer;
  // The client may only have subscribed to what a healthy server sends now and then. Over TCP, both
  // have then spoken within one tick of the kernel's clock.
  const auto accepts = [](const Channel& one) {
    return one.role == SocketRole::listener && one.watched;
  };
  const auto is_locked_out = [](const Waiter* one) { return one->edge.thing == Awaiting::lock; };
  return (!channel.is_tcp() && std::ranges::none_of(census.channels, accepts)) ||
         std::ranges::any_of(graph.of(server), is_locked_out);
}

std::string queue_words(const Channel& channel) {
  std::string text;
  if (channel.unsent > 0) text = fmt::format("{} not yet taken", counted(channel.unsent, "byte"));
  if (channel.unread > 0) {
    text +=
        fmt::format("{}{} unread", text.empty() ? "" : " and ", counted(channel.unread, "byte"));
  }
  return text.empty() ? "empty queues" : text;
}

void word_socket(Waiter& waiter, const Candidate& chosen, size_t alike, const WaitGraph& graph) {
  constexpr size_t kManyRequests = 3;
  constexpr Nanos kLongestPoll = std::chrono::seconds(90);
  const Channel& channel = *chosen.channel;
  const FarEnd& far = channel.far;
  WaitEdge& edge = waiter.edge;
  const std::string address = far_address(channel);
  const std::string count = alike > 1 ? fmt::format(" on {} connections", alike) : "";
  const bool connecting = channel.role == SocketRole::connecting;
  edge.what = connecting                       ? "to connect to " + address + count
              : chosen.writes                  ? "to send to " + address + count
              : chosen.weight == Weight::input ? "for data from " + address + count
                                               : "for an answer from " + address + count;
  if (!connecting && !chosen.writes)
    edge.flow = chosen.weight == Weight::input ? Flow::data_from_socket : Flow::answer;
  edge.link = far.unaccepted ? ", which has not been accepted by "
              : (far.unread > 0 && channel.role == SocketRole::client) || chosen.writes
                  ? ", which is not being read by "
              : channel.role == SocketRole::client ? ", served by "
                                                   : ", whose other end is with ";
  edge.unaccepted = far.unaccepted;
  if (far.unaccepted && alike > 1) edge.link = ", which have not been accepted by ";
  edge.abnormal = chosen.weight == Weight::stall;
  // A process that has both ends has no server, though its children may have inherited one end.
  const bool has_both = std::ranges::count(far.peers, waiter.suspect->process.pid, &Peer::pid) > 0;
  if (channel.role == SocketRole::client && (!has_both || chosen.weight != Weight::input)) {
    for (const Peer& peer : far.peers) {
      const Suspect* server = graph.find_process(*waiter.suspect, peer.pid);
      edge.abnormal |= server != nullptr && is_neglected_by(*server, peer, channel, graph);
    }
  }
  if (!far.peers.empty() || !channel.is_tcp()) return;
  // A long poll is a request that is not answered for a while, too.
  edge.abnormal |= chosen.weight == Weight::answer &&
                   (alike >= kManyRequests || channel.last_speaker == Speaker::only_self ||
                    channel.still > kLongestPoll);
  if (connecting) {
    edge.remark = ", which does not answer";
  } else {
    edge.remark = channel.still > Nanos(0)
                      ? fmt::format(", which has been silent for {}, with {}",
                                    duration_words(channel.still), queue_words(channel))
                      : ", with " + queue_words(channel);
  }
}

// A daemon that a child has started keeps the child's output open, long after the child has ended.
bool is_left_open(const Waiter& waiter, const Channel& channel) {
  const Process& reader = waiter.suspect->process;
  const auto is_stray = [&](const Suspect* writer) {
    // The other commands of a shell's line have the same parent, and have begun no later.
    const Process& other = writer->process;
    const pid_t after = other.parent == reader.parent ? reader.pid : 0;
    return writer != waiter.suspect && other.pid != reader.parent &&
           std::pair(other.facts.setup.start_ticks, other.pid) >
               std::pair(reader.facts.setup.start_ticks, after);
  };
  return channel.fd > 2 && reader.facts.census.live_children == 0 &&
         !channel.name.starts_with('/') && !waiter.edge.processes.empty() &&
         std::ranges::all_of(waiter.edge.processes, is_stray);
}

void word_pipe(Waiter& waiter, const Candidate& chosen) {
  const Channel& channel = *chosen.channel;
  WaitEdge& edge = waiter.edge;
  const bool named = channel.name.starts_with('/');
  const std::string fd = channel.fd == 0   ? "stdin"
                         : channel.fd == 1 ? "stdout"
                         : channel.fd == 2 ? "stderr"
                                           : fmt::format("fd {}", channel.fd);
  const std::string which = named ? "FIFO " + channel.name : fmt::format("pipe ({})", fd);
  edge.abnormal = chosen.writes;
  if (chosen.writes) {
    edge.flow = Flow::into_pipe;
    edge.what = "to write to a full " + which;
    edge.link = ", which is not being read by ";
  } else {
    edge.abnormal = is_left_open(waiter, channel);
    edge.what = "to read from a " + which;
    edge.link =
        edge.abnormal ? ", which outlived its child and is kept open by " : ", to be written by ";
    const Channel* output = waiter.suspect->process.facts.census.channel(STDOUT_FILENO);
    if (channel.fd != STDIN_FILENO || output == nullptr || !output->hung_up) return;
    // A parent that feeds it may have closed that on purpose.
    if (std::ranges::count(channel.far.peers, waiter.suspect->process.parent, &Peer::pid) > 0)
      return;
    edge.what = "for input, though the reader of its output has ended";
    edge.link = ", from ";
    edge.abnormal = true;
  }
}

void link_channels(Waiter& waiter, const ChannelWait& wait, const WaitGraph& graph) {
  const ProcessFacts& facts = waiter.suspect->process.facts;
  const bool polls = kind_of_call(wait.syscall) == WaitKind::events;
  const bool has_several = wait.reads.size() + wait.writes.size() + wait.unlisted > 1;
  std::vector<Candidate> all;
  for (const bool writes : {false, true}) {
    for (const int fd : writes ? wait.writes : wait.reads) {
      const Channel* channel = facts.census.channel(fd);
      if (channel == nullptr) continue;
      all.push_back({channel, writes, weight_of(*channel, writes, polls && has_several)});
      if (!has_several && looks_up_name(waiter)) all.back().weight = Weight::answer;
      waiter.serves |= !writes && (channel->role == SocketRole::listener ||
                                   channel->role == SocketRole::accepted ||
                                   channel->kind == ObjectKind::terminal);
    }
  }
  const auto is_own = [&](const Peer& peer) { return peer.pid == waiter.suspect->process.pid; };
  const auto leads_back = [&](const Candidate& one) {
    const std::vector<Peer>& peers = one.channel->far.peers;
    return !peers.empty() && std::ranges::all_of(peers, is_own);
  };
  waiter.shut_in =
      polls && !wait.timed && wait.unlisted == 0 && std::ranges::all_of(all, leads_back);
  const auto rank = [](const Candidate& one) {
    const bool lasts = one.channel->still >= std::chrono::seconds(1);
    return std::tuple(lasts || !one.channel->is_tcp() ? one.weight : Weight::none, one.weight,
                      one.channel->far.unaccepted, one.channel->still, one.writes);
  };
  const auto chosen = std::ranges::max_element(all, {}, rank);
  if (chosen == all.end() || chosen->weight == Weight::none) return;
  if (waiter.serves && has_several && chosen->weight == Weight::input) return;

  const Channel& channel = *chosen->channel;
  // An event loop keeps such a pair to wake itself.
  const bool is_loop = polls && (has_several || wait.timed || wait.syscall.starts_with("epoll"));
  if (is_loop && chosen->weight == Weight::input && channel.role == SocketRole::plain &&
      std::ranges::any_of(channel.far.peers, is_own))
    return;
  WaitEdge& edge = waiter.edge;
  edge.thing = Awaiting::channel;
  edge.lasted = time_without_data(waiter, channel, wait.timed || polls);
  add_peers(waiter, channel.far.peers, graph);
  if (channel.far.search == PeerSearch::hidden) edge.remark = kHiddenPeer;
  if (channel.kind == ObjectKind::socket) {
    const auto is_alike = [&](const Candidate& one) {
      return one.weight >= std::min(chosen->weight, Weight::answer) &&
             far_address(*one.channel) == far_address(channel);
    };
    std::set<int> alike;
    for (const Candidate& one : all) {
      if (is_alike(one)) alike.insert(one.channel->fd);
    }
    word_socket(waiter, *chosen, alike.size(), graph);
  } else if (channel.kind == ObjectKind::pipe) {
    word_pipe(waiter, *chosen);
  } else {
    edge.what = "to write to the terminal " + channel.name;
    edge.remark = ", which takes no output: Ctrl-S may have paused it, or its reader has stopped";
    edge.abnormal = true;
  }

  if (looks_up_name(waiter)) {
    constexpr Nanos kSlowLookup = std::chrono::milliseconds(500);
    edge.what = "for an answer from the name server " + far_address(channel);
    edge.abnormal = true;
    edge.lasted = waiter.unwoken >= kSlowLookup ? waiter.stayed : waiter.unwoken;
  }

  // Which of its threads should serve its own end, nothing tells.
  const bool to_itself = edge.processes == std::vector{waiter.suspect} && edge.unseen.empty();
  if (to_itself && waiter.is_main() && !is_loop && !chosen->writes &&
      channel.role == SocketRole::plain && !channel.name.starts_with('/') &&
      facts.census.zombies > 0 && facts.census.live_children == 0) {
    edge.processes.clear();
    edge.remark = ", whose other end only it has open itself, since its child has ended";
    edge.abnormal = true;
    return;
  }
  if (to_itself && graph.of(*waiter.suspect).size() > 1) {
    edge.processes.clear();
    edge.remark = fmt::format(", whose other end is in the same process{}",
                              channel.far.unaccepted ? ", where no thread accepts it"
                              : edge.abnormal        ? ", where no thread reads it"
                                                     : "");
    return;
  }
  const auto leads_elsewhere = [&](const Candidate& one) {
    const Channel& other = *one.channel;
    // An event loop has these to wake itself.
    if (one.weight == Weight::none && other.role == SocketRole::plain &&
        (other.kind == ObjectKind::pipe || other.kind == ObjectKind::socket ||
         other.name == "[eventfd]"))
      return false;
    return &one != &*chosen &&
           (other.far.peers.empty() ||
            !std::ranges::equal(other.far.peers, channel.far.peers, {}, &Peer::pid, &Peer::pid));
  };
  const bool has_others = wait.unlisted > 0 || std::ranges::any_of(all, leads_elsewhere);
  edge.inferred = has_others && chosen->weight == Weight::input && !edge.abnormal;
  edge.sole = polls && !has_others && !wait.timed;

  // Anybody may open a FIFO, and a signal's handler may write to the process's own pipe.
  const auto is_closed = [&](const Candidate& one) {
    const FarEnd& far = one.channel->far;
    const bool by_handler =
        !one.writes && one.channel->fd != STDIN_FILENO &&
        (facts.disposition.catches_others || polls) &&
        std::ranges::count(far.peers, waiter.suspect->process.pid, &Peer::pid) > 0;
    // One that logs a script's output has no other writer to expect.
    const auto has_as_output = [](const Peer& peer) {
      return peer.fd == STDOUT_FILENO || peer.fd == STDERR_FILENO;
    };
    return far.search == PeerSearch::found && !far.peers.empty() && !by_handler &&
           (!one.channel->name.starts_with('/') || std::ranges::all_of(far.peers, has_as_output));
  };
  edge.closed =
      !wait.timed && wait.unlisted == 0 && is_still(waiter) && std::ranges::all_of(all, is_closed);
  if (!edge.closed) return;
  for (const Candidate& other : all) {
    if (&other != &*chosen) add_peers(waiter, other.channel->far.peers, graph);
  }
}

void link_file_lock(Waiter& waiter, const ChannelWait& wait, const WaitGraph& graph) {
  const Channel* file = waiter.suspect->process.facts.census.channel(wait.locks[0]);
  if (file == nullptr) return;
  waiter.edge = {.thing = Awaiting::file_lock,
                 .what = "for the lock on " + file->name,
                 .link = ", held by ",
                 .abnormal = true,
                 .lasted = wait.timed ? waiter.stayed : waiter.unwoken};
  add_peers(waiter, file->far.peers, graph);
  if (file->far.search == PeerSearch::hidden)
    waiter.edge.remark = ", held by a process that hotstack cannot see";
  waiter.edge.closed = !wait.timed && file->far.search == PeerSearch::found && is_still(waiter);
}

// An idle consumer waits on one that counts work just so, and is as a rule its latest user.
void link_semaphore(Waiter& waiter, const ChannelWait& wait, const WaitGraph& graph) {
  const Peer& holder = wait.holders[0];
  const Frame* frame = user_frame(waiter.profile(), waiter.run->stack);
  const bool is_other = !holder.name.empty() && holder.pid != waiter.suspect->process.pid;
  const bool is_lock = (frame != nullptr && has_word(frame->function, "lock mutex acquire")) ||
                       (is_other && !waits_for_work(waiter));
  waiter.edge = {.thing = is_lock ? Awaiting::file_lock : Awaiting::condition,
                 .what = "for a System V semaphore",
                 .link = ", probably held by ",
                 .inferred = is_lock,
                 .abnormal = is_lock,
                 .lasted = waiter.unwoken};
  if (holder.name.empty()) {
    waiter.edge.remark = fmt::format(", last used by process {}, which has ended", holder.pid);
  } else if (is_lock) {
    add_peers(waiter, wait.holders, graph);
  }
}

// Whoever opens a FIFO waits until its other end is open too.
bool link_fifo(Waiter& waiter) {
  const KernelCall& call = waiter.call();
  if (call.wchan != "wait_for_partner" && call.wchan != "fifo_open") return false;
  const bool writes = (call.arguments[call.syscall == "open" ? 1 : 2] & O_ACCMODE) == O_WRONLY;
  waiter.edge = {
      .thing = Awaiting::channel,
      .what =
          waiter.wait->which.empty() ? "to open a FIFO" : "to open the FIFO " + waiter.wait->which,
      .remark = fmt::format(", which nobody has open for {}", writes ? "reading" : "writing"),
      .abnormal = true,
      .lasted = waiter.unwoken};
  // A daemon may take its commands so, but then nobody waits for it.
  waiter.serves = !writes && !goes_through_files(waiter);
  return true;
}

bool link_full_queue(Waiter& waiter) {
  const std::string& syscall = waiter.call().syscall;
  if (syscall != "msgsnd" && syscall != "mq_timedsend") return false;
  // Nothing tells who takes the messages, but it may be a relative that is merely slow.
  const ProcessFacts& facts = waiter.suspect->process.facts;
  waiter.edge = {.thing = Awaiting::channel,
                 .what = "to send to a full message queue",
                 .abnormal = facts.census.live_children == 0 && !facts.disposition.forked,
                 .lasted = waiter.unwoken};
  return true;
}

// A command that another waits for reads a terminal, though its output goes elsewhere. Its prompt
// may or may not be seen, and a filter has none.
bool link_prompt(Waiter& waiter) {
  const Suspect& suspect = *waiter.suspect;
  const auto goes_elsewhere = [&](int fd) {
    const Channel* channel = suspect.process.facts.census.channel(fd);
    return channel != nullptr && channel->kind != ObjectKind::terminal;
  };
  if (!suspect.followed || suspect.threads.size() > 1 || !waiter.wait->reads ||
      !waiter.wait->is_on(ObjectKind::terminal) || !goes_elsewhere(STDOUT_FILENO)) {
    return false;
  }
  if (has_word(suspect.process.name, "awk cut egrep gawk grep jq mawk sed sort tr uniq wc xargs")) {
    waiter.edge = {.thing = Awaiting::channel,
                   .what = "for input from the terminal " + waiter.wait->which,
                   .remark = ", as a filter does that is given no file",
                   .abnormal = true,
                   .lasted = waiter.unwoken};
    return true;
  }
  if (!goes_elsewhere(STDERR_FILENO) && waiter.wait->which != "/dev/tty") return false;
  waiter.edge = {.thing = Awaiting::channel,
                 .what = "for an answer from the terminal " + waiter.wait->which,
                 .remark = ", though its output goes elsewhere",
                 .lasted = waiter.unwoken};
  return true;
}

// Which session of a database has the lock is known only inside it.
bool link_by_title(Waiter& waiter, const WaitGraph& graph) {
  const Process& own = waiter.suspect->process;
  if (!title_awaits_lock(own.facts.title) || !own.facts.disposition.forked || !waiter.is_main() ||
      !is_waiting(waiter.run->state))
    return false;
  waiter.edge = {.thing = Awaiting::file_lock,
                 .what = "for a lock",
                 .link = ", perhaps held by ",
                 .inferred = true,
                 .abnormal = true,
                 .lasted = waiter.stayed};
  for (const Waiter& other : graph.waiters()) {
    const Process& process = other.suspect->process;
    if (process.parent == own.parent && process.host == own.host && other.is_main() &&
        may_keep_lock_from(process.facts.title, own.facts.title) &&
        other.unwoken * 2 > other.suspect->span())
      waiter.edge.processes.push_back(other.suspect);
  }
  return true;
}

}  // namespace

void link_to_processes(Waiter& waiter, const WaitGraph& graph) {
  const DescriptorCensus& census = waiter.suspect->process.facts.census;
  if (waiter.edge.thing != Awaiting::nothing || link_fifo(waiter) || link_full_queue(waiter) ||
      link_prompt(waiter) || link_by_title(waiter, graph))
    return;
  if (const RuntimeWait* told = waiter.wait->told;
      !census.children.empty() &&
      ((told != nullptr && told->kind == Awaited::child) || waits_for_child(waiter))) {
    waiter.edge = {.thing = Awaiting::child, .what = "for its child", .link = " "};
    waiter.edge.lasted = waiter.stayed;
    waiter.edge.inferred = census.children.size() > 1;
    return add_peers(waiter, census.children, graph);
  }
  const auto wait = std::ranges::find(census.waits, waiter.thread->tid, &ChannelWait::tid);
  if (wait != census.waits.end()) {
    const bool is_there =
        wait->syscall == waiter.call().syscall || waiter.call().syscall == "restart_syscall";
    if (!wait->locks.empty() && (is_there || wait->timed))
      return link_file_lock(waiter, *wait, graph);
    if (is_there && !wait->holders.empty()) return link_semaphore(waiter, *wait, graph);
    if (is_there && !wait->children.empty()) {
      waiter.edge = {.thing = Awaiting::child, .what = "for its child", .link = " "};
      waiter.edge.lasted = waiter.unwoken;
      add_peers(waiter, wait->children, graph);
      waiter.edge.closed = wait->unlisted == 0 && is_still(waiter);
      return;
    }
    if (is_there) link_channels(waiter, *wait, graph);
  }
  // Shells and supervisors wait for SIGCHLD, and others look now and then.
  if (waiter.edge.thing == Awaiting::nothing && waiter.is_main() && !waiter.serves &&
      is_waiting(waiter.run->state) && !census.children.empty()) {
    waiter.edge = {
        .thing = Awaiting::child, .what = waiter.wait->what, .link = ", beside its child "};
    waiter.edge.inferred = true;
    waiter.edge.lasted = waiter.stayed;
    add_peers(waiter, census.children, graph);
  }
}

}  // namespace hotstack
