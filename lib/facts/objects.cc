#include "facts/objects.h"

#include <fmt/format.h>

#include <array>
#include <climits>
#include <cstring>

#include "facts/channels/open_files.h"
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

}  // namespace

// The tables of /proc that have been read for one process, so that each is read once.
struct ObjectFinder::Reading {
  ProcessAccess& process;
  SocketTable sockets;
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

bool ObjectFinder::takes_descriptor(const KernelCall& call) {
  return is_among(call.syscall, kOnDescriptor);
}

std::optional<size_t> ObjectFinder::path_argument(const KernelCall& call) {
  if (is_among(call.syscall, kOnPath)) return 0;
  return is_among(call.syscall, kOnPathAt) ? std::optional<size_t>(1) : std::nullopt;
}

bool ObjectFinder::has_object(const KernelCall& call) {
  return takes_descriptor(call) || path_argument(call) || polls_one(call);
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
  WaitObject object{.kind = kind_of_link(dir, link, *target), .name = *target};
  if (object.kind == ObjectKind::socket) object.name = socket_name(reading, tid, link, *target);
  if (target->starts_with("anon_inode:")) object.name = target->substr(target->find(':') + 1);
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
  const uint64_t inode = inode_in(target);
  if (const auto known = sockets_.find(inode); known != sockets_.end()) return known->second;

  const ProcDir& dir = reading.process.dir();
  const std::string protocol = socket_protocol(dir, link);
  const Socket* socket = reading.sockets.find(dir, tid, protocol, inode);
  std::string name = socket != nullptr ? reading.sockets.name(*socket) : "";
  if (name.empty()) name = protocol.empty() ? target : fmt::format("{} {}", protocol, target);
  if (sockets_.size() == kMostKnown) sockets_.clear();
  return sockets_[inode] = name;
}

}  // namespace hotstack
