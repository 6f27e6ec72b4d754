#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analyze/findings/detectors.h"
#include "analyze/findings/loop.h"
#include "analyze/findings/progress.h"
#include "os/parse.h"

namespace hotstack {
namespace {

// Healthy programs get these again and again too, as they look for a file or for news.
bool is_an_answer(const CallTally& tally) {
  constexpr std::string_view kAnswers[] = {"ENOENT", "EEXIST", "ENOTDIR", "EACCES", "EPERM",
                                           "ENXIO",  "EBUSY",  "ESRCH",   "EISDIR", "ENOTEMPTY"};
  // The C library asks a cache of names that few machines have.
  if (tally.syscall == "connect") return tally.object.find("/nscd/") != std::string::npos;
  return std::ranges::count(kAnswers, tally.result) > 0;
}

// These are trouble only in a loop that does not rest.
bool is_routine(const CallTally& tally) {
  constexpr std::string_view kRoutine[] = {
      "EAGAIN",     "EINVAL",   "ECHILD", "ENODATA",  "ENOSYS", "ERANGE", "ETIMEDOUT", "EALREADY",
      "EOPNOTSUPP", "ENOTCONN", "EBADF",  "ENOTSOCK", "ENOTTY", "ESPIPE", "EISCONN"};
  const bool for_lock_or_task =
      tally.syscall == "flock" || tally.syscall == "fcntl" || tally.syscall.starts_with("clone");
  if (tally.result == "EAGAIN" && for_lock_or_task) return false;
  if (tally.result == "ETIMEDOUT" && tally.syscall == "connect") return false;
  return std::ranges::count(kRoutine, tally.result) > 0;
}

std::string_view port_of(std::string_view object) { return object.substr(object.rfind(':') + 1); }

struct Retry {
  CallTally failure;  // of all the threads
  ThreadList threads;
};

// A thread that hops from one call to the next fails under several ids.
std::vector<Retry> repeated_failures(const Suspect& suspect) {
  const std::vector<CallTally>& calls = suspect.process.facts.calls;
  std::map<std::array<std::string_view, 3>, Retry> alike;
  for (const CallTally& tally : calls) {
    const Thread* thread = suspect.thread(tally.tid);
    if (thread == nullptr || tally.syscall.empty() || !tally.result.starts_with('E') ||
        tally.result == CallTally::kNoData) {
      continue;
    }
    // The first few may have been seen without their path.
    const auto names_it = [&](const CallTally& other) {
      return other.syscall == tally.syscall && other.result == tally.result &&
             other.count > tally.count;
    };
    if (tally.object.empty() && std::ranges::any_of(calls, names_it)) continue;
    const auto [entry, added] =
        alike.try_emplace({tally.syscall, tally.result, tally.object}, Retry{tally});
    CallTally& sum = entry->second.failure;
    if (!added) sum.count += std::min(tally.count, UINT32_MAX - sum.count);
    sum.since = std::min(sum.since, tally.since);
    sum.until = std::max(sum.until, tally.until);
    entry->second.threads.push_back(thread);
  }
  std::vector<Retry> retries;
  for (auto& [key, retry] : alike) {
    const CallTally& failure = retry.failure;
    const auto succeeded = [&](const CallTally& other) {
      return other.syscall == failure.syscall && other.result == CallTally::kSomeData &&
             other.until > failure.since &&
             !(other.object.empty() && other.syscall.starts_with("open")) &&
             (other.object == failure.object ||
              (failure.syscall == "connect" && port_of(other.object) == port_of(failure.object)));
    };
    if (!recurs_to_the_end(suspect, failure) || std::ranges::any_of(calls, succeeded)) continue;
    retries.push_back(std::move(retry));
  }
  std::ranges::stable_sort(retries, std::greater(), [](const Retry& one) {
    return std::tuple(!is_routine(one.failure), !is_an_answer(one.failure),
                      !one.failure.object.empty(), one.failure.count);
  });
  return retries;
}

// 0 if it is not known.
double tries_a_second(const Retry& retry) {
  const CallTally& failure = retry.failure;
  const Effort effort(retry.threads[0]->runs);
  if (effort.running * 2 < effort.samples) {
    const double seen = (failure.count - 1) / in_seconds(failure.until - failure.since);
    // The trace keeps only so many from one reading to the next.
    return seen < 50 || failure.interval <= Nanos(0) ? seen : 1 / in_seconds(failure.interval);
  }
  const bool is_counted = failure.syscall.find("read") != std::string::npos ||
                          failure.syscall.find("write") != std::string::npos;
  if (is_counted && (effort.bytes_read + effort.bytes_written) * 10 < effort.io_calls &&
      effort.span > Nanos(0)) {
    return static_cast<double>(effort.io_calls) / in_seconds(effort.span);
  }
  return failure.interval > Nanos(0) ? 1 / in_seconds(failure.interval) : 0;
}

bool does_nothing_else(const Suspect& suspect, const Retry& retry, size_t failures) {
  constexpr size_t kMostFailures = 3;  // more is a search along a path
  const DescriptorCensus& census = suspect.process.facts.census;
  const auto awaits_work = [](const Channel& channel) {
    return channel.watched && (channel.role != SocketRole::plain ||
                               channel.kind == ObjectKind::terminal || channel.name == "inotify");
  };
  // One that wants to open the file may well read its settings too.
  const bool only_asks = !retry.failure.syscall.starts_with("open");
  constexpr uint64_t kLongestLine = 300;
  const uint64_t lines = kLongestLine * retry.failure.count;
  // A lock file may name its owner.
  const bool inspects = std::ranges::count(suspect.process.facts.calls, CallTally::kInspected,
                                           &CallTally::result) > 0;
  // It may log each failure. But many make sure of their folder, or look for a sign to pause,
  // before each piece of work that goes to a file.
  const auto is_output = [&](const FileProgress& file) {
    const auto is_standard = [&](const Channel& one) {
      return one.fd <= 2 && one.name == file.name;
    };
    return file.written && std::ranges::none_of(census.channels, is_standard);
  };
  const bool makes_output = retry.failure.syscall.starts_with("mkdir") ||
                            (only_asks && std::ranges::any_of(census.files, is_output));
  const auto has_work = [&](const Thread* thread) {
    if (std::ranges::count(retry.threads, thread) > 0) {
      constexpr Nanos kLongestTry = std::chrono::milliseconds(1);
      const Effort effort(thread->runs);
      return effort.bytes_read > (inspects ? lines : 0) ||
             effort.bytes_written > (makes_output ? 0 : lines) ||
             (effort.cpu > kLongestTry * retry.failure.count && tries_a_second(retry) < 50);
    }
    const Run& last = thread->runs.back();
    return reaches_program(suspect.profile, last.stack) &&
           suspect.waits.of(*thread, last).kind != WaitKind::child &&
           Effort(thread->runs).cpu > Nanos(0);
  };
  const auto opens_each_round = [&](const CallTally& other) {
    return other.tid == retry.failure.tid && other.syscall.starts_with("open") &&
           (only_asks || !other.object.empty()) && other.result == CallTally::kSomeData &&
           other.count * 2 >= retry.failure.count;
  };
  if (std::ranges::any_of(suspect.process.facts.calls, opens_each_round)) return false;
  // With no place in the program, it may be a library's way to watch a file, as `statx` is libuv's.
  if ((retry.failure.object.empty() || retry.failure.syscall == "statx") &&
      !reaches_program(suspect.profile, retry.threads[0]->runs.back().stack))
    return false;
  return failures <= kMostFailures && retry.failure.count >= 3 && census.live_children == 0 &&
         std::ranges::none_of(census.channels, awaits_work) &&
         std::ranges::none_of(suspect.threads, has_work);
}

// A command in a pipeline whose reader has ended, and that ignores SIGPIPE.
bool loses_all_output(const DescriptorCensus& census, const CallTally& failure) {
  const Channel* input = census.channel(STDIN_FILENO);
  const Channel* output = census.channel(STDOUT_FILENO);
  return failure.result == "EPIPE" && output != nullptr && output->name == failure.object &&
         input != nullptr && input->kind == ObjectKind::pipe &&
         std::ranges::none_of(census.files, &FileProgress::written) &&
         std::ranges::count(census.channels, ObjectKind::socket, &Channel::kind) == 0;
}

bool is_in_vain(const Suspect& suspect, const Retry& retry, size_t failures) {
  const Thread& thread = *retry.threads[0];
  const auto reaches_another = [](const CallTally* other) {
    return other->by_children && other->result == CallTally::kSomeData && other->count > 1 &&
           parse_integer<uint16_t>(port_of(other->object));
  };
  if (retry.failure.by_children &&
      std::ranges::any_of(recent_calls(suspect, thread), reaches_another))
    return false;
  const auto progress = progress_of(suspect, thread, thread.runs);
  const Effort effort(thread.runs);
  const bool never_rests = effort.running * 10 >= effort.samples * 8;
  if (is_routine(retry.failure)) return never_rests && !progress;
  // It may well log each failure.
  const bool takes_input = progress && progress->takes_input;
  if (is_an_answer(retry.failure)) {
    return never_rests ? !takes_input && !(progress && retry.failure.syscall.starts_with("mkdir"))
                       : does_nothing_else(suspect, retry, failures);
  }
  // A server's one client may be the cause of its failure, but not of what the machine runs out of.
  constexpr std::string_view kShortages[] = {"ENOSPC", "EDQUOT", "EMFILE", "ENFILE",
                                             "ENOMEM", "EROFS",  "EIO"};
  return std::ranges::count(kShortages, retry.failure.result) > 0 ||
         retry.failure.syscall == "connect" || !takes_input ||
         loses_all_output(suspect.process.facts.census, retry.failure);
}

std::string pace_words(double rate) {
  if (!(rate > 0 && rate < 1e12)) return "without rest";
  if (rate < 1.5)
    return "every " + duration_words(Nanos(static_cast<int64_t>(std::min(1e9 / rate, 1e18))));
  const double unit = std::pow(10, std::max(std::floor(std::log10(rate)) - 1, 0.0));
  return fmt::format("about {} times a second",
                     grouped_digits(static_cast<uint64_t>(std::round(rate / unit) * unit)));
}

// Who has the lock, or what has used up the descriptors.
std::string reason_words(const Suspect& suspect, const CallTally& failure) {
  const DescriptorCensus& census = suspect.process.facts.census;
  if (failure.result == "EMFILE") return pile_words(census, false);
  for (const Channel& channel : census.channels) {
    if (channel.name != failure.object || channel.kind != ObjectKind::file ||
        channel.far.peers.empty())
      continue;
    return fmt::format(" {} (pid {}) holds the lock.", channel.far.peers[0].name,
                       channel.far.peers[0].pid);
  }
  return "";
}

Finding retry_finding(const Suspect& suspect, const Retry& retry) {
  const Profile& profile = suspect.profile;
  const CallTally& failure = retry.failure;
  const Thread& thread = *retry.threads[0];
  const Loop loop = find_loop(profile, thread.runs, true);
  const double rate = tries_a_second(retry);
  const std::string target =
      failure.object.empty() ? ""
                             : (failure.syscall == "connect" ? " to " : " on ") + failure.object;
  const std::string tries =
      fmt::format("{}{} {}, and each fails with {}{}", failure.syscall, target, pace_words(rate),
                  failure.result, errno_words(failure.result));
  const std::string place = user_place(profile, loop.commonest);

  Finding finding = suspect.finding(FindingKind::retry, retry.threads);
  finding.stuck = retry.threads;
  // The samples of one that rests between its tries show that rest, and not the call.
  const Effort effort(thread.runs);
  const bool rests = !place.empty() && effort.running * 2 < effort.samples;
  const bool many = retry.threads.size() > 1;
  finding.gist = rests ? fmt::format("rests{} between calls of {}", place, tries)
                       : fmt::format("calls{} {}", place, tries);
  finding.text = fmt::format("Retry loop: {}{} {} {}.{}", thread_words(profile, retry.threads),
                             rests ? fmt::format(", between rests{},", place) : place,
                             many ? "call" : "calls", tries, reason_words(suspect, failure));
  if (failure.by_children) {
    finding.gist = fmt::format("starts commands{} that call {}", place, tries);
    finding.text = fmt::format("Retry loop: {}{} starts commands that call {}.",
                               thread_words(profile, retry.threads), place, tries);
  }
  finding.facts = {{"syscall", failure.syscall}, {"errno", failure.result}};
  if (!failure.object.empty()) finding.facts.push_back({"object", failure.object});
  if (rate > 0 && rate < 1e12)
    finding.facts.push_back({"per_second", std::round(rate * 100) / 100});
  if (const Frame* frame = user_frame(profile, loop.commonest))
    finding.facts.push_back({"function", frame->function});
  finding.stacks = {{"retries", thread.tid, loop.commonest}};
  return finding;
}

}  // namespace

void find_retries(const Suspect& suspect, Findings& findings) {
  if (suspect.came_and_went() || suspect.span() < std::chrono::milliseconds(400)) return;
  const std::vector<Retry> retries = repeated_failures(suspect);
  ThreadList told;
  for (const Retry& retry : retries) {
    const Thread& thread = *retry.threads[0];
    if (std::ranges::count(told, &thread) > 0 || !is_in_vain(suspect, retry, retries.size()))
      continue;
    if (!polled_wait(suspect.profile, thread.runs.back().stack).empty()) continue;
    told.insert(told.end(), retry.threads.begin(), retry.threads.end());
    findings.push_back(retry_finding(suspect, retry));
  }
}

}  // namespace hotstack
