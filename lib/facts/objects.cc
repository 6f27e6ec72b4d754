#include "facts/objects.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <array>
#include <climits>
#include <cstring>

#include "os/keyed_text.h"
#include "os/parse.h"
#include "os/proc/mounts.h"

namespace hotstack {
namespace {

// By what their first arguments are. close is not here: its descriptor is gone before it waits.
constexpr std::string_view kOnDescriptor =
    " read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 recvfrom recvmsg "
    "recvmmsg sendto sendmsg sendmmsg sendfile accept accept4 connect fsync fdatasync syncfs "
    "sync_file_range flock fcntl ioctl getdents64 ftruncate fallocate fstat fstatfs lseek fchmod "
    "fchown ";
constexpr std::string_view kOnPath =
    " open creat stat lstat access statfs truncate chdir mkdir rmdir unlink rename readlink chmod "
    "chown execve getxattr lgetxattr umount2 ";
constexpr std::string_view kOnPathAt =
    " openat openat2 newfstatat statx faccessat faccessat2 mkdirat unlinkat renameat renameat2 "
    "readlinkat fchmodat fchownat utimensat ";

bool polls_one(const KernelCall& call) {
  return is_among(call.syscall, " poll ppoll ") && call.arguments[1] == 1;
}

std::string text_at(ProcessAccess& process, pid_t tid, uint64_t address) {
  std::string text = process.read_bytes(tid, {{address}, {address + PATH_MAX}});
  text.resize(std::strlen(text.c_str()));
  return text;
}

ObjectKind kind_of_file(const ProcDir& process, const std::string& link, std::string_view path) {
  if (path.starts_with("/dev/pts/") || path.starts_with("/dev/tty") || path == "/dev/console") {
    return ObjectKind::terminal;
  }
  // Without AT_STATX_DONT_SYNC this would ask the file's server.
  struct statx info {};
  const bool known = statx(process.fd(), link.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE, &info) == 0;
  return known && S_ISFIFO(info.stx_mode) ? ObjectKind::pipe : ObjectKind::file;
}

}  // namespace

// The tables of /proc that have been read for one process, so that each is read once.
struct ObjectFinder::Reading {
  ProcessAccess& process;
  SocketTables tables;
  std::optional<std::vector<Mount>> mounts;

  const std::vector<Mount>& mounts_of(pid_t tid) {
    if (!mounts)
      mounts = parse_mounts(process.dir().read(task_path(tid, "mountinfo")).value_or(""));
    return *mounts;
  }

  WaitObject of_path(pid_t tid, int directory, std::string path) {
    if (!path.starts_with('/')) {
      const std::string link = directory == AT_FDCWD ? "cwd" : fmt::format("fd/{}", directory);
      const std::string base = process.dir().read_link(task_path(tid, link)).value_or(".");
      path.insert(0, base.ends_with('/') ? base : base + "/");
    }
    WaitObject object{.name = std::move(path)};
    // Every path begins with the root's mount, wherever its links lead, so that tells nothing.
    for (const Mount& mount : mounts_of(tid)) {
      if (mount.folder.size() < object.mount.size()) continue;
      if (!(object.name + "/").starts_with(mount.folder + "/") || mount.folder == "/") continue;
      object.mount = mount.folder;
      object.filesystem = mount.type;
    }
    return object;
  }
};

bool ObjectFinder::has_object(const KernelCall& call) {
  return is_among(call.syscall, kOnDescriptor) || is_among(call.syscall, kOnPath) ||
         is_among(call.syscall, kOnPathAt) || polls_one(call);
}

std::vector<WaitObject> ObjectFinder::find(ProcessAccess& process, std::span<const SeenWait> waits,
                                           Nanos now) {
  Reading reading{process};
  std::vector<WaitObject> objects;
  for (const auto& [tid, time, call] : waits) {
    if (!has_object(call)) continue;
    int fd = static_cast<int>(call.arguments[0]);
    std::string path;
    if (polls_one(call)) {
      const Address first{call.arguments[0]};
      const std::string bytes = process.read_bytes(tid, {first, first + sizeof fd});
      if (bytes.size() < sizeof fd) continue;
      std::memcpy(&fd, bytes.data(), sizeof fd);
    } else if (is_among(call.syscall, kOnPath)) {
      path = text_at(process, tid, call.arguments[0]);
      if (path.empty()) continue;
      fd = AT_FDCWD;
    } else if (is_among(call.syscall, kOnPathAt)) {
      path = text_at(process, tid, call.arguments[1]);
    }
    auto object = path.empty() ? of_descriptor(reading, tid, fd) : reading.of_path(tid, fd, path);

    // Had the thread moved on, the descriptor or the memory might stand for something else by now.
    const auto still = sleeping_call(process.dir(), tid);
    if (!object || !still || still->arguments[0] != call.arguments[0] ||
        (still->arguments[1] != call.arguments[1] &&
         (!path.empty() || still->arguments[2] != call.arguments[2]))) {
      continue;
    }
    object->tid = tid;
    object->syscall = call.syscall;
    object->argument = call.arguments[0];
    object->since = object->until = now;
    objects.push_back(std::move(*object));
  }
  return objects;
}

std::optional<WaitObject> ObjectFinder::of_descriptor(ProcessAccess& process, pid_t tid, int fd) {
  Reading reading{process};
  return of_descriptor(reading, tid, fd);
}

std::optional<WaitObject> ObjectFinder::of_descriptor(Reading& reading, pid_t tid, int fd) {
  const ProcDir& dir = reading.process.dir();
  const std::string link = task_path(tid, fmt::format("fd/{}", fd));
  const auto target = dir.read_link(link);
  if (!target) return std::nullopt;
  WaitObject object{.kind = ObjectKind::other, .name = *target};
  if (target->starts_with("pipe:")) {
    object.kind = ObjectKind::pipe;
  } else if (target->starts_with("socket:[")) {
    object.kind = ObjectKind::socket;
    object.name = socket_name(reading, tid, link, *target);
  } else if (target->starts_with("anon_inode:")) {
    object.name = target->substr(target->find(':') + 1);
  } else if (target->starts_with('/')) {
    object.kind = kind_of_file(dir, link, *target);
  }
  if (object.kind != ObjectKind::file) return object;
  const std::string info = dir.read(task_path(tid, fmt::format("fdinfo/{}", fd))).value_or("");
  const auto mount_id = number_after<int>(info, "mnt_id:");
  for (const Mount& mount : reading.mounts_of(tid)) {
    if (mount.id != mount_id) continue;
    object.mount = mount.folder;
    object.filesystem = mount.type;
  }
  return object;
}

std::string ObjectFinder::socket_name(Reading& reading, pid_t tid, const std::string& link,
                                      const std::string& target) {
  constexpr size_t kMostKnown = 65536;
  std::string_view digits = std::string_view(target).substr(target.find('[') + 1);
  const uint64_t inode = parse_integer<uint64_t>(take_until(digits, ']')).value_or(0);
  if (const auto known = sockets_.find(inode); known != sockets_.end()) return known->second;

  std::array<char, 32> protocol{};
  const std::string path = fmt::format("/proc/self/fd/{}/{}", reading.process.dir().fd(), link);
  getxattr(path.c_str(), "system.sockprotoname", protocol.data(), protocol.size() - 1);
  std::string name = reading.tables.name(reading.process.dir(), tid, protocol.data(), inode);
  if (name.empty())
    name = protocol[0] == '\0' ? target : fmt::format("{} {}", protocol.data(), target);
  if (sockets_.size() == kMostKnown) sockets_.clear();
  return sockets_[inode] = name;
}

}  // namespace hotstack
