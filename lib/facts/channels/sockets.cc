#include "facts/channels/sockets.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netinet/tcp.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "facts/channels/socket_diag.h"
#include "os/parse.h"
#include "profile/names.h"

namespace hotstack {
namespace {

constexpr size_t kLargestTable = 8 << 20;

// The kernel prints an address as 32-bit words in the machine's byte order, and then the port.
std::string endpoint_in_table(std::string_view text) {
  const std::string_view hex = take_until(text, ':');
  if (hex.size() != 8 && hex.size() != 32) return "";
  std::array<uint32_t, 4> words{};
  for (size_t i = 0; i < hex.size() / 8; ++i) {
    words[i] = parse_integer<uint32_t>(hex.substr(8 * i, 8), 16).value_or(0);
  }
  return endpoint_name({reinterpret_cast<const char*>(words.data()), hex.size() / 2},
                       parse_integer<uint16_t>(text, 16).value_or(0));
}

std::string_view host_of(std::string_view endpoint) {
  return endpoint.substr(0, endpoint.rfind(':'));
}

}  // namespace

std::string endpoint_name(std::string_view address, uint16_t port) {
  constexpr std::string_view kMapped("\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);
  if (port == 0) return "";
  if (address.starts_with(kMapped)) address.remove_prefix(kMapped.size());
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(address.size() == 4 ? AF_INET : AF_INET6, address.data(), text.data(), text.size());
  return address.size() == 4 ? fmt::format("{}:{}", text.data(), port)
                             : fmt::format("[{}]:{}", text.data(), port);
}

std::string socket_address_name(std::string_view bytes) {
  sockaddr_in head{};
  bytes.copy(reinterpret_cast<char*>(&head), sizeof head);
  if (head.sin_family == AF_INET && bytes.size() >= sizeof head) {
    return endpoint_name(bytes.substr(offsetof(sockaddr_in, sin_addr), 4), ntohs(head.sin_port));
  }
  if (head.sin_family == AF_INET6 && bytes.size() >= sizeof(sockaddr_in6)) {
    return endpoint_name(bytes.substr(offsetof(sockaddr_in6, sin6_addr), 16), ntohs(head.sin_port));
  }
  if (head.sin_family != AF_UNIX || bytes.size() <= offsetof(sockaddr_un, sun_path)) return "";
  return unix_socket_name(bytes.substr(offsetof(sockaddr_un, sun_path)));
}

std::vector<Socket> parse_socket_table(std::string_view table, std::string_view text) {
  const bool local = table == "unix";
  std::vector<Socket> sockets;
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    std::array<std::string_view, 10> fields;
    const size_t inode_at = local ? 6 : 9;
    for (size_t i = 0; i <= inode_at; ++i) fields[i] = take_word(line);
    const auto inode = parse_integer<uint64_t>(fields[inode_at]);
    if (!inode) continue;
    Socket& socket = sockets.emplace_back(Socket{.inode = *inode});
    if (local) {
      socket.protocol = "Unix";
      socket.local = trim(line);
      socket.state = fields[3] == "00010000" ? Socket::State::listening
                     : fields[5] == "03"     ? Socket::State::established
                                             : Socket::State::other;
      continue;
    }
    socket.protocol = table.starts_with("tcp") ? "TCP" : "UDP";
    socket.local = endpoint_in_table(fields[1]);
    socket.remote = endpoint_in_table(fields[2]);
    socket.state = socket_state(parse_integer<int>(fields[3], 16).value_or(0));
    socket.unsent = parse_integer<uint64_t>(take_until(fields[4], ':'), 16).value_or(0);
    socket.unread = parse_integer<uint64_t>(fields[4], 16).value_or(0);
  }
  return sockets;
}

const Socket* SocketTable::find(const ProcDir& process, pid_t tid, std::string_view protocol,
                                uint64_t inode) {
  // Go listens with MPTCP, whose first path is listed as a connection of TCP.
  const std::string_view table = protocol.find("TCP") != protocol.npos ? "tcp"
                                 : protocol.starts_with("UDP")         ? "udp"
                                 : protocol.starts_with("UNIX")        ? "unix"
                                                                       : "";
  if (table.empty() || inode == 0) return nullptr;
  if (read_.insert(table).second) {
    // Only sock_diag tells a Unix socket's peer and a connection's silence. For another network
    // namespace it takes CAP_SYS_ADMIN.
    if (auto listed = ask_sock_diag(process, tid, table)) {
      complete_ = complete_ && listed->complete;
      add(std::move(listed->sockets));
    } else {
      for (const std::string_view version : {"", "6"}) {
        const auto file =
            process.open_file(task_path(tid, fmt::format("net/{}{}", table, version)));
        if (!file) continue;
        const auto text = read_all(file->get(), kLargestTable);
        complete_ = complete_ && text;
        if (text) add(parse_socket_table(table, *text));
      }
    }
  }
  const auto found = sockets_.find(inode);
  return found == sockets_.end() ? nullptr : &found->second;
}

void SocketTable::add(std::vector<Socket> sockets) {
  for (Socket& one : sockets) {
    const uint64_t inode = one.inode;
    const Socket& socket = sockets_.emplace(inode, std::move(one))->second;
    for (const uint64_t client : socket.queued) queues_[client] = &socket;
    if (socket.state == Socket::State::listening) {
      listeners_[socket.local] = &socket;
    } else if (socket.protocol == "TCP" && socket.state != Socket::State::other) {
      connections_[{socket.local, socket.remote}] = &socket;
    }
  }
}

std::string SocketTable::name(const Socket& socket) const {
  if (socket.protocol != "Unix")
    return SocketName{socket.protocol, socket.local, socket.remote}.text();
  for (const Socket* end : {&socket, far_end(socket), listener_ahead_of(socket)}) {
    if (end != nullptr && !end->local.empty()) return SocketName{"Unix", end->local}.text();
  }
  return "";
}

const Socket* SocketTable::far_end(const Socket& socket) const {
  if (socket.protocol == "TCP") {
    const auto found = connections_.find({socket.remote, socket.local});
    return found == connections_.end() ? nullptr : found->second;
  }
  const auto found = socket.peer == 0 ? sockets_.end() : sockets_.find(socket.peer);
  return found == sockets_.end() ? nullptr : &found->second;
}

const Socket* SocketTable::listener_at(const std::string& address) const {
  const std::string port = address.substr(host_of(address).size());
  for (const std::string& bound : {address, "0.0.0.0" + port, "[::]" + port}) {
    if (const auto found = listeners_.find(bound); found != listeners_.end()) return found->second;
  }
  return nullptr;
}

const Socket* SocketTable::listener_ahead_of(const Socket& client) const {
  if (client.protocol == "Unix") {
    const auto found = queues_.find(client.inode);
    return found == queues_.end() ? nullptr : found->second;
  }
  if (client.protocol != "TCP" || client.remote.empty()) return nullptr;
  if (const Socket* far = far_end(client)) {
    return far->inode == 0 ? listener_at(client.remote) : nullptr;
  }
  // A listener with a full queue drops what comes, even the last step of a handshake.
  const bool is_local =
      client.remote.starts_with("127.") || host_of(client.remote) == host_of(client.local);
  const Socket* listener = is_local ? listener_at(client.remote) : nullptr;
  return listener != nullptr && listener->unread > 0 ? listener : nullptr;
}

}  // namespace hotstack
