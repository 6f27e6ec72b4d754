// What a process waits for through its descriptors and children, and who is at the other end.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "os/clock.h"
#include "profile/names.h"

namespace hotstack {

enum class ObjectKind : uint8_t { file, pipe, socket, terminal, other };

// Another process, or the same one, that has the other end of something.
struct Peer {
  pid_t pid = 0;
  std::string name;
  int fd = -1;  // under which it has that end; -1 for a child

  bool operator==(const Peer&) const = default;
};

enum class PeerSearch : uint8_t {
  unsought,
  found,
  remote,  // on another machine, or in another network namespace
  hidden,  // no process that hotstack may read, and had the time to, has it
};

struct FarEnd {
  PeerSearch search = PeerSearch::unsought;
  std::vector<Peer> peers;
  uint64_t unread = 0;      // of a socket: the bytes that wait there
  bool unaccepted = false;  // the connection is in a listener's queue, and `peers` listen

  bool operator==(const FarEnd&) const = default;
};

// `plain` is for all but sockets, and for a socket pair.
enum class SocketRole : uint8_t { plain, listener, accepted, client, connecting };

// Which side of a TCP connection sent data last.
enum class Speaker : uint8_t { unknown, self, peer, only_self };

// An open descriptor, as of the latest census.
struct Channel {
  int fd = -1;
  ObjectKind kind = ObjectKind::other;
  std::string name;
  SocketRole role = SocketRole::plain;
  bool watched = false;  // some thread waits for input on it
  bool hung_up = false;  // the other end is closed
  uint64_t unread = 0;   // bytes; of a listener, connections
  uint64_t unsent = 0;
  Nanos still{};  // for at least this long nothing has been sent on it, or taken from its queue
  Speaker last_speaker = Speaker::unknown;
  FarEnd far;

  bool operator==(const Channel&) const = default;

  SocketName socket() const { return SocketName::parse(name); }
  bool is_tcp() const { return socket().protocol == "TCP"; }
  // Unread, in a server's UDP socket.
  bool has_many_datagrams() const {
    return unread >= 16 << 10 && socket().protocol == "UDP" && socket().remote.empty();
  }
};

// What one thread's system call was waiting for at the latest census.
struct ChannelWait {
  pid_t tid = 0;
  std::string syscall;
  // Descriptors, of those that are among the process's channels.
  std::vector<int> reads;
  std::vector<int> writes;
  std::vector<int> locks;
  std::vector<int> not_open;
  uint32_t unlisted = 0;  // the count of the others
  std::vector<Peer> children;
  bool timed = false;
  std::vector<Peer> holders;  // of a System V semaphore; one that has ended has no name

  bool operator==(const ChannelWait&) const = default;
};

// An open file whose position has lately moved on.
struct FileProgress {
  std::string name;
  bool written = false;
  uint64_t position = 0;
  uint64_t size = 0;
  uint64_t bytes_per_second = 0;  // 0 for one that is read again and again

  bool operator==(const FileProgress&) const = default;
};

// Descriptors of one sort: of a file, the files of a folder, or the connections to one address.
struct Pile {
  std::string name;
  uint32_t count = 0;
  uint32_t added = 0;  // of those, since the first census

  bool operator==(const Pile&) const = default;
};

// One pass over the descriptors and children of a process.
struct DescriptorCensus {
  bool taken = false;
  std::vector<Channel> channels;  // those that tell most, by rising descriptor
  std::vector<ChannelWait> waits;
  std::vector<FileProgress> files;
  std::vector<Pile> piles;     // the largest, and those that grew most
  std::vector<Peer> children;  // if they are few
  uint32_t live_children = 0;
  uint32_t zombies = 0;             // children that have ended, and have not been waited for
  uint32_t added_zombies = 0;       // of those, born since the first census
  uint32_t connections = 0;         // over TCP
  uint32_t active_connections = 0;  // of those, with data in the last half second

  static constexpr uint32_t kMostZombies = 1000;  // that are counted

  bool operator==(const DescriptorCensus&) const = default;

  const Channel* channel(int fd) const;
};

}  // namespace hotstack
