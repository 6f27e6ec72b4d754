#include "facts/channels/far_ends.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "os/proc/proc_dir.h"
#include "os/proc/recent_answer.h"

namespace hotstack {
namespace {

// With more than this, the list would claim to be whole and not be.
constexpr size_t kMostPeers = 32;
constexpr ptrdiff_t kMostHolders = 4096;

std::string link_of(const Peer& peer) { return fmt::format("/proc/{}/fd/{}", peer.pid, peer.fd); }

auto identity_of(int folder, const std::string& link) {
  struct statx info {};
  statx(folder, link.c_str(), AT_STATX_DONT_SYNC, STATX_INO, &info);
  return std::tuple(info.stx_dev_major, info.stx_dev_minor, info.stx_ino);
}

// The holders of `link` that pass `test`, each process once.
template <class Test>
FarEnd far_end_among(const FarEndFinder& finder, const OpenFile& file, const std::string& link,
                     const Test& test) {
  const bool by_path = link.starts_with('/');
  const auto own = identity_of(finder.process.fd(),
                               task_path(finder.tid, fmt::format("fd/{}", file.channel.fd)));
  FarEnd far;
  const std::vector<Peer> holders = finder.holders.find(link, file.first_seen, finder.pid);
  for (const Peer& peer : holders) {
    if (&peer - holders.data() == kMostHolders) return {PeerSearch::unsought, std::move(far.peers)};
    if (std::ranges::count(far.peers, peer.pid, &Peer::pid) > 0 || !test(peer)) continue;
    if (!still_holds(peer, link)) continue;
    if (by_path && identity_of(AT_FDCWD, link_of(peer)) != own) continue;
    if (far.peers.size() == kMostPeers) return {PeerSearch::unsought, std::move(far.peers)};
    far.peers.push_back(peer_named(peer.pid, peer.fd));
  }
  far.search =
      far.peers.empty() && !finder.holders.complete() ? PeerSearch::hidden : PeerSearch::found;
  return far;
}

}  // namespace

FarEnd FarEndFinder::of_pipe(const OpenFile& file, bool reading) const {
  const auto search = [&] {
    return far_end_among(*this, file, file.link, [&](const Peer& peer) {
      struct stat info {};
      lstat(link_of(peer).c_str(), &info);
      return (info.st_mode & (reading ? S_IWUSR : S_IRUSR)) != 0;
    });
  };
  if (file.link.starts_with('/') ||
      holders.find(file.link, file.first_seen, pid).size() <= kMostPeers)
    return search();
  // The processes of a job share their standard streams, and would each look at all the others.
  constexpr Nanos kLifetime = std::chrono::milliseconds(250);
  using Answer = RecentAnswer<std::pair<std::string, bool>, FarEnd>;
  thread_local std::array<Answer, 3> recent = {Answer(kLifetime), Answer(kLifetime),
                                               Answer(kLifetime)};
  return recent[file.channel.fd % recent.size()].to({file.link, reading}, search);
}

FarEnd FarEndFinder::of_socket(const OpenFile& file, const std::string& connects_to) const {
  if (file.socket == nullptr || file.channel.hung_up) return {};
  const Socket& socket = *file.socket;
  const bool local = socket.protocol == "Unix";
  const Socket* listener = local && !connects_to.empty() ? sockets.listener_at(connects_to)
                                                         : sockets.listener_ahead_of(socket);
  const Socket* other = sockets.far_end(socket);
  const uint64_t inode = listener != nullptr ? listener->inode
                         : other != nullptr  ? other->inode
                                             : socket.peer;
  if (inode == 0 && socket.remote.empty() && socket.state != Socket::State::established) return {};
  if (inode == 0) return {local || !sockets.complete() ? PeerSearch::hidden : PeerSearch::remote};
  FarEnd far =
      far_end_among(*this, file, fmt::format("socket:[{}]", inode), [](auto&) { return true; });
  if (far.peers.empty()) far.search = PeerSearch::hidden;
  far.unaccepted = listener != nullptr;
  far.unread = other != nullptr ? other->unread : 0;
  return far;
}

// /proc/locks has the pid that took a lock, which may have ended since. `fdinfo` shows who has it.
FarEnd FarEndFinder::of_lock(const OpenFile& file, const FileLock& wanted) const {
  FarEnd far = far_end_among(*this, file, file.link, [&](const Peer& peer) {
    if (peer.pid == pid && (peer.fd == file.channel.fd || !wanted.by_flock)) return false;
    const auto locks =
        parse_file_locks(read_proc_file(peer.pid, fmt::format("fdinfo/{}", peer.fd)));
    return std::ranges::any_of(locks, [&](const FileLock& l) { return l.conflicts_with(wanted); });
  });
  if (far.peers.empty()) far.search = PeerSearch::hidden;
  return far;
}

}  // namespace hotstack
