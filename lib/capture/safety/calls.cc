#include "capture/safety/calls.h"

#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <initializer_list>
#include <span>
#include <string_view>

#include "arch/byte_reader.h"

namespace hotstack {
namespace {

bool is_one_of(const KernelCall& call, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, call.syscall) != names.end();
}

// The MSG_ flags of a call on a socket.
uint64_t message_flags(const KernelCall& call) {
  if (is_one_of(call, {"sendmsg", "recvmsg"})) return call.arguments[2];
  return is_one_of(call, {"sendto", "recvfrom", "sendmmsg", "recvmmsg"}) ? call.arguments[3] : 0;
}

// The argument that says how many bytes are wanted, for the calls that have one.
std::optional<size_t> count_argument(const KernelCall& call) {
  if (is_one_of(call, {"read", "pread64", "write", "sendto", "recvfrom"})) return 2;
  if (call.syscall == "getrandom") return 1;
  if (call.syscall == "sendfile") return 3;
  if (call.syscall == "copy_file_range") return 4;
  return std::nullopt;
}

int descriptor_argument(const KernelCall& call) {
  return static_cast<int>(call.arguments[call.syscall == "splice" ? 2 : 0]);
}

bool can_cut_output(const KernelCall& call, std::optional<int64_t> result, const Descriptor& to) {
  if (!to.is_blocking_stream()) return false;
  const auto count = count_argument(call);
  if (count && call.arguments[*count] > PIPE_BUF) return true;
  // A pipe takes a small write whole or not at all. The others cut one only when they are full.
  if (count && to.kind == Descriptor::Kind::pipe) return false;
  if (!result || call.syscall == "sendmmsg") return true;
  return count ? *result > 0 && static_cast<uint64_t>(*result) < call.arguments[*count]
               : *result > PIPE_BUF;
}

bool is_vector_read(const KernelCall& call) {
  return is_one_of(call, {"readv", "preadv", "preadv2"});
}

std::vector<CallPart> rest_of_vector(const KernelCall& call, uint64_t done,
                                     std::span<const iovec> elements) {
  const uint64_t fd = call.arguments[0];
  std::vector<CallPart> parts;
  for (size_t i = 0; i < elements.size(); ++i) {
    const uint64_t size = elements[i].iov_len;
    if (done >= size) {
      done -= size;
    } else if (done > 0) {
      const auto next = reinterpret_cast<uintptr_t>(elements[i].iov_base) + done;
      parts.push_back({{fd, next, size - done}, size - done, SYS_write});
      done = 0;
    } else {
      if (parts.empty() || parts.back().number) {
        parts.push_back({{fd, call.arguments[1] + i * sizeof(iovec), elements.size() - i}});
      }
      parts.back().size += size;
    }
  }
  return parts;
}

std::vector<CallPart> rest_of_message(const KernelCall& call, uint64_t done,
                                      std::span<const iovec> elements) {
  std::vector<CallPart> parts;
  for (const iovec& element : elements) {
    const uint64_t sent = std::min<uint64_t>(done, element.iov_len);
    const uint64_t next = reinterpret_cast<uintptr_t>(element.iov_base) + sent;
    const uint64_t left = element.iov_len - sent;
    done -= sent;
    if (left > 0)
      parts.push_back({{call.arguments[0], next, left, message_flags(call)}, left, SYS_sendto});
  }
  return parts;
}

std::vector<iovec> read_vector(Address start, uint64_t count,
                               const std::function<std::string(AddressRange)>& read_memory) {
  const std::string bytes =
      read_memory({start, start + std::min<uint64_t>(count, IOV_MAX) * sizeof(iovec)});
  std::vector<iovec> elements(bytes.size() / sizeof(iovec));
  ByteReader reader(bytes);
  for (iovec& element : elements) element = reader.read<iovec>();
  return elements;
}

}  // namespace

bool may_fail_at_signal(const KernelCall& call) {
  if (call.syscall == "ioctl") return call.arguments[1] == TCSBRK || call.arguments[1] == TCSBRKP;
  // signal(7) lists most. `close` also gives EINTR, but has done its work by then.
  return is_one_of(call,
                   {"epoll_wait", "epoll_pwait",  "epoll_pwait2",   "rt_sigtimedwait", "semop",
                    "semtimedop", "io_getevents", "io_uring_enter", "accept",          "accept4",
                    "connect",    "recvfrom",     "recvmsg",        "recvmmsg",        "sendto",
                    "sendmsg",    "sendmmsg",     "read",           "readv",           "write",
                    "writev",     "preadv2",      "pwritev2",       "sendfile",        "splice",
                    "fallocate"});
}

bool can_be_cut(const KernelCall& call, std::optional<int64_t> result,
                const DescriptorLookup& descriptor) {
  // The kernel looks for a signal after each page that it generates.
  const auto is_large = [&] { return call.arguments[*count_argument(call)] > kPageSize; };
  const auto subject = [&] { return descriptor(descriptor_argument(call)); };
  const uint64_t flags = message_flags(call);
  if ((flags & MSG_DONTWAIT) != 0) return false;
  if (is_one_of(call, {"fallocate", "copy_file_range"})) return true;
  if (call.syscall == "getrandom") return is_large();
  if (is_one_of(call, {"read", "pread64"}) || is_vector_read(call)) {
    const bool large = is_vector_read(call) ? result >= int64_t{kPageSize} : is_large();
    return result && large && subject().kind == Descriptor::Kind::generator;
  }
  if (is_one_of(call, {"sendfile", "splice"})) return subject().blocking;
  if (is_one_of(call, {"recvfrom", "recvmsg"})) {
    return (flags & MSG_WAITALL) != 0 && subject().blocking;
  }
  if (call.syscall == "recvmmsg") return (flags & MSG_WAITFORONE) == 0 && subject().blocking;
  return is_one_of(call, {"write", "writev", "pwritev2", "sendto", "sendmsg", "sendmmsg"}) &&
         can_cut_output(call, result, subject());
}

bool minds_being_woken(const KernelCall& call, const DescriptorLookup& descriptor) {
  if (can_be_cut(call, std::nullopt, descriptor)) return true;
  return is_one_of(call, {"read", "readv", "write", "writev"})
             ? descriptor(descriptor_argument(call)).is_socket()
             : may_fail_at_signal(call);
}

bool is_event_wait(const KernelCall& call) {
  return is_one_of(call, {"epoll_wait", "epoll_pwait", "epoll_pwait2", "poll", "ppoll", "select",
                          "pselect6", "io_uring_enter"});
}

Repair repair_for(const KernelCall& call, int64_t result, const DescriptorLookup& descriptor) {
  using Kind = Descriptor::Kind;
  if (result == -EINTR) return may_fail_at_signal(call) ? Repair::restart : Repair::none;
  if (result <= 0 || !can_be_cut(call, result, descriptor)) return Repair::none;
  if (is_one_of(call, {"writev", "sendmsg"})) return Repair::resume;
  // Nobody can tell generated bytes from others.
  if (is_vector_read(call)) return Repair::restart;
  const std::optional<size_t> count = count_argument(call);
  if (!count || static_cast<uint64_t>(result) >= call.arguments[*count]) return Repair::none;
  if (is_one_of(call, {"getrandom", "read", "pread64"})) return Repair::restart;
  const Kind kind = descriptor(descriptor_argument(call)).kind;
  // These are short by nature: a datagram has its own size, and a pipe takes what fits.
  if (call.syscall == "recvfrom" &&
      (kind != Kind::stream_socket || (message_flags(call) & MSG_PEEK) != 0)) {
    return Repair::none;
  }
  return call.syscall == "sendfile" && kind == Kind::pipe ? Repair::none : Repair::resume;
}

std::optional<std::vector<CallPart>> rest_of(
    const KernelCall& call, uint64_t done,
    const std::function<std::string(AddressRange)>& read_memory) {
  std::array<uint64_t, 6> arguments = call.arguments;
  if (const std::optional<size_t> count = count_argument(call)) {
    arguments[*count] -= done;
    // The kernel itself has moved the offsets of a copy between descriptors.
    if (is_one_of(call, {"write", "sendto", "recvfrom"})) arguments[1] += done;
    return std::vector<CallPart>{{arguments, arguments[*count]}};
  }
  const Address start{arguments[1]};
  if (call.syscall == "writev") {
    return rest_of_vector(call, done, read_vector(start, arguments[2], read_memory));
  }
  const auto message = ByteReader(read_memory({start, start + sizeof(msghdr)})).read<msghdr>();
  if (message.msg_controllen != 0 ||
      (message_flags(call) & ~uint64_t{MSG_NOSIGNAL | MSG_MORE}) != 0) {
    return std::nullopt;
  }
  const Address vector{reinterpret_cast<uintptr_t>(message.msg_iov)};
  return rest_of_message(call, done, read_vector(vector, message.msg_iovlen, read_memory));
}

bool may_be_short_for_good(const KernelCall& call, int64_t result,
                           const DescriptorLookup& descriptor) {
  return result > 0 && !count_argument(call) && can_be_cut(call, result, descriptor) &&
         repair_for(call, result, descriptor) == Repair::none;
}

}  // namespace hotstack
