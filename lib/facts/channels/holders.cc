#include "facts/channels/holders.h"

#include <dirent.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "os/parse.h"
#include "os/proc/proc_dir.h"
#include "os/verbose.h"

namespace hotstack {
namespace {

constexpr Nanos kLongestScan = std::chrono::milliseconds(250);

size_t key_of_link(std::string_view link) {
  strip_deleted(link);
  return std::hash<std::string_view>()(base_name(link));
}

// Calls `take(fd, link)` until that returns false.
template <class Take>
void for_each_link(const Fd& folder, const Take& take) {
  alignas(dirent64) std::array<char, 8192> names;
  std::array<char, PATH_MAX> link;
  for (ssize_t size = 0; (size = getdents64(folder.get(), names.data(), names.size())) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(names.data() + at);
      at += entry->d_reclen;
      const char* name = names.data() + at - entry->d_reclen + offsetof(dirent64, d_name);
      const auto fd = parse_integer<int>(name);
      const ssize_t length = fd ? readlinkat(folder.get(), name, link.data(), link.size()) : 0;
      if (length < 0 && Errno{}.refused()) return;
      if (length > 0 && !take(*fd, std::string_view(link.data(), length))) return;
    }
  }
}

}  // namespace

void HolderIndex::scan(pid_t near) {
  const Instant began = Clock::now();
  const Nanos cpu_before = own_cpu_time();
  std::vector<pid_t> pids = list_processes();
  std::ranges::sort(pids, {}, [&](pid_t pid) { return std::abs(pid - near); });
  entries_.clear();
  size_t refused = 0;
  size_t read = 0;
  const auto in_time = [&] { return Clock::now() - began < kLongestScan; };
  for (; read < pids.size() && in_time(); ++read) {
    const pid_t pid = pids[read];
    // hotstack's own two have whatever their parent left open.
    if (pid == getpid() || pid == getppid()) continue;
    const auto folder = Fd::open(fmt::format("/proc/{}/fd", pid), O_RDONLY | O_DIRECTORY);
    if (!folder) {
      refused += folder.error().gone() ? 0 : 1;
      continue;
    }
    for_each_link(*folder, [&](int fd, std::string_view link) {
      if (!link.starts_with("anon_inode:") && link != "/dev/null") {
        entries_.push_back({key_of_link(link), pid, fd});
      }
      return entries_.size() % 1024 != 0 || in_time();
    });
  }
  std::ranges::sort(entries_);
  complete_ = refused == 0 && in_time();
  scanned_ = Clock::now();
  cost_ = own_cpu_time() - cpu_before;
  verbose("following waits: read the descriptors of {} of {} processes in {:.0f} ms; {} refused",
          read - refused, pids.size(), in_seconds(scanned_ - began) * 1000, refused);
}

std::vector<Peer> HolderIndex::find(std::string_view link, Instant since, pid_t near) {
  const size_t key = key_of_link(link);
  const auto first = [&] { return std::ranges::lower_bound(entries_, key, {}, &Entry::key); };
  const bool unknown = since > scanned_ && (first() == entries_.end() || first()->key != key);
  const Nanos rest = unknown ? std::max<Nanos>(cost_ * 5, std::chrono::milliseconds(50))
                             : std::max<Nanos>(cost_ * 50, std::chrono::milliseconds(900));
  if (scanned_ == Instant{} || Clock::now() - scanned_ > rest) scan(near);

  std::vector<Peer> holders;
  for (auto it = first(); it != entries_.end() && it->key == key; ++it)
    holders.push_back({.pid = it->pid, .fd = it->fd});
  return holders;
}

bool still_holds(const Peer& holder, std::string_view link) {
  std::array<char, PATH_MAX> now;
  const std::string path = fmt::format("/proc/{}/fd/{}", holder.pid, holder.fd);
  const ssize_t length = readlink(path.c_str(), now.data(), now.size());
  return length > 0 && key_of_link({now.data(), static_cast<size_t>(length)}) == key_of_link(link);
}

Peer peer_named(pid_t pid, int fd) {
  const std::string name = read_proc_file(pid, "comm");
  return {pid, std::string(trim(name)), fd};
}

}  // namespace hotstack
