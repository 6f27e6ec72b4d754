#include "facts/channels/census_taker.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "arch/syscall_name.h"
#include "facts/channels/socket_diag.h"
#include "profile/names.h"

namespace hotstack {
namespace {

constexpr size_t kMostChannels = 128;
constexpr size_t kMostSought = 48;
constexpr size_t kMostWaits = 512;
constexpr size_t kFewDescriptors = 8;
constexpr size_t kFewChildren = 4;
constexpr size_t kMostChildren = 32;
constexpr uint32_t kMostZombies = DescriptorCensus::kMostZombies;
constexpr Nanos kLastingWait = std::chrono::milliseconds(200);

struct WaitingThread {
  pid_t tid = 0;
  std::string syscall;
  AwaitedDescriptors awaited;
  bool stalled = false;
};

struct LiveChild {
  Peer peer;
  pid_t own_id = 0;
};

// Something is under way on it that the other end has to get on with.
bool awaits_peer(const Channel& channel) {
  if (channel.role == SocketRole::connecting || channel.unsent > 0) return true;
  return channel.role == SocketRole::client &&
         (channel.last_speaker == Speaker::self || channel.last_speaker == Speaker::only_self);
}

// A client may be waiting for this process, which is not listening to it.
bool is_neglected(const Channel& channel) {
  return channel.role == SocketRole::accepted && !channel.watched && !channel.hung_up &&
         channel.last_speaker != Speaker::self && channel.last_speaker != Speaker::only_self;
}

bool has_nobody(const FarEnd& far) { return far.search == PeerSearch::found && far.peers.empty(); }

bool sees_every_process() {
  constexpr ino_t kFirstPidNamespace = 0xeffffffc;
  struct stat own {};
  return stat("/proc/self/ns/pid", &own) == 0 && own.st_ino == kFirstPidNamespace;
}

// The higher, the more it tells.
int interest_of(const Channel& channel) {
  if (channel.far.search != PeerSearch::unsought || channel.role == SocketRole::listener) return 4;
  if (is_neglected(channel) || (channel.watched && channel.hung_up)) return 3;
  if (channel.unread > 0 || awaits_peer(channel)) return 2;
  return channel.watched || channel.kind == ObjectKind::pipe || channel.fd <= STDERR_FILENO ? 1 : 0;
}

class CensusPass {
 public:
  CensusPass(ProcessAccess& process, std::map<int, OpenFile>& files, const FarEndFinder* finder)
      : process_(process), files_(files), finder_(finder) {}

  void read_waits(std::span<const LatestCall> calls, Nanos now, bool busy) {
    // Reading an epoll descriptor's list keeps its owner from using it meanwhile.
    const bool too_many = files_.size() == OpenFiles::kMost;
    bool sees_all = !too_many && calls.size() <= kMostWaits;
    std::map<std::array<uint64_t, 6>, AwaitedDescriptors> pollers;
    for (const auto& [seen, repeats] : calls.first(std::min(calls.size(), kMostWaits))) {
      KernelCall call = seen.call;
      const auto asleep = repeats ? std::nullopt : sleeping_call(process_.dir(), seen.tid);
      if (asleep && syscall_name(asleep->number) == call.syscall) {
        call.arguments = asleep->arguments;
      } else if (now - seen.time > std::chrono::seconds(2)) {
        continue;
      }
      const bool epolls = call.syscall.starts_with("epoll_");
      if (epolls && too_many) continue;
      const auto known = epolls ? pollers.find({call.arguments[0]}) : pollers.end();
      AwaitedDescriptors awaited =
          known != pollers.end() ? known->second : awaited_by(process_, seen.tid, call);
      if (epolls) pollers.try_emplace({call.arguments[0]}, awaited);
      awaited.timed = awaited.timed || repeats;
      const bool stalled = !busy || repeats || now - seen.time >= kLastingWait;
      waiting_.push_back({seen.tid, call.syscall, std::move(awaited), stalled});
    }
    // What an io_uring waits for does not show.
    for (const auto& [fd, file] : files_) sees_all = sees_all && file.channel.name != "[io_uring]";
    for (auto& [fd, file] : files_) {
      file.channel.watched = !sees_all;
      file.channel.far = {};
    }
    for (const WaitingThread& thread : waiting_) {
      for (const int fd : thread.awaited.reads) {
        if (OpenFile* file = find(fd)) file->channel.watched = true;
      }
    }
  }

  void read_children(bool busy) {
    const bool awaited =
        std::ranges::any_of(waiting_, [](auto& t) { return t.awaited.child.has_value(); });
    if (busy && !awaited) return;
    const ProcDir& dir = process_.dir();
    std::vector<pid_t> running;
    const bool few_threads = dir.thread_count().value_or(0) <= 256;
    for (const pid_t tid :
         few_threads || awaited ? dir.list_ids("task").value_or({}) : std::vector{process_.pid()}) {
      for (const pid_t pid : parse_ids(dir.read(task_path(tid, "children")).value_or(""))) {
        if (children_.size() == kMostChildren * 8 || taken_.census.zombies == kMostZombies) break;
        const auto child = ProcDir::open(pid);
        const auto status = child ? child->status() : child.error();
        if (!status) continue;
        if (status->process_ended()) {
          ++taken_.census.zombies;
          continue;
        }
        children_.push_back({{pid, status->name}, status->own_id(pid)});
        if (status->state == 'R' && running.size() < kFewChildren) running.push_back(pid);
      }
    }
    taken_.census.live_children = children_.size();
    if (finder_ == nullptr) return;
    if (children_.size() > kFewChildren) {
      // People name a server's master, and the trouble is as a rule in a worker.
      if (!busy) taken_.leads.insert(taken_.leads.end(), running.begin(), running.end());
      return;
    }
    for (const LiveChild& child : children_) {
      taken_.census.children.push_back(child.peer);
      if (!busy) taken_.leads.push_back(child.peer.pid);
    }
  }

  void find_far_ends(bool busy) {
    if (finder_ == nullptr) return;
    for (const bool polls : {false, true}) {
      for (const WaitingThread& thread : waiting_) {
        if (!thread.stalled || thread.awaited.polls != polls) continue;
        for (const int fd : thread.awaited.writes) seek_awaited(fd, thread.awaited, false);
        for (const int fd : thread.awaited.reads) seek_awaited(fd, thread.awaited, true);
      }
    }
    for (const WaitingThread& thread : waiting_) {
      if (!thread.stalled && thread.awaited.polls && !thread.awaited.by_edges) check_polled(thread);
    }
    // A loop that never comes back to its clients is busy too.
    for (auto& [fd, file] : files_) {
      if (is_neglected(file.channel) && (!busy || file.channel.still >= kLastingWait)) {
        seek(file, [&, &one = file] { return finder_->of_socket(one, ""); });
      }
    }
    if (busy) return;
    follow_held_up_writer();
    check_reader_of_filter();
  }

  CensusTaker::Taken finish() {
    std::set<int> written;
    for (const WaitingThread& thread : waiting_) {
      written.insert(thread.awaited.writes.begin(), thread.awaited.writes.end());
    }
    const auto interest = [&](const Channel& channel) {
      return std::max(interest_of(channel), written.contains(channel.fd) ? 1 : 0);
    };
    std::vector<Channel>& channels = taken_.census.channels;
    for (const auto& [fd, file] : files_) {
      if (interest(file.channel) > 0) channels.push_back(file.channel);
    }
    std::ranges::stable_sort(channels, std::greater(), interest);
    channels.resize(std::min(channels.size(), kMostChannels));
    std::ranges::sort(channels, {}, &Channel::fd);
    for (const WaitingThread& thread : waiting_) taken_.census.waits.push_back(wait_of(thread));
    taken_.census.taken = true;
    return std::move(taken_);
  }

 private:
  OpenFile* find(int fd) {
    const auto found = files_.find(fd);
    return found == files_.end() ? nullptr : &found->second;
  }

  void seek(OpenFile& file, const std::function<FarEnd()>& far_end) {
    if (file.channel.far.search != PeerSearch::unsought || ++sought_ > kMostSought) return;
    file.channel.far = far_end();
    for (const Peer& peer : file.channel.far.peers) taken_.leads.push_back(peer.pid);
  }

  // What wakes a loop for ever: a pipe whose writers are gone, or a counter that is never read.
  void check_polled(const WaitingThread& thread) {
    size_t checked = 0;
    for (const int fd : thread.awaited.reads) {
      OpenFile* file = find(fd);
      if (file == nullptr || file->channel.kind == ObjectKind::socket) continue;
      if (++checked > kFewDescriptors) return;
      note_count(process_.dir(), thread.tid, *file);
      // Inside a container, the writers of standard input are as a rule out of sight.
      if (file->channel.kind == ObjectKind::pipe && !has_both_ends(*file) &&
          (fd != STDIN_FILENO || sees_every_process()))
        file->channel.hung_up = has_nobody(finder_->of_pipe(*file, true));
    }
  }

  // The command before this one in a pipeline.
  void follow_held_up_writer() {
    const OpenFile* input = find(STDIN_FILENO);
    if (input == nullptr || input->channel.kind != ObjectKind::pipe || input->channel.watched)
      return;
    for (const Peer& peer : finder_->of_pipe(*input, true).peers) {
      const auto dir = ProcDir::open(peer.pid);
      const auto call = dir ? sleeping_call(*dir, peer.pid) : std::nullopt;
      if (call && syscall_name(call->number).starts_with("write")) taken_.leads.push_back(peer.pid);
    }
  }

  // The command after this one. Where others write to it too, it may be outside the pipeline, and
  // outside what hotstack can see.
  void check_reader_of_filter() {
    const OpenFile* input = find(STDIN_FILENO);
    OpenFile* output = find(STDOUT_FILENO);
    if (input == nullptr || input->channel.far.peers.empty() || output == nullptr ||
        !output->link.starts_with("pipe:") || output->channel.far.search != PeerSearch::unsought)
      return;
    output->channel.hung_up = has_nobody(finder_->of_pipe(*output, false)) &&
                              finder_->of_pipe(*output, true).peers.size() == 1;
  }

  // Event loops wake themselves through a pipe or a socket pair.
  bool has_both_ends(const OpenFile& file) const {
    const Socket* other = file.socket != nullptr ? finder_->sockets.far_end(*file.socket) : nullptr;
    return std::ranges::any_of(files_, [&](const auto& entry) {
      const OpenFile& one = entry.second;
      return other != nullptr ? one.socket == other
                              : one.link == file.link && one.writable && file.socket == nullptr;
    });
  }

  // A Unix socket does not tell who spoke last.
  bool is_unheard(const OpenFile& file) const {
    if (file.socket == nullptr || file.channel.role != SocketRole::client) return false;
    const Socket* far = finder_->sockets.far_end(*file.socket);
    return far != nullptr ? far->unread > 0
                          : finder_->sockets.listener_ahead_of(*file.socket) != nullptr;
  }

  void seek_awaited(int fd, const AwaitedDescriptors& awaited, bool reading) {
    OpenFile* file = find(fd);
    if (file == nullptr || sought_ >= kMostSought) return;
    Channel& channel = file->channel;
    if (awaited.lock) return seek(*file, [&] { return finder_->of_lock(*file, *awaited.lock); });
    if (channel.kind != ObjectKind::pipe && channel.kind != ObjectKind::socket) return;
    const size_t count = awaited.reads.size() + awaited.writes.size();
    if (reading && channel.role == SocketRole::plain && count > 1 && has_both_ends(*file)) return;
    if (channel.kind == ObjectKind::pipe) {
      seek(*file, [&] { return finder_->of_pipe(*file, reading); });
      channel.hung_up = has_nobody(channel.far);
      return;
    }
    if (channel.role == SocketRole::listener) return;
    const bool for_request = channel.role == SocketRole::accepted;
    const bool wanted = !reading || awaits_peer(channel) || is_unheard(*file) ||
                        (count <= kFewDescriptors && (!for_request || waiting_.size() == 1));
    if (!wanted) return;
    if (!awaited.connects_to.empty() && channel.role != SocketRole::connecting) {
      channel.role = SocketRole::connecting;
      channel.name = SocketName{"Unix", awaited.connects_to}.text();
    }
    seek(*file, [&] { return finder_->of_socket(*file, awaited.connects_to); });
  }

  ChannelWait wait_of(const WaitingThread& thread) {
    const AwaitedDescriptors& awaited = thread.awaited;
    ChannelWait wait{.tid = thread.tid, .syscall = thread.syscall, .timed = awaited.timed};
    const auto list = [&](const std::vector<int>& fds, std::vector<int>& listed) {
      for (const int fd : fds) {
        if (std::ranges::binary_search(taken_.census.channels, fd, {}, &Channel::fd)) {
          listed.push_back(fd);
        } else {
          ++wait.unlisted;
          if (!files_.contains(fd) && files_.size() < OpenFiles::kMost && wait.not_open.empty())
            wait.not_open.push_back(fd);
        }
      }
    };
    list(awaited.reads, awaited.lock ? wait.locks : wait.reads);
    list(awaited.writes, wait.writes);
    if (awaited.semaphore && thread.stalled && finder_ != nullptr) {
      if (const auto holder = holder_of(*awaited.semaphore, process_.dir(), thread.tid)) {
        wait.holders = {*holder};
        if (!holder->name.empty()) taken_.leads.push_back(holder->pid);
      }
    }
    if (!awaited.child) return wait;
    for (const LiveChild& child : children_) {
      if (*awaited.child != 0 && *awaited.child != child.own_id) continue;
      if (wait.children.size() == kMostChildren) {
        ++wait.unlisted;
        continue;
      }
      wait.children.push_back(child.peer);
      if (thread.stalled && finder_ != nullptr) taken_.leads.push_back(child.peer.pid);
    }
    return wait;
  }

  ProcessAccess& process_;
  std::map<int, OpenFile>& files_;
  const FarEndFinder* const finder_;  // null where waits are not followed
  std::vector<WaitingThread> waiting_;
  std::vector<LiveChild> children_;
  size_t sought_ = 0;
  CensusTaker::Taken taken_;
};

}  // namespace

CensusTaker::Taken CensusTaker::take(ProcessAccess& process, std::span<const LatestCall> calls,
                                     Nanos now, bool follow, bool busy, Surroundings& around) {
  const ProcDir& dir = process.dir();
  const pid_t tid = dir.live_thread().value_or(process.pid());
  // The processes of one reading share their lists.
  if (Clock::now() - around.sockets_read > std::chrono::milliseconds(100)) around.sockets.clear();
  const bool afresh = around.sockets.empty();
  SocketTable& sockets = around.sockets[network_namespace_of(dir, tid)];
  files_.refresh(dir, tid, sockets);
  if (afresh) around.sockets_read = Clock::now();

  const FarEndFinder finder{dir, process.pid(), tid, sockets, around.holders};
  CensusPass pass(process, files_.all(), follow ? &finder : nullptr);
  pass.read_waits(calls, now, busy);
  pass.find_far_ends(busy);
  pass.read_children(busy);
  Taken taken = pass.finish();
  files_.summarize(taken.census);
  if (!busy || taken.census.zombies > 0) {
    // A batch of children that only ends adds none.
    const uint32_t children = taken.census.zombies + taken.census.live_children;
    fewest_children_ = std::min(fewest_children_, children);
    taken.census.added_zombies = std::min(taken.census.zombies, children - fewest_children_);
  }
  return taken;
}

}  // namespace hotstack
