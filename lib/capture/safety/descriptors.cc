#include "capture/safety/descriptors.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>

#include "os/keyed_text.h"
#include "os/parse.h"

namespace hotstack {
namespace {

Descriptor describe_socket(const ProcDir& process, const std::string& link) {
  const std::string protocol = socket_protocol(process, link);
  const bool stream = protocol.find("TCP") != protocol.npos || protocol == "UNIX-STREAM";
  return {.kind = stream ? Descriptor::Kind::stream_socket : Descriptor::Kind::other_socket,
          .may_be_unix_stream = protocol == "UNIX"};
}

Descriptor::Kind device_kind(uint32_t major, uint32_t minor) {
  constexpr uint32_t kMemoryDevices = 1;
  constexpr uint32_t kNull = 3;
  if (major != kMemoryDevices) return Descriptor::Kind::terminal;
  return minor == kNull ? Descriptor::Kind::other : Descriptor::Kind::generator;
}

Descriptor describe_link(const ProcDir& process, const std::string& link) {
  struct statx info {};
  if (statx(process.fd(), link.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE, &info) != 0) return {};
  if (S_ISSOCK(info.stx_mode)) return describe_socket(process, link);
  if (S_ISCHR(info.stx_mode)) return {device_kind(info.stx_rdev_major, info.stx_rdev_minor)};
  if (S_ISFIFO(info.stx_mode)) return {Descriptor::Kind::pipe};
  return {S_ISREG(info.stx_mode) ? Descriptor::Kind::file : Descriptor::Kind::other};
}

}  // namespace

Descriptor describe_descriptor(const ProcDir& process, pid_t tid, int fd) {
  Descriptor descriptor = describe_link(process, task_path(tid, fmt::format("fd/{}", fd)));
  if (descriptor.kind == Descriptor::Kind::other || descriptor.kind == Descriptor::Kind::file)
    return descriptor;
  const std::string info = process.read(task_path(tid, fmt::format("fdinfo/{}", fd))).value_or("");
  const uint64_t flags = number_after(info, "flags:", 8).value_or(O_RDWR);
  descriptor.blocking = (flags & O_NONBLOCK) == 0;
  descriptor.writable = (flags & O_ACCMODE) != O_RDONLY;
  return descriptor;
}

bool is_listed_as_unix_stream(const ProcDir& process, pid_t tid, int fd) {
  const std::string link = process.read_link(task_path(tid, fmt::format("fd/{}", fd))).value_or("");
  const std::string table = process.read(task_path(tid, "net/unix")).value_or("");
  for (std::string_view rest = table; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    std::array<std::string_view, 7> columns;  // Num RefCount Protocol Flags Type St Inode
    for (std::string_view& column : columns) column = take_word(line);
    if (link == fmt::format("socket:[{}]", columns[6]))
      return parse_integer<int>(columns[4], 16) == SOCK_STREAM;
  }
  return false;
}

DescriptorKinds survey_descriptors(const ProcDir& process, pid_t tid) {
  constexpr size_t kMostSurveyed = 512;
  auto open = process.list_ids(task_path(tid, "fd"));
  DescriptorKinds kinds;
  if (!open || open->size() > kMostSurveyed) kinds.blocking_output = kinds.blocking_socket = true;
  if (!open) return kinds;
  open->resize(std::min(open->size(), kMostSurveyed));
  for (const int fd : *open) {
    const Descriptor one = describe_descriptor(process, tid, fd);
    kinds.blocking_output |= one.writable && one.is_blocking_stream();
    (one.blocking ? kinds.blocking_socket : kinds.nonblocking_socket) |= one.is_socket();
    kinds.generator |= one.kind == Descriptor::Kind::generator;
  }
  return kinds;
}

}  // namespace hotstack
