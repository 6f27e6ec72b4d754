#include "facts/channels/open_files.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>

#include "os/keyed_text.h"
#include "os/parse.h"

namespace hotstack {
namespace {

constexpr size_t kMostPositions = 128;

// Without AT_STATX_DONT_SYNC this would ask the file's server.
struct statx cached_status(const ProcDir& process, const std::string& link) {
  struct statx info {};
  statx(process.fd(), link.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE | STATX_SIZE, &info);
  return info;
}

OpenFile newly_seen(const ProcDir& process, const std::string& path, int fd,
                    const std::string& link) {
  OpenFile file{.channel = {fd, kind_of_link(process, path, link), link}, .link = link};
  // The link's own permissions tell how the descriptor was opened.
  struct stat info {};
  fstatat(process.fd(), path.c_str(), &info, AT_SYMLINK_NOFOLLOW);
  file.readable = (info.st_mode & S_IRUSR) != 0;
  file.writable = (info.st_mode & S_IWUSR) != 0;
  if (file.link.starts_with("anon_inode:")) file.channel.name.erase(0, file.link.find(':') + 1);
  if (file.channel.kind == ObjectKind::socket) file.protocol = socket_protocol(process, path);
  file.regular = file.channel.kind == ObjectKind::file && !file.link.starts_with("/proc/");
  return file;
}

SocketRole role_of(const Socket& socket, const SocketTable& table) {
  if (socket.state == Socket::State::listening) return SocketRole::listener;
  if (socket.state == Socket::State::connecting) return SocketRole::connecting;
  if (socket.protocol == "UDP" || table.name(socket).empty()) return SocketRole::plain;
  if (socket.protocol == "Unix" && socket.state == Socket::State::other) return SocketRole::plain;
  const bool serves = socket.protocol == "Unix" ? !socket.local.empty()
                                                : table.listener_at(socket.local) != nullptr;
  return serves ? SocketRole::accepted : SocketRole::client;
}

Speaker last_speaker(const Socket::Traffic& traffic) {
  if (traffic.packets_received == 0) {
    return traffic.packets_sent == 0 ? Speaker::unknown : Speaker::only_self;
  }
  if (traffic.packets_sent == 0 || traffic.since_received < traffic.since_sent)
    return Speaker::peer;
  return traffic.since_sent < traffic.since_received ? Speaker::self : Speaker::unknown;
}

void note_socket(OpenFile& file, const SocketTable& table, Instant now) {
  Channel& channel = file.channel;
  if (file.socket == nullptr) {
    channel.hung_up = file.protocol.starts_with("TCP") && table.complete() && file.first_seen < now;
    channel.unread = channel.unsent = 0;
    return;
  }
  const Socket& socket = *file.socket;
  if (std::string name = table.name(socket); !name.empty()) channel.name = std::move(name);
  if (channel.role == SocketRole::plain || channel.role == SocketRole::connecting) {
    channel.role = role_of(socket, table);
  }
  channel.hung_up = socket.state == Socket::State::closed_by_peer;

  // What comes in while nothing is taken out is no movement.
  const Socket::Traffic traffic = socket.traffic.value_or(Socket::Traffic{});
  const bool piles_up = channel.unread > 0 && socket.unread >= channel.unread;
  if (!piles_up || std::exchange(file.counter, traffic.packets_sent) != traffic.packets_sent) {
    file.moved = now;
    file.counter = traffic.packets_sent;
  }
  channel.unread = socket.unread;
  channel.unsent = socket.unsent;
  channel.still = std::max<Nanos>({now - file.moved, traffic.unacknowledged,
                                   std::min(traffic.since_sent, traffic.since_received)});
  if (socket.state == Socket::State::connecting) channel.still = now - file.first_seen;
  channel.last_speaker = last_speaker(traffic);
}

void note_position(const ProcDir& process, pid_t tid, OpenFile& file, Instant now) {
  const int fd = file.channel.fd;
  const struct statx status = cached_status(process, task_path(tid, fmt::format("fd/{}", fd)));
  file.regular = S_ISREG(status.stx_mode) || S_ISBLK(status.stx_mode);
  if (!file.regular) return;
  const std::string info = process.read(task_path(tid, fmt::format("fdinfo/{}", fd))).value_or("");
  const uint64_t position = number_after(info, "pos:").value_or(0);
  if (file.counted_from == Instant{} || position < file.counter) {
    if (file.counted_from != Instant{} && file.readable) file.rewound = now;
    file.counted_from = now;
    file.first_counter = position;
  } else if (position > file.counter) {
    file.moved = now;
  }
  file.counter = position;
  file.size = status.stx_size;
}

// The name under which descriptors of one sort are counted.
std::string pile_name(const OpenFile& file) {
  const Channel& channel = file.channel;
  if (channel.kind == ObjectKind::pipe && !file.link.starts_with('/')) return "pipes";
  if (channel.kind != ObjectKind::socket) return channel.name;
  const std::string closed = channel.hung_up ? " that the peer has closed (CLOSE_WAIT)" : "";
  if (file.socket == nullptr) return file.protocol + " sockets that are not connected";
  const Socket& socket = *file.socket;
  if (channel.role == SocketRole::accepted)
    return "connections accepted on " + socket.local + closed;
  if (!socket.remote.empty()) return "connections to " + socket.remote + closed;
  if (channel.role == SocketRole::client) return "connections to " + channel.name + closed;
  return std::string(socket.protocol) + " sockets";
}

std::vector<Pile> largest_piles(const std::map<int, OpenFile>& files) {
  constexpr size_t kMostPiles = 3;
  constexpr uint32_t kSmallestPile = 4;
  std::map<std::string, Pile> alike;
  // By folder and first letters: what those names all begin with, and their number.
  constexpr size_t kShortestStem = 3;
  std::map<std::string, std::map<std::string, std::pair<std::string, uint32_t>>> stems;
  const auto is_in_stem = [](unsigned char c) {
    return std::isalpha(c) != 0 || c == '_' || c == '-';
  };
  const auto add = [&](const std::string& name, uint32_t count, uint32_t added) {
    Pile& pile = alike[name];
    pile = {name, pile.count + count, pile.added + added};
  };
  for (const auto& [fd, file] : files) add(pile_name(file), 1, file.inherited ? 0 : 1);
  for (const auto& [name, pile] : std::map(alike)) {
    if (pile.count >= kSmallestPile || !name.starts_with('/')) continue;
    const std::string folder =
        fmt::format("{}files in {}", name.ends_with(" (deleted)") ? "deleted " : "",
                    name.substr(0, std::max<size_t>(name.rfind('/'), 1)));
    add(folder, pile.count, pile.added);
    const std::string_view file = base_name(name);
    const std::string letters(file.begin(), std::ranges::find_if_not(file, is_in_stem));
    auto& [stem, count] = stems[folder][letters.substr(0, kShortestStem)];
    if (count++ == 0) stem = letters;
    stem.erase(std::ranges::mismatch(stem, letters).in1, stem.end());
  }
  // The usual beginning of their names tells which code makes them.
  for (const auto& [folder, counts] : stems) {
    const auto& [stem, count] =
        std::ranges::max_element(counts, {}, [](auto& one) { return one.second.second; })->second;
    Pile& pile = alike[folder];
    if (stem.size() < kShortestStem || count * 10 < pile.count * 9) continue;
    pile.name +=
        fmt::format(" whose names {}begin with \"{}\"", count < pile.count ? "mostly " : "", stem);
  }
  std::vector<Pile> piles;
  for (const auto& [name, pile] : alike) {
    if (pile.count >= kSmallestPile) piles.push_back(pile);
  }
  std::ranges::stable_sort(piles, std::greater(), &Pile::count);
  if (piles.size() <= kMostPiles) return piles;
  std::ranges::iter_swap(piles.begin() + kMostPiles - 1,
                         std::max_element(piles.begin() + kMostPiles - 1, piles.end(),
                                          [](auto& a, auto& b) { return a.added < b.added; }));
  piles.resize(kMostPiles);
  return piles;
}

}  // namespace

ObjectKind kind_of_link(const ProcDir& process, const std::string& link, std::string_view target) {
  if (target.starts_with("pipe:")) return ObjectKind::pipe;
  if (target.starts_with("socket:[")) return ObjectKind::socket;
  if (!target.starts_with('/')) return ObjectKind::other;
  if (target.starts_with("/dev/pts/") || target.starts_with("/dev/tty") ||
      target == "/dev/console") {
    return ObjectKind::terminal;
  }
  return S_ISFIFO(cached_status(process, link).stx_mode) ? ObjectKind::pipe : ObjectKind::file;
}

void note_count(const ProcDir& process, pid_t tid, OpenFile& file) {
  Channel& channel = file.channel;
  const bool is_timer = channel.name == "[timerfd]";
  if (!is_timer && channel.name != "[eventfd]") return;
  const std::string info =
      process.read(task_path(tid, fmt::format("fdinfo/{}", channel.fd))).value_or("");
  const uint64_t count =
      number_after(info, is_timer ? "ticks:" : "eventfd-count:", is_timer ? 10 : 16).value_or(0);
  const Instant now = Clock::now();
  const uint64_t before = std::exchange(file.counter, count);
  if (before == 0 || count < before) file.moved = now;
  channel.still = now - file.moved;
}

uint64_t inode_in(std::string_view target) {
  take_until(target, '[');
  return parse_integer<uint64_t>(take_until(target, ']')).value_or(0);
}

void OpenFiles::refresh(const ProcDir& process, pid_t tid, SocketTable& sockets) {
  const Instant now = Clock::now();
  const std::vector<int> fds = process.list_ids(task_path(tid, "fd")).value_or({});
  std::map<int, OpenFile> before = std::exchange(files_, {});
  size_t positions = 0;
  for (size_t i = fds.size() - std::min(fds.size(), kMost); i < fds.size(); ++i) {
    const std::string path = task_path(tid, fmt::format("fd/{}", fds[i]));
    auto link = process.read_link(path);
    if (!link) continue;
    OpenFile& file = files_[fds[i]] = std::move(before[fds[i]]);
    if (file.link != *link) {
      file = newly_seen(process, path, fds[i], *link);
      file.first_seen = now;
      file.inherited = refreshed_ == Instant{};
    }
    if (file.regular && ++positions <= kMostPositions) note_position(process, tid, file, now);
  }
  // Only now, so that the table is no older than the descriptors.
  for (auto& [fd, file] : files_) {
    if (file.channel.kind != ObjectKind::socket) continue;
    file.socket = sockets.find(process, tid, file.protocol, inode_in(file.link));
    note_socket(file, sockets, now);
  }
  refreshed_ = now;
}

void OpenFiles::summarize(DescriptorCensus& census) const {
  constexpr size_t kMostFiles = 4;
  constexpr Nanos kLately = std::chrono::milliseconds(2500);
  for (const auto& [fd, file] : files_) {
    if (file.socket != nullptr && file.socket->traffic) {
      const Socket::Traffic& traffic = *file.socket->traffic;
      ++census.connections;
      if (traffic.packets_received > 0 && traffic.since_received < std::chrono::milliseconds(500)) {
        ++census.active_connections;
      }
    }
    if (file.rewound != Instant{} && refreshed_ - file.rewound < kLately * 4) {
      census.files.push_back({.name = file.link, .position = file.counter, .size = file.size});
      continue;
    }
    if (!file.regular || file.counter == file.first_counter || refreshed_ - file.moved > kLately) {
      continue;
    }
    const double rate = static_cast<double>(file.counter - file.first_counter) /
                        in_seconds(refreshed_ - file.counted_from);
    const bool written = file.writable && (!file.readable || file.counter >= file.size);
    census.files.push_back(
        {file.link, written, file.counter, file.size, static_cast<uint64_t>(std::min(rate, 1e18))});
  }
  std::ranges::stable_sort(census.files, std::greater(), &FileProgress::bytes_per_second);
  census.files.resize(std::min(census.files.size(), kMostFiles));
  census.piles = largest_piles(files_);
}

}  // namespace hotstack
