#include "facts/channels/awaited.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/sem.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <cstring>

#include "arch/byte_reader.h"
#include "facts/channels/sockets.h"
#include "os/parse.h"

namespace hotstack {
namespace {

constexpr std::string_view kReadCalls = " read readv recvfrom recvmsg recvmmsg accept accept4 ";
constexpr std::string_view kWriteCalls = " write writev sendto sendmsg sendmmsg sendfile connect ";
constexpr std::string_view kEpolling = " epoll_wait epoll_pwait epoll_pwait2 ";
constexpr std::string_view kOtherWaiting =
    " poll ppoll select pselect6 flock fcntl wait4 waitid semop semtimedop ";
constexpr uint64_t kMostPolled = 4096;

std::string bytes_of(ProcessAccess& process, pid_t tid, uint64_t address, uint64_t size) {
  return address == 0 ? "" : process.read_bytes(tid, {{address}, {address + size}});
}

void add_polled(int fd, uint32_t events, AwaitedDescriptors& awaited) {
  if (fd < 0) return;
  const bool reads = (events & POLLIN) != 0;
  const bool once = (events & (EPOLLET | EPOLLONESHOT)) != 0;
  awaited.by_edges |= once;
  if (reads) awaited.reads.push_back(fd);
  // With both and by edges, it is registered once and for all, and writable all the while.
  if ((events & POLLOUT) != 0 && !(reads && once)) awaited.writes.push_back(fd);
}

void add_epolled(const ProcDir& process, pid_t tid, int poller, AwaitedDescriptors& awaited) {
  const std::string info =
      process.read(task_path(tid, fmt::format("fdinfo/{}", poller))).value_or("");
  for (std::string_view rest = info; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    if (take_word(line) != "tfd:") continue;
    const int fd = parse_integer<int>(take_word(line)).value_or(-1);
    take_word(line);
    add_polled(fd, parse_integer<uint32_t>(take_word(line), 16).value_or(0), awaited);
  }
}

void add_selected(std::string_view bits, uint64_t count, std::vector<int>& fds) {
  for (size_t fd = 0; fd < std::min(count, bits.size() * 8); ++fd) {
    if ((bits[fd / 8] >> (fd % 8) & 1) != 0) fds.push_back(static_cast<int>(fd));
  }
}

std::optional<FileLock> lock_of_fcntl(ProcessAccess& process, pid_t tid, const KernelCall& call) {
  const uint64_t command = call.arguments[1];
  if (command != F_SETLKW && command != F_SETLK && command != F_OFD_SETLKW &&
      command != F_OFD_SETLK) {
    return std::nullopt;
  }
  struct flock asked {};
  bytes_of(process, tid, call.arguments[2], sizeof asked)
      .copy(reinterpret_cast<char*>(&asked), sizeof asked);
  // After a call that has failed, the memory may hold something else. All locks then count.
  const bool plain = (command == F_SETLKW || command == F_OFD_SETLKW) &&
                     asked.l_whence == SEEK_SET && asked.l_start >= 0 && asked.l_len >= 0;
  if (!plain) return FileLock{.exclusive = true};
  const bool to_the_end = asked.l_len == 0 || asked.l_len > INT64_MAX - asked.l_start;
  return FileLock{false, asked.l_type == F_WRLCK, asked.l_start,
                  to_the_end ? INT64_MAX : asked.l_start + asked.l_len - 1};
}

}  // namespace

std::vector<FileLock> parse_file_locks(std::string_view fdinfo) {
  std::vector<FileLock> locks;
  while (!fdinfo.empty()) {
    std::string_view line = take_until(fdinfo, '\n');
    if (take_word(line) != "lock:") continue;
    std::array<std::string_view, 8> words;  // 1: POSIX ADVISORY WRITE pid device:inode 0 EOF
    for (std::string_view& word : words) word = take_word(line);
    if (words[2] != "ADVISORY") continue;
    locks.push_back({words[1] == "FLOCK", words[3] == "WRITE",
                     parse_integer<int64_t>(words[6]).value_or(0),
                     parse_integer<int64_t>(words[7]).value_or(INT64_MAX)});
  }
  return locks;
}

bool waits_for_others(const KernelCall& call) {
  return is_among(call.syscall, kReadCalls) || is_among(call.syscall, kWriteCalls) ||
         is_among(call.syscall, kEpolling) || is_among(call.syscall, kOtherWaiting);
}

AwaitedDescriptors awaited_by(ProcessAccess& process, pid_t tid, const KernelCall& call) {
  const std::string& name = call.syscall;
  const auto& arguments = call.arguments;
  const int first = static_cast<int>(arguments[0]);
  AwaitedDescriptors awaited;
  if (is_among(name, kReadCalls)) {
    awaited.reads = {first};
  } else if (is_among(name, kWriteCalls)) {
    awaited.writes = {first};
    if (name != "connect") return awaited;
    awaited.connects_to = socket_address_name(bytes_of(
        process, tid, arguments[1], std::min<uint64_t>(arguments[2], sizeof(sockaddr_un))));
  } else if (is_among(name, kEpolling)) {
    awaited.polls = true;
    awaited.timed =
        name == "epoll_pwait2" ? arguments[3] != 0 : static_cast<int>(arguments[3]) >= 0;
    add_epolled(process.dir(), tid, first, awaited);
  } else if (name == "poll" || name == "ppoll") {
    awaited.polls = true;
    awaited.timed = name == "ppoll" ? arguments[2] != 0 : static_cast<int>(arguments[2]) >= 0;
    const std::string bytes =
        bytes_of(process, tid, arguments[0], std::min(arguments[1], kMostPolled) * sizeof(pollfd));
    for (size_t at = 0; at + sizeof(pollfd) <= bytes.size(); at += sizeof(pollfd)) {
      pollfd entry{};
      std::memcpy(&entry, bytes.data() + at, sizeof entry);
      add_polled(entry.fd, static_cast<uint16_t>(entry.events), awaited);
    }
  } else if (name == "select" || name == "pselect6") {
    awaited.polls = true;
    awaited.timed = arguments[4] != 0;
    const uint64_t count = std::min<uint64_t>(static_cast<uint32_t>(first), kMostPolled);
    add_selected(bytes_of(process, tid, arguments[1], (count + 7) / 8), count, awaited.reads);
    add_selected(bytes_of(process, tid, arguments[2], (count + 7) / 8), count, awaited.writes);
  } else if (name == "flock" || name == "fcntl") {
    awaited.lock = name == "flock" ? FileLock{true, (arguments[1] & LOCK_EX) != 0}
                                   : lock_of_fcntl(process, tid, call);
    if (awaited.lock) awaited.reads = {first};
  } else if (name.starts_with("sem")) {
    awaited.timed = name == "semtimedop" && arguments[3] != 0;
    const auto asked = value_in<sembuf>(bytes_of(process, tid, arguments[1], sizeof(sembuf)));
    if (asked && arguments[2] == 1 && asked->sem_op < 0)
      awaited.semaphore = {first, asked->sem_num, (asked->sem_flg & SEM_UNDO) != 0};
  } else if (name == "wait4") {
    awaited.child = std::max(first, 0);
  } else if (name == "waitid") {
    awaited.child = first == P_PID ? static_cast<pid_t>(arguments[1]) : 0;
  }
  return awaited;
}

}  // namespace hotstack
