#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "os/proc/proc_dir.h"

namespace hotstack {

using SocketNames = std::unordered_map<uint64_t, std::string>;  // by inode

// The sockets in `text`, which is the file `table` of /proc/PID/net: tcp, tcp6, udp, udp6 or unix.
SocketNames parse_socket_table(std::string_view table, std::string_view text);

// Names sockets from the tables of a process's network namespace. A table is read at most once in
// the life of this object, since the kernel walks every socket of the machine for it.
class SocketTables {
 public:
  // `protocol` is the kernel's name for it, such as TCPv6. Empty if the socket is not listed.
  std::string name(const ProcDir& process, pid_t tid, std::string_view protocol, uint64_t inode);

 private:
  std::map<std::string, SocketNames> tables_;
};

}  // namespace hotstack
