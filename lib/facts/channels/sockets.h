#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "os/clock.h"
#include "os/proc/proc_dir.h"

namespace hotstack {

struct Socket {
  enum class State : uint8_t { other, listening, connecting, established, closed_by_peer };
  // What the kernel keeps for a TCP connection.
  struct Traffic {
    Nanos since_sent{};
    Nanos since_received{};
    uint64_t packets_sent = 0;  // with data
    uint64_t packets_received = 0;
    Nanos unacknowledged{};  // for about this long it has been sending the same again
  };

  std::string_view protocol;  // TCP, UDP or Unix
  uint64_t inode = 0;         // 0 for a connection that has not been accepted
  State state = State::other;
  std::string local;  // `10.0.0.1:80`, or a path
  std::string remote;
  uint64_t unread = 0;  // of a listener, the connections
  uint64_t unsent = 0;
  std::optional<Traffic> traffic;
  uint64_t peer = 0;             // the inode of a Unix socket's other end
  std::vector<uint64_t> queued;  // those of the clients in a Unix listener's queue
};

// `10.0.0.1:80`, also for an IPv4 address that is written as IPv6. `address` has 4 or 16 bytes.
// Empty for port 0.
std::string endpoint_name(std::string_view address, uint16_t port);
// The same, or a path, from a `struct sockaddr`.
std::string socket_address_name(std::string_view bytes);

// The sockets in `text`, which is the file `table` of /proc/PID/net: tcp, tcp6, udp, udp6 or unix.
std::vector<Socket> parse_socket_table(std::string_view table, std::string_view text);

// The sockets of one network namespace. Those of a protocol are read when first asked for, and only
// once, since the kernel walks every socket of the machine for that.
class SocketTable {
 public:
  // Null if it is not listed, as a TCP socket is not once it has been reset.
  const Socket* find(const ProcDir& process, pid_t tid, std::string_view protocol, uint64_t inode);
  // Whether no list was cut short for lack of time.
  bool complete() const { return complete_; }

  // `TCP 10.0.0.1:4000 to 10.0.0.2:5432`, `Unix /run/db.sock`; empty for a socket pair.
  std::string name(const Socket& socket) const;
  // Null if that is in another namespace, or closed.
  const Socket* far_end(const Socket& socket) const;
  // The one that would take a connection from this namespace to `address`.
  const Socket* listener_at(const std::string& address) const;
  // The one in whose queue the connection of `client` is, or that it tries to get into.
  const Socket* listener_ahead_of(const Socket& client) const;

 private:
  void add(std::vector<Socket> sockets);

  std::set<std::string_view> read_;
  bool complete_ = true;
  std::unordered_multimap<uint64_t, Socket> sockets_;  // by inode
  std::map<std::pair<std::string_view, std::string_view>, const Socket*> connections_;
  std::map<std::string_view, const Socket*> listeners_;
  std::unordered_map<uint64_t, const Socket*> queues_;  // by the inode of a client in them
};

}  // namespace hotstack
