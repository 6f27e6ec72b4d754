#include "facts/channels/socket_diag.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cstring>

#include "arch/byte_reader.h"
#include "os/proc/namespaces.h"

namespace hotstack {
namespace {

constexpr Nanos kLongestListing = std::chrono::milliseconds(100);

// Of the kernel's enum, which has no header that goes with <netinet/tcp.h>.
enum DiagState { kEstablished = 1, kSynSent = 2, kTimeWait = 6, kCloseWait = 8, kListen = 10 };

// The start of `bytes`, filled up with zeros: the kernel's structs grow from release to release.
template <class Struct>
Struct struct_in(std::string_view bytes) {
  Struct value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

template <class Take>
void for_each_attribute(std::string_view bytes, const Take& take) {
  while (bytes.size() >= sizeof(nlattr)) {
    const auto head = struct_in<nlattr>(bytes);
    if (head.nla_len < sizeof head) return;
    take(head.nla_type, bytes.substr(sizeof head, head.nla_len - sizeof head));
    bytes.remove_prefix(std::min<size_t>(NLA_ALIGN(head.nla_len), bytes.size()));
  }
}

Socket::Traffic traffic_in(std::string_view tcp_info) {
  // Offsets in struct tcp_info, of which the C library's header has only the start.
  constexpr size_t kRetransmits = 2;
  constexpr size_t kTimeout = 8;
  constexpr size_t kLastSent = 44;
  constexpr size_t kLastReceived = 52;
  constexpr size_t kLastAcknowledged = 56;
  constexpr size_t kDataPacketsIn = 152;
  constexpr size_t kDataPacketsOut = 156;
  const auto at = [&](size_t offset) { return ByteReader(tcp_info, offset).u32(); };
  const auto since = [&](size_t offset) -> Nanos { return std::chrono::milliseconds(at(offset)); };
  Socket::Traffic traffic{since(kLastSent), since(kLastReceived), at(kDataPacketsOut),
                          at(kDataPacketsIn)};
  // The timeout doubles with each try, so it is about as long as all before it.
  if (ByteReader(tcp_info, kRetransmits).u8() > 0) {
    traffic.unacknowledged = std::min<Nanos>(
        since(kLastAcknowledged), since(kLastSent) + std::chrono::microseconds(at(kTimeout)));
  }
  return traffic;
}

Socket inet_socket_in(std::string_view bytes, std::string_view protocol) {
  const auto head = struct_in<inet_diag_msg>(bytes);
  const auto end = [&](const uint32_t* address, uint16_t port) {
    return endpoint_name(
        {reinterpret_cast<const char*>(address), head.idiag_family == AF_INET ? 4U : 16U},
        ntohs(port));
  };
  Socket socket{.protocol = protocol,
                .inode = head.idiag_inode,
                .state = socket_state(head.idiag_state),
                .local = end(head.id.idiag_src, head.id.idiag_sport),
                .remote = end(head.id.idiag_dst, head.id.idiag_dport),
                .unread = head.idiag_rqueue};
  if (socket.state == Socket::State::listening) return socket;
  socket.unsent = head.idiag_wqueue;
  for_each_attribute(bytes.substr(std::min(sizeof head, bytes.size())), [&](int type, auto value) {
    if (type == INET_DIAG_INFO) socket.traffic = traffic_in(value);
  });
  return socket;
}

Socket unix_socket_in(std::string_view bytes) {
  constexpr uint8_t kNoMoreInput = 1;
  const auto head = struct_in<unix_diag_msg>(bytes);
  Socket socket{
      .protocol = "Unix", .inode = head.udiag_ino, .state = socket_state(head.udiag_state)};
  for_each_attribute(bytes.substr(std::min(sizeof head, bytes.size())), [&](int type, auto value) {
    ByteReader numbers(value);
    if (type == UNIX_DIAG_NAME) socket.local = unix_socket_name(value);
    if (type == UNIX_DIAG_PEER) socket.peer = numbers.u32();
    if (type == UNIX_DIAG_RQLEN) socket.unread = numbers.u32();
    if (type == UNIX_DIAG_SHUTDOWN && (numbers.u8() & kNoMoreInput) != 0) {
      socket.state = Socket::State::closed_by_peer;
    }
    for (size_t i = 0; type == UNIX_DIAG_ICONS && i < value.size() / 4; ++i) {
      socket.queued.push_back(numbers.u32());
    }
  });
  return socket;
}

template <class Request, class Parse>
bool list_sockets(const Fd& diag, const Request& request, const Parse& parse,
                  ListedSockets& listed) {
  struct {
    nlmsghdr head;
    Request body;
  } const message{{sizeof message, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP}, request};
  if (send(diag.get(), &message, sizeof message, 0) < 0) return false;
  std::string buffer(32 << 10, '\0');
  for (const Instant deadline = Clock::now() + kLongestListing; Clock::now() < deadline;) {
    const ssize_t size = recv(diag.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size <= 0) return false;
    for (std::string_view rest(buffer.data(), size); rest.size() >= sizeof(nlmsghdr);) {
      const auto head = struct_in<nlmsghdr>(rest);
      if (head.nlmsg_len < sizeof head || head.nlmsg_type == NLMSG_ERROR) return false;
      const std::string_view body = rest.substr(sizeof head, head.nlmsg_len - sizeof head);
      if (head.nlmsg_type == NLMSG_DONE) return struct_in<int>(body) == 0;
      listed.sockets.push_back(parse(body));
      rest.remove_prefix(std::min<size_t>(NLMSG_ALIGN(head.nlmsg_len), rest.size()));
    }
  }
  listed.complete = false;
  return true;
}

// A socket stays in the namespace in which it was made.
Fd open_diag_in(const ProcDir& process, pid_t tid) {
  Fd diag;
  in_namespace_of(process, tid, "net", [&] {
    diag = Fd(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  });
  return diag;
}

}  // namespace

Socket::State socket_state(int state) {
  using enum Socket::State;
  return state == kEstablished ? established
         : state == kSynSent   ? connecting
         : state == kCloseWait ? closed_by_peer
         : state == kListen    ? listening
                               : other;
}

std::string unix_socket_name(std::string_view path) {
  if (path.starts_with('\0')) return "@" + std::string(path.substr(1, path.find('\0', 1) - 1));
  return std::string(path.substr(0, path.find('\0')));
}

uint64_t network_namespace_of(const ProcDir& process, pid_t tid) {
  struct stat info {};
  fstatat(process.fd(), task_path(tid, "ns/net").c_str(), &info, 0);
  return info.st_ino;
}

std::optional<ListedSockets> ask_sock_diag(const ProcDir& process, pid_t tid,
                                           std::string_view table) {
  const Fd diag = open_diag_in(process, tid);
  if (!diag) return std::nullopt;
  ListedSockets listed;
  if (table == "unix") {
    const unix_diag_req request{
        .sdiag_family = AF_UNIX,
        .udiag_states = UINT32_MAX,
        .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER | UDIAG_SHOW_ICONS | UDIAG_SHOW_RQLEN};
    if (!list_sockets(diag, request, unix_socket_in, listed)) return std::nullopt;
    return listed;
  }
  const bool tcp = table == "tcp";
  const auto parse = [&](auto bytes) { return inet_socket_in(bytes, tcp ? "TCP" : "UDP"); };
  for (const uint8_t family : {AF_INET, AF_INET6}) {
    const inet_diag_req_v2 request{
        .sdiag_family = family,
        .sdiag_protocol = static_cast<uint8_t>(tcp ? IPPROTO_TCP : IPPROTO_UDP),
        .idiag_ext = static_cast<uint8_t>(tcp ? 1 << (INET_DIAG_INFO - 1) : 0),
        .idiag_states = ~(1U << kTimeWait)};
    // A kernel may lack IPv6.
    if (!list_sockets(diag, request, parse, listed) && family == AF_INET) return std::nullopt;
    if (!listed.complete) break;
  }
  return listed;
}

}  // namespace hotstack
