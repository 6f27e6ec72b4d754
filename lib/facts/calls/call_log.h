#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "facts/channels/census_taker.h"
#include "facts/objects.h"

namespace hotstack {

// A system call that a thread was seen to make, or a fault that it handled.
struct SeenCall {
  SeenWait seen;
  std::optional<int64_t> result;
  int fault = 0;  // the signal; its address is the first argument
  // What the call's pointers may lead to, as it was then.
  Address stack_start;
  std::string stack;
  std::string path;     // if the kernel has copied it
  bool traced = false;  // the calls just before and after it were seen too
};

// For a tally: `ENOSPC`, or what stands for success.
std::string result_name(int error);
// Whether the log or the census has a use for such a call.
bool is_worth_logging(const KernelCall& call, std::optional<int64_t> result);

// The error with which an attempt to connect has ended, or 0; nothing if this `connect` or
// `getsockopt` does not tell. A socket that does not block learns it from the latter's `option`.
std::optional<int> outcome_of_connect(const KernelCall& call, std::optional<int64_t> result,
                                      std::string_view option);

// Counts one process's calls by what they were on and how they ended.
class CallLog {
 public:
  // `calls` are those since the last reading, each thread's in time order.
  std::vector<CallTally> tally(ProcessAccess& process, std::span<const SeenCall> calls);

 private:
  using NamesOfDescriptors = std::map<int, std::string>;

  std::optional<CallTally> tally_of(ProcessAccess& process, const SeenCall& call,
                                    NamesOfDescriptors& names);
  std::optional<CallTally> tally_of_connect(ProcessAccess& process, const SeenCall& call);
  std::string name_of_descriptor(ProcessAccess& process, const SeenCall& call);

  ObjectFinder objects_;
  // A descriptor is often closed again by the time that its calls are looked into.
  NamesOfDescriptors opened_;
  std::set<int> datagram_sockets_;
  std::map<std::string, std::string> failed_;  // the latest error, by path or address
  std::set<int> vain_before_;  // descriptors that gave no data, up to the last reading
  std::set<int> vain_;
};

}  // namespace hotstack
