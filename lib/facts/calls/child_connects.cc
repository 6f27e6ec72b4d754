#include "facts/calls/child_connects.h"

#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <algorithm>

#include "arch/byte_reader.h"
#include "arch/kernel_interface.h"
#include "facts/calls/call_log.h"
#include "facts/channels/sockets.h"

namespace hotstack {
namespace {

constexpr size_t kMostAttempts = 4096;
constexpr Nanos kLongestCommand = std::chrono::seconds(3);

Turns traced_scripts(4);

// The address that a call is given may be anywhere in the child's memory, but this has it.
const Tracepoint& change_of_state() {
  static const Tracepoint tracepoint("sock/inet_sock_set_state");
  return tracepoint;
}

std::string address_in(std::string_view record) {
  const auto field = [&](std::string_view name) { return change_of_state().field(record, name); };
  const bool is_v4 = ByteReader(field("family")).u16() == AF_INET;
  return endpoint_name(field(is_v4 ? "daddr" : "daddr_v6"), ByteReader(field("dport")).u16());
}

}  // namespace

void ChildConnects::saw_children(const std::vector<Peer>& children) {
  if (refused_ || std::ranges::count(children, "sleep", &Peer::name) == 0) return;
  until_ = Clock::now() + kLongestCommand;
  if (!turn_) begin();
}

void ChildConnects::begin() {
  turn_ = traced_scripts.take();
  if (!turn_) return;
  const std::pair<const Tracepoint&, std::string> wanted[] = {
      {change_of_state(), fmt::format("newstate == {}", int{TCP_SYN_SENT})},
      {end_of_call(), fmt::format("id == {} || id == {}", SYS_connect, SYS_getsockopt)}};
  for (const int cpu : cpus_for_rings()) {
    for (const auto& [tracepoint, filter] : wanted) {
      auto stream = PerfStream::on_descendants(script_, cpu, tracepoint, filter);
      refused_ = !stream;
      if (refused_) return;
      streams_.push_back(std::move(*stream));
    }
  }
}

// Once two of a child's attempts overlap, no outcome can be told to be that of one address.
void ChildConnects::note_attempt(pid_t child, std::string address) {
  const auto [attempt, is_only] = trying_.try_emplace(child, std::move(address));
  if (!is_only) attempt->second.clear();
}

std::vector<CallTally> ChildConnects::read(Instant start) {
  std::vector<PerfStream::TracedCall> events;
  for (const auto& stream : streams_)
    std::ranges::move(stream->take_all(), std::back_inserter(events));
  std::ranges::sort(events, {}, [](const auto& event) { return event.snapshot.taken; });
  if (refused_ || Clock::now() > until_) {
    streams_.clear();
    turn_.reset();
  }
  if (trying_.size() + counted_.size() > kMostAttempts) {
    trying_.clear();
    counted_.clear();
  }

  std::vector<CallTally> tallies;
  for (const auto& event : events) {
    const Snapshot& snapshot = event.snapshot;
    if (event.pid == script_) continue;
    if (change_of_state().has_made(event.record)) {
      note_attempt(event.pid, address_in(event.record));
      continue;
    }
    const auto& [name, arguments, wchan] = snapshot.call;
    const std::string_view given = snapshot.memory.bytes_at(
        {arguments[1]}, name == "connect" ? std::min(arguments[2], sizeof(sockaddr_un)) : 0);
    if (ByteReader(given).u16() == AF_UNIX) note_attempt(event.pid, socket_address_name(given));
    const std::optional<int> error =
        outcome_of_connect(snapshot.call, snapshot.registers.get(kCallResult),
                           snapshot.memory.bytes_at({arguments[3]}, sizeof(int)));
    const auto attempt = trying_.find(event.pid);
    if (!error || attempt == trying_.end() || attempt->second.empty()) continue;
    const std::string address = trying_.extract(attempt).mapped();
    if (*error != 0 && !counted_.emplace(event.pid, address).second) continue;
    const Nanos time = snapshot.taken - start;
    tallies.push_back({.tid = script_,
                       .syscall = "connect",
                       .result = result_name(*error),
                       .object = address,
                       .count = 1,
                       .since = time,
                       .until = time,
                       .by_children = true});
  }
  return tallies;
}

}  // namespace hotstack
