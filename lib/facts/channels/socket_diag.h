// The kernel's lists of sockets, as `ss` reads them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "facts/channels/sockets.h"

namespace hotstack {

struct ListedSockets {
  std::vector<Socket> sockets;
  bool complete = true;
};

// `table` is tcp, udp or unix. Nothing if the kernel does not tell, or does not let us into the
// thread's network namespace.
std::optional<ListedSockets> ask_sock_diag(const ProcDir& process, pid_t tid,
                                           std::string_view table);

// 0 if it cannot be told.
uint64_t network_namespace_of(const ProcDir& process, pid_t tid);

// From the kernel's number for a state of TCP, which other protocols borrow.
Socket::State socket_state(int state);
// From `sun_path`. An abstract name begins with `@`.
std::string unix_socket_name(std::string_view path);

}  // namespace hotstack
