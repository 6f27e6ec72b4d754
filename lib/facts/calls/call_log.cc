#include "facts/calls/call_log.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "arch/byte_reader.h"
#include "os/parse.h"
#include "os/tasks/ending.h"

namespace hotstack {
namespace {

constexpr std::string_view kTakingInput =
    " read readv pread64 recvfrom recvmsg recvmmsg sendfile splice copy_file_range ";
constexpr std::string_view kGivingOutput = " write writev pwrite64 sendto sendmsg sendmmsg ";
constexpr size_t kLongestPath = 512;
constexpr size_t kMostRemembered = 1024;

// Higher ones are the kernel's own, for a call that it will make again.
int error_of(std::optional<int64_t> result) {
  constexpr int64_t kHighest = 511;
  return result && *result < 0 && *result >= -kHighest ? static_cast<int>(-*result) : 0;
}

std::string pointed_to(ProcessAccess& process, const SeenCall& call, uint64_t address,
                       size_t size) {
  const uint64_t offset = address - call.stack_start.value;
  if (offset < call.stack.size()) return call.stack.substr(offset, size);
  return process.read_bytes(call.seen.tid, {{address}, {address + size}});
}

// Empty unless it reads as a path: the memory may have been used for something else since.
std::string path_of(ProcessAccess& process, const SeenCall& call, uint64_t address) {
  if (!call.path.empty()) return call.path;
  std::string path = pointed_to(process, call, address, kLongestPath);
  if (path.find('\0') == std::string::npos) {
    path = process.read_bytes(call.seen.tid, {{address}, {address + kLongestPath}});
  }
  const size_t end = path.find('\0');
  path.resize(end == std::string::npos ? 0 : end);
  const bool has_blanks = std::ranges::any_of(path, [](unsigned char c) { return c <= ' '; });
  return has_blanks || path.find_first_of("/.") == path.npos ? "" : path;
}

// Only from the copy of the stack: by now the next child's status may be there.
std::optional<CallTally> tally_of_child(const SeenCall& call) {
  const auto status =
      value_in<int>(call.stack, call.seen.call.arguments[1] - call.stack_start.value);
  if (!status || !(WIFEXITED(*status) || WIFSIGNALED(*status))) return std::nullopt;
  return CallTally{.syscall = std::string(CallTally::kChildEnded),
                   .result = WIFSIGNALED(*status) ? signal_name(WTERMSIG(*status))
                                                  : fmt::format("status {}", WEXITSTATUS(*status))};
}

}  // namespace

std::string result_name(int error) {
  if (error == 0) return std::string(CallTally::kSomeData);
  const char* name = strerrorname_np(error);
  return name != nullptr ? name : fmt::format("E{}", error);
}

bool is_worth_logging(const KernelCall& call, std::optional<int64_t> result) {
  if (call.syscall.starts_with("futex")) {
    const uint64_t operation = call.arguments[1] & FUTEX_CMD_MASK;
    return (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) && call.arguments[3] != 0 &&
           (!result || error_of(result) == ETIMEDOUT);
  }
  if (const int error = error_of(result); error != 0)
    return error != EINTR && call.syscall != "rt_sigreturn";
  return is_among(call.syscall, kTakingInput) || is_among(call.syscall, kGivingOutput) ||
         call.syscall.find("poll") != std::string::npos ||
         call.syscall.find("select") != std::string::npos;
}

std::optional<int> outcome_of_connect(const KernelCall& call, std::optional<int64_t> result,
                                      std::string_view option) {
  const int error = error_of(result);
  if (call.syscall == "connect") {
    if (error == EINPROGRESS || error == EALREADY || error == EINTR) return std::nullopt;
    return error == EISCONN ? 0 : error;
  }
  if (error != 0 || call.arguments[1] != SOL_SOCKET || call.arguments[2] != SO_ERROR)
    return std::nullopt;
  const std::optional<int> told = value_in<int>(option);
  return told && error_of(-int64_t{*told}) == *told ? told : std::nullopt;
}

std::string CallLog::name_of_descriptor(ProcessAccess& process, const SeenCall& call) {
  const int fd = static_cast<int>(call.seen.call.arguments[0]);
  if (const auto known = opened_.find(fd); call.traced && known != opened_.end()) {
    return known->second;
  }
  std::string link =
      process.dir().read_link(task_path(call.seen.tid, fmt::format("fd/{}", fd))).value_or("");
  if (link.starts_with("anon_inode:")) return link.substr(link.find(':') + 1);
  if (!link.starts_with("socket:")) return link;
  // Naming a socket is costly, and a server has a new one at every moment.
  if (call.result.value_or(1) > 0) return "a socket";
  vain_.insert(fd);
  if (!vain_before_.contains(fd)) return "";
  return objects_.of_descriptor(process, call.seen.tid, fd).value_or(WaitObject{}).name;
}

std::optional<CallTally> CallLog::tally_of_connect(ProcessAccess& process, const SeenCall& call) {
  const auto& [name, arguments, wchan] = call.seen.call;
  const int fd = static_cast<int>(arguments[0]);
  std::string option;
  if (name == "connect") {
    opened_[fd] = socket_address_name(
        pointed_to(process, call, arguments[1], std::min(arguments[2], sizeof(sockaddr_un))));
  } else if (opened_.contains(fd)) {
    option = pointed_to(process, call, arguments[3], sizeof(int));
  }
  const std::optional<int> error = outcome_of_connect(call.seen.call, call.result, option);
  // Name lookups connect such sockets only to learn which addresses have a route.
  if (!error || (call.traced && datagram_sockets_.contains(fd))) return std::nullopt;
  return CallTally{.syscall = "connect", .result = result_name(*error), .object = opened_[fd]};
}

std::optional<CallTally> CallLog::tally_of(ProcessAccess& process, const SeenCall& call,
                                           NamesOfDescriptors& names) {
  const auto& [name, arguments, wchan] = call.seen.call;
  if (call.fault != 0) {
    return CallTally{.result = signal_name(call.fault),
                     .object = fmt::format("{:#x}", arguments[0])};
  }
  if (name.starts_with("futex"))
    return CallTally{.syscall = name, .result = std::string(CallTally::kTimedWait)};
  // That is how a runtime learns that a descriptor is a plain file.
  if (name == "epoll_ctl" && error_of(call.result) == EPERM) return std::nullopt;
  if (name == "connect" || name == "getsockopt") return tally_of_connect(process, call);
  if (name == CallTally::kChildEnded && call.result > 0) return tally_of_child(call);
  const int error = error_of(call.result);
  const int made = static_cast<int>(call.result.value_or(-1));
  CallTally tally{.syscall = name, .result = error != 0 ? result_name(error) : ""};
  if (name == "socket" && error == 0) {
    opened_.erase(made);
    datagram_sockets_.erase(made);
    if ((arguments[1] & 0xf) == SOCK_DGRAM) datagram_sockets_.insert(made);
    return std::nullopt;
  }

  if (const auto place = ObjectFinder::path_argument(call.seen.call)) {
    tally.object = path_of(process, call, arguments[*place]);
    if (error != 0) return tally;
    opened_[made] = tally.object;
    tally.result = CallTally::kSomeData;
    const bool to_read = name == "openat" && (arguments[2] & (O_ACCMODE | O_CREAT)) == O_RDONLY;
    if (const auto failure = failed_.find(tally.object); failure != failed_.end()) {
      if (to_read && failure->second == "EEXIST" && tally.object.ends_with(".lock"))
        tally.result = CallTally::kInspected;
      return tally;
    }
    // Of the others it matters only that some were to be read, unlike a log.
    tally.object.clear();
    return to_read ? std::optional(tally) : std::nullopt;
  }
  const bool input = is_among(name, kTakingInput);
  if (error == 0 && !input && !is_among(name, kGivingOutput)) return std::nullopt;
  if (error == 0 && call.result) {
    tally.result = input && made == 0 ? CallTally::kNoData : CallTally::kSomeData;
  }
  if (name == "sendfile") {
    SeenCall source = call;
    source.seen.call.arguments[0] = arguments[1];
    tally.object = name_of_descriptor(process, source);
  } else if (name == "bind") {
    tally.object = socket_address_name(
        pointed_to(process, call, arguments[1], std::min(arguments[2], sizeof(sockaddr_un))));
  } else if (ObjectFinder::takes_descriptor(call.seen.call)) {
    const auto [known, added] = names.try_emplace(static_cast<int>(arguments[0]));
    if (added || call.traced) known->second = name_of_descriptor(process, call);
    tally.object = known->second;
  }
  return tally;
}

std::vector<CallTally> CallLog::tally(ProcessAccess& process, std::span<const SeenCall> calls) {
  if (calls.empty()) return {};
  if (opened_.size() > kMostRemembered) opened_.clear();
  if (failed_.size() > kMostRemembered) failed_.clear();
  vain_before_ = std::exchange(vain_, {});
  NamesOfDescriptors names;
  std::map<std::tuple<pid_t, std::string, std::string, std::string>, CallTally> tallies;
  std::map<CallTally*, std::vector<Nanos>> traced;
  for (const SeenCall& call : calls) {
    std::optional<CallTally> one = tally_of(process, call, names);
    if (!one) continue;
    if (one->result.starts_with('E')) failed_[one->object] = one->result;
    one->tid = call.seen.tid;
    one->since = call.seen.time;
    CallTally& tally =
        tallies.try_emplace({one->tid, one->syscall, one->result, one->object}, *one).first->second;
    tally.until = call.seen.time;
    ++tally.count;
    if (call.traced) traced[&tally].push_back(call.seen.time);
  }
  // A few in a row may be one round of a slow loop, and a full buffer leaves a gap.
  for (auto& [tally, times] : traced) {
    if (times.size() < 4) continue;
    std::adjacent_difference(times.begin(), times.end(), times.begin());
    std::sort(times.begin() + 1, times.end());
    tally->interval =
        std::accumulate(times.begin() + 1, times.end() - 1, Nanos(0)) / (times.size() - 2);
  }
  std::vector<CallTally> all;
  all.reserve(tallies.size());
  for (auto& entry : tallies) all.push_back(std::move(entry.second));
  return all;
}

}  // namespace hotstack
