#include "heap/after_crash.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "os/verbose.h"

namespace hotstack::heap {
namespace {

bool is_of_malloc(std::string_view function) {
  constexpr std::string_view kNames[] = {
      "malloc",       "free",      "cfree",           "calloc",
      "realloc",      "memalign",  "aligned_alloc",   "posix_memalign",
      "_int_malloc",  "_int_free", "_int_realloc",    "malloc_consolidate",
      "unlink_chunk", "sysmalloc", "malloc_printerr", "tcache_thread_shutdown"};
  for (const std::string_view lead : {"__GI_", "__libc_"}) {
    if (function.starts_with(lead)) function.remove_prefix(lead.size());
  }
  return std::ranges::count(kNames, function) > 0;
}

}  // namespace

std::optional<Request> request_after_crash(const Profile& profile, const Process& process) {
  const ProcessOutcome& outcome = process.outcome;
  if (outcome.signal != SIGABRT && outcome.signal != SIGSEGV && outcome.signal != SIGBUS) return {};
  // A signal from outside can come halfway through any change to the heap.
  if (!outcome.caught.sampled || (outcome.caught.code <= 0 && outcome.caught.code != SI_TKILL))
    return {};
  Request request{.scope = Request::Scope::damage, .crashed_thread = outcome.caught.tid};
  for (const Thread& thread : profile.threads) {
    if (thread.tid != outcome.caught.tid || thread.runs.empty()) continue;
    for (const FrameId id : profile.stacks.frames(thread.runs.back().stack)) {
      if (is_of_malloc(profile.frames[id].function)) request.crashed_in_malloc = true;
    }
  }
  return request;
}

void add_damage_in_core(const CoreOptions& core, Profile& profile) {
  Process& process = profile.processes.at(0);
  const auto request = request_after_crash(profile, process);
  if (!request) return;
  const Instant end = Clock::now() + std::chrono::seconds(5);
  const auto check_time = [&](const std::string&) {
    if (Clock::now() < end) return;
    profile.warnings.push_back(fmt::format(
        "the heap is too large to be checked for damage here; run hotstack heap --core {}",
        core.path));
    throw Error("the time is up");
  };
  try {
    const Report report = examine(*open_core(core), *request, {check_time});
    if (!report.damage.empty()) process.outcome.heap_damage = report.damage[0];
  } catch (const Error& error) {
    verbose("the heap is not checked: {}", error.what());
  }
}

}  // namespace hotstack::heap
