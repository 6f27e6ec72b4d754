#include "os/limits/own_limits.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>

#include "os/fd.h"
#include "os/keyed_text.h"

namespace hotstack {
namespace {

std::atomic<int> last_shortage = 0;

uint64_t soft_limit(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

}  // namespace

std::optional<uint64_t> own_memory_limit() {
  const uint64_t lower = std::min(soft_limit(RLIMIT_AS), soft_limit(RLIMIT_DATA));
  return lower == RLIM_INFINITY ? std::nullopt : std::optional(lower);
}

uint64_t address_space_left() {
  if (!own_memory_limit()) return UINT64_MAX;
  const std::string status = read_file("/proc/self/status").value_or("");
  const auto left = [&](int resource, std::string_view key) {
    const uint64_t most = soft_limit(resource);
    return most - std::min(most, number_after(status, key).value_or(0) << 10);
  };
  return std::min(left(RLIMIT_AS, "VmSize:"), left(RLIMIT_DATA, "VmData:"));
}

std::string limit_behind(Errno error) {
  if (error.code == EMFILE) {
    return fmt::format("hotstack may have only {} open files; raise that with ulimit -n",
                       soft_limit(RLIMIT_NOFILE));
  }
  const auto memory = error.code == ENOMEM ? own_memory_limit() : std::nullopt;
  if (!memory) return "";
  const bool all = *memory == soft_limit(RLIMIT_AS);
  return fmt::format("hotstack may have only {} KiB of {}; raise that with ulimit -{}",
                     *memory >> 10, all ? "address space" : "data", all ? 'v' : 'd');
}

std::string with_limit_behind(Errno error, const std::string& text) {
  const std::string limit = limit_behind(error);
  return limit.empty() ? text : text + " (" + limit + ")";
}

void note_shortage(Errno error) {
  if (error.code == EMFILE || error.code == ENOMEM) last_shortage = error.code;
}

std::string take_shortage() { return limit_behind(Errno{last_shortage.exchange(0)}); }

}  // namespace hotstack
