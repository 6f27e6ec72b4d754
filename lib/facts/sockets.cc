#include "facts/sockets.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <array>

#include "os/parse.h"

namespace hotstack {
namespace {

constexpr size_t kLargestTable = 8 << 20;

// The kernel prints an address as 32-bit words in the machine's byte order, and then the port.
// Empty for port 0.
std::string endpoint(std::string_view text) {
  const std::string_view hex = take_until(text, ':');
  const uint16_t port = parse_integer<uint16_t>(text, 16).value_or(0);
  if (port == 0 || (hex.size() != 8 && hex.size() != 32)) return "";
  std::array<uint32_t, 4> words{};
  for (size_t i = 0; i < hex.size() / 8; ++i) {
    words[i] = parse_integer<uint32_t>(hex.substr(8 * i, 8), 16).value_or(0);
  }
  std::array<char, INET6_ADDRSTRLEN> address{};
  inet_ntop(hex.size() == 8 ? AF_INET : AF_INET6, words.data(), address.data(), address.size());
  return hex.size() == 8 ? fmt::format("{}:{}", address.data(), port)
                         : fmt::format("[{}]:{}", address.data(), port);
}

}  // namespace

SocketNames parse_socket_table(std::string_view table, std::string_view text) {
  const bool local = table == "unix";
  SocketNames names;
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    std::array<std::string_view, 10> fields;
    const size_t inode_at = local ? 6 : 9;
    for (size_t i = 0; i <= inode_at; ++i) fields[i] = take_word(line);
    const auto inode = parse_integer<uint64_t>(fields[inode_at]);
    if (!inode || *inode == 0) continue;
    if (local) {
      if (!trim(line).empty()) names[*inode] = fmt::format("Unix {}", trim(line));
      continue;
    }
    const std::string peer = endpoint(fields[2]);
    names[*inode] = fmt::format("{} {}{}", table.starts_with("tcp") ? "TCP" : "UDP",
                                endpoint(fields[1]), peer.empty() ? "" : " to " + peer);
  }
  return names;
}

std::string SocketTables::name(const ProcDir& process, pid_t tid, std::string_view protocol,
                               uint64_t inode) {
  std::string table = protocol.starts_with("TCP")    ? "tcp"
                      : protocol.starts_with("UDP")  ? "udp"
                      : protocol.starts_with("UNIX") ? "unix"
                                                     : "";
  if (table.empty()) return "";
  if (protocol.ends_with("v6")) table += '6';
  const auto [entry, added] = tables_.try_emplace(table);
  if (added) {
    if (const auto file = process.open_file(task_path(tid, "net/" + table))) {
      entry->second = parse_socket_table(table, read_all(file->get(), kLargestTable).value_or(""));
    }
  }
  const auto found = entry->second.find(inode);
  return found == entry->second.end() ? "" : found->second;
}

}  // namespace hotstack
