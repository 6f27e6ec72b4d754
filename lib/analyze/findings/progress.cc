#include "analyze/findings/progress.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_set>
#include <utility>

#include "analyze/stacks/call_paths.h"
#include "analyze/stacks/own_frames.h"
#include "os/parse.h"

namespace hotstack {
namespace {

// Less than this is a heartbeat or a log line, unless it comes from the thread in question.
constexpr double kLeastBulkRate = 50 << 10;

bool is_input(const CallTally& tally) {
  return tally.syscall.find("read") != std::string::npos || tally.syscall.starts_with("recv") ||
         tally.syscall == "sendfile";
}

std::string rate_words(double bytes_per_second) {
  const auto bytes = static_cast<uint64_t>(std::min(bytes_per_second, 1e18));
  return (bytes < 1024 ? counted(bytes, "byte") : size_words(bytes)) + " a second";
}

std::optional<Headway> file_progress(const Process& process, bool input_only) {
  // A forked child shares the positions of its parent's files.
  const std::vector<Usage>& usage = process.facts.usage;
  if (process.facts.disposition.forked && !usage.empty() && usage.front().io == usage.back().io)
    return std::nullopt;
  std::vector<FileProgress> files = process.facts.census.files;
  std::erase_if(files, [](const FileProgress& file) { return file.bytes_per_second == 0; });
  auto file = std::ranges::find(files, false, &FileProgress::written);
  if (file == files.end() && !input_only) file = files.begin();
  if (file == files.end()) return std::nullopt;
  std::string words = fmt::format("{} {} at {}", file->written ? "writes" : "reads", file->name,
                                  rate_words(static_cast<double>(file->bytes_per_second)));
  if (!file->written && file->position < file->size) {
    words += fmt::format(" and is {:.0f}% through", percent_of(static_cast<double>(file->position),
                                                               static_cast<double>(file->size)));
    const uint64_t seconds = (file->size - file->position) / file->bytes_per_second;
    if (seconds >= 60 && seconds < 1'000'000'000)
      words += fmt::format(", with {} to go", duration_words(std::chrono::seconds(seconds)));
  }
  return Headway{words, !file->written};
}

// The least that the counter rose in a second, in either half of the time from `since` on.
template <class Counter>
double steady_rise(const Process& process, Nanos since, const Counter& counter) {
  const std::vector<Usage>& usage = process.facts.usage;
  const auto first = std::ranges::lower_bound(usage, since, {}, &Usage::time);
  if (usage.end() - first < 3) return 0;
  const auto rate = [&](const Usage& from, const Usage& to) {
    const double rise = static_cast<double>(counter(to)) - static_cast<double>(counter(from));
    return to.time > from.time ? rise / in_seconds(to.time - from.time) : 0;
  };
  const Usage& middle = first[(usage.end() - first) / 2];
  return std::min(rate(*first, middle), rate(middle, usage.back()));
}

bool has_pipe_to_itself(const Process& process) {
  std::set<std::string_view> pipes;
  return std::ranges::any_of(process.facts.census.channels, [&](const Channel& one) {
    return one.kind == ObjectKind::pipe && one.fd > 2 && !pipes.insert(one.name).second;
  });
}

std::optional<Headway> own_traffic(const Suspect& suspect, const Thread& thread,
                                   std::span<const Run> runs) {
  const Nanos middle = runs.front().start + (runs.back().end() - runs.front().start) / 2;
  Effort late(runs.subspan(std::ranges::lower_bound(runs, middle, {}, &Run::end) - runs.begin()));
  const double seconds = std::max(in_seconds(late.span), 0.1);
  std::array<std::optional<bool>, 2> hollow;  // of output and of input
  bool on_sockets = false;
  bool in_vain = false;
  for (const CallTally* tally : recent_calls(suspect, thread)) {
    if (tally->syscall.empty() || tally->syscall == "connect") continue;
    in_vain = in_vain || tally->result.starts_with('E');
    if (tally->result.starts_with('E') || tally->object.empty()) continue;
    std::optional<bool>& all = hollow[is_input(*tally) ? 1 : 0];
    all = all.value_or(true) && is_bottomless(tally->object);
    on_sockets =
        on_sockets || (tally->object == "a socket" && (!tally->result.empty() || !in_vain));
  }
  // Threads wake each other with a word of 8 bytes, or with one byte through a pipe.
  if (!hollow[0] && !hollow[1] && late.bytes_read + late.bytes_written <= 8 * late.io_calls &&
      !file_progress(suspect.process, false) &&
      (late.bytes_read + late.bytes_written >= 4 * late.io_calls ||
       has_pipe_to_itself(suspect.process))) {
    hollow = {true, true};
  }
  if (hollow[0] == true) late.bytes_written = 0;
  if (hollow[1] == true) late.bytes_read = 0;
  if (on_sockets &&
      (!in_vain || suspect.process.facts.census.active_connections > 0 || late.bytes_read > 0)) {
    return Headway{"exchanges data with its peers", true};
  }
  // Going through one file again and again consumes nothing, and one line in a log is no output.
  const ProcessFacts& facts = suspect.process.facts;
  const auto is_reread = [&](const FileProgress& file) {
    return file.bytes_per_second == 0 && late.bytes_read / 4 > file.size;
  };
  if (std::ranges::any_of(facts.census.files, is_reread)) late.bytes_read = 0;
  const bool recurs =
      facts.usage.size() < 3 || steady_rise(suspect.process, runs.front().start,
                                            [](const Usage& usage) { return usage.io; }) > 0;
  const bool is_bulk =
      static_cast<double>(late.bytes_read + late.bytes_written) > kLeastBulkRate * seconds;
  if (late.bytes_read + late.bytes_written == 0 || !(recurs || is_bulk)) return std::nullopt;
  if (auto file = file_progress(suspect.process, late.bytes_read > 0)) return file;
  const bool reads = late.bytes_read > 0;
  const auto bytes = static_cast<double>(reads ? late.bytes_read : late.bytes_written);
  return Headway{fmt::format("{} {}", reads ? "reads" : "writes", rate_words(bytes / seconds)),
                 reads};
}

// A runtime tells only of a thread's latest wait, so the earlier ones go by their stacks.
bool passes_future(const Profile& profile, StackId stack) {
  for (const FrameId id : profile.stacks.frames(stack)) {
    const Frame& frame = profile.frames[id];
    if (!is_language(frame.kind)) continue;
    if (frame.role == FrameRole::program) break;
    if (has_word(frame.function, "future")) return true;
  }
  return false;
}

bool waits_to_be_woken(const Profile& profile, const Run& run) {
  const KernelCall& call = profile.calls[run.call];
  return is_waiting(run.state) && call.syscall == "futex" && call.arguments[3] == 0;
}

// Whether a timer or some input keeps waking a thread, which may then wake others.
bool is_driven_from_outside(const Suspect& suspect) {
  const Profile& profile = suspect.profile;
  return std::ranges::any_of(suspect.threads, [&](const Thread* thread) {
    const auto wakes_by_itself = [&](const Run& run) {
      return is_waiting(run.state) && run.cpu_time > Nanos(0) && !waits_to_be_woken(profile, run) &&
             (kind_of_call(profile.calls[run.call].syscall) == WaitKind::events ||
              reaches_program(profile, run.stack));
    };
    return std::ranges::any_of(thread->runs, wakes_by_itself);
  });
}

// A wait with no timeout ends only if the result has come.
bool delivers_results(const Suspect& suspect) {
  const bool only_workers_wake = !is_driven_from_outside(suspect);
  return std::ranges::any_of(suspect.threads, [&](const Thread* thread) {
    const auto awaits_result = [&](const Run& run) {
      return run.bytes_written > 0 && waits_to_be_woken(suspect.profile, run) &&
             (only_workers_wake || has_word(suspect.waits.of(*thread, run).what, "future") ||
              passes_future(suspect.profile, run.stack));
    };
    return std::ranges::any_of(thread->runs, awaits_result) &&
           own_traffic(suspect, *thread, thread->runs);
  });
}

// A loop comes round to the same functions, and a compiler or a solver goes on to others.
bool reaches_new_code(const Profile& profile, std::span<const Run> runs) {
  const Nanos from = runs.back().end() - (runs.back().end() - runs.front().start) / 3;
  std::unordered_set<StackId> stacks;
  std::unordered_set<FrameId> frames;
  std::set<std::string_view> functions;
  uint64_t samples = 0;
  uint64_t novel = 0;
  for (const Run& run : runs) {
    const bool is_late = run.start >= from;
    samples += is_late ? run.count : 0;
    if (!stacks.insert(run.stack).second) continue;
    bool is_new = false;
    for (const FrameId id : profile.stacks.frames(run.stack)) {
      if (!frames.insert(id).second) continue;
      const Frame& frame = profile.frames[id];
      if (frame.inlined || is_plumbing(profile, frame)) continue;
      is_new = functions.insert(frame.function).second || is_new;
    }
    novel += is_late && is_new ? 1 : 0;
  }
  return novel >= 8 && novel * 8 >= samples;
}

}  // namespace

bool is_bottomless(std::string_view object) {
  constexpr std::string_view kNames[] = {"/dev/zero", "/dev/urandom", "/dev/random", "/dev/null",
                                         "/proc/",    "/sys/",        "[eventfd]",   "[timerfd]"};
  return std::ranges::any_of(kNames, [&](auto name) { return object.starts_with(name); });
}

Effort::Effort(std::span<const Run> runs) {
  if (runs.empty()) return;
  // The first sample has none before it to count CPU time from, unless the thread was known.
  span = runs.back().end() - runs.front().start - runs.back().period;
  for (const Run& run : runs) {
    cpu += run.cpu_time;
    system += run.system_time;
    samples += run.count;
    if (run.state == ThreadState::running) running += run.count;
    io_calls += run.io_calls;
    bytes_read += run.bytes_read;
    bytes_written += run.bytes_written;
  }
}

double Effort::cpu_percent() const {
  return std::min(100.0, percent_of(in_seconds(cpu), in_seconds(span)));
}

double Effort::kernel_percent() const {
  return std::min(100.0, percent_of(in_seconds(system), in_seconds(cpu)));
}

std::vector<const CallTally*> recent_calls(const Suspect& suspect, const Thread& thread) {
  std::vector<const CallTally*> tallies;
  for (const CallTally& tally : suspect.process.facts.calls) {
    if (tally.tid == thread.tid && tally.until >= suspect.end - suspect.span() / 2)
      tallies.push_back(&tally);
  }
  return tallies;
}

bool recurs_to_the_end(const Suspect& suspect, const CallTally& tally) {
  const Nanos span = tally.until - tally.since;
  if (tally.count < 2 || span < std::min<Nanos>(suspect.span() / 3, std::chrono::seconds(3)))
    return false;
  // A thread is traced only now and then, and a script's children all the time.
  const Nanos unseen = std::chrono::milliseconds(tally.by_children ? 800 : 2000);
  return suspect.end - tally.until <= std::max<Nanos>(span / (tally.count - 1) * 2, unseen);
}

std::optional<Headway> progress_of(const Suspect& suspect, const Thread& thread,
                                   std::span<const Run> runs) {
  if (auto own = own_traffic(suspect, thread, runs)) return own;
  const Process& process = suspect.process;
  const Nanos since = runs.front().start;
  const auto count_runs = [&](const auto& test) { return std::ranges::count_if(runs, test); };
  const bool serves = process.facts.census.active_connections > 0;
  const bool polls =
      count_runs([&](const Run& run) {
        return run.end() > suspect.end - suspect.span() / 2 &&
               kind_of_call(suspect.profile.calls[run.call].syscall) == WaitKind::events;
      }) > 0;
  const bool hands_over = count_runs([](const Run& run) { return is_waiting(run.state); }) >= 2;
  if (serves && (polls || hands_over)) return Headway{"exchanges data with its peers", true};

  // A worker does no input or output of its own. In a server, though, the others go on without it.
  const Effort effort(runs);
  const double own_rate = static_cast<double>(effort.bytes_read + effort.bytes_written) /
                          std::max(in_seconds(effort.span), 0.1);
  const double rate = steady_rise(process, since, [](const Usage& usage) { return usage.io; });
  if (!serves) {
    if (!suspect.delivers_results) suspect.delivers_results = delivers_results(suspect);
    if (*suspect.delivers_results) return Headway{"hands output to a thread that writes it"};
    if (auto file = file_progress(process, true)) return file;
    if (rate >= kLeastBulkRate + 2 * own_rate) {
      const bool has_children = process.facts.census.live_children > 0;
      return Headway{(has_children ? "and its children move " : "moves ") + rate_words(rate)};
    }
  }
  const double mapped = steady_rise(process, since, [](const Usage& usage) {
    return usage.resident - std::min(usage.resident, usage.memory);
  });
  if (mapped >= 20 * kLeastBulkRate)
    return Headway{"reads mapped files at " + rate_words(mapped), true};
  if (reaches_new_code(suspect.profile, runs)) return Headway{"keeps reaching new code"};
  return std::nullopt;
}

std::optional<Headway> progress_of(const Suspect& suspect) {
  constexpr double kLeastCpuPercent = 0.5;
  constexpr size_t kMostThreads = 8;
  if (suspect.is_brief()) return std::nullopt;
  if (auto file = file_progress(suspect.process, true)) return file;
  std::vector<std::pair<Nanos, const Thread*>> busiest;
  for (const Thread* thread : suspect.threads) {
    const Effort effort(thread->runs);
    const bool moves_bulk = static_cast<double>(effort.bytes_read + effort.bytes_written) >=
                            kLeastBulkRate * std::max(in_seconds(effort.span), 0.1);
    if (effort.cpu_percent() >= kLeastCpuPercent || moves_bulk)
      busiest.emplace_back(effort.cpu, thread);
  }
  std::ranges::sort(busiest, std::greater());
  busiest.resize(std::min(busiest.size(), kMostThreads));
  for (const auto& [cpu, thread] : busiest) {
    if (auto progress = progress_of(suspect, *thread, thread->runs)) return progress;
  }
  if (suspect.process.facts.census.active_connections == 0) return std::nullopt;
  return Headway{"exchanges data with its peers", true};
}

std::string polled_wait(const Profile& profile, StackId stack) {
  std::string found;
  bool is_leaf = true;
  for (const FrameId id : profile.stacks.frames(stack)) {
    const Frame& frame = profile.frames[id];
    const std::string& name = frame.function;
    const bool of_cuda = name.starts_with("cu") && (name.find("Synchronize") != name.npos ||
                                                    name.find("Memcpy") != name.npos);
    const bool waits = of_cuda || interface_of(profile, frame, {}) == Interface::mpi;
    if (!is_leaf && !waits) continue;
    if (is_system_frame(profile, frame) && !name.starts_with("__kmp")) continue;
    const std::string_view module =
        frame.module == ModuleId::none ? "" : base_name(profile.modules[frame.module].path);
    const bool of_openmp = module.starts_with("libgomp") || module.starts_with("libomp") ||
                           module.starts_with("libiomp") || name.starts_with("gomp_") ||
                           name.starts_with("__kmp");
    if (std::exchange(is_leaf, false) && of_openmp) return "OpenMP";
    if (waits) found = name;
  }
  return found.starts_with("PMPI_") ? found.substr(1) : found;
}

std::string caller_of_polled_wait(const Profile& profile, StackId stack) {
  const std::string wait = polled_wait(profile, stack);
  const std::vector<FrameId> frames = profile.stacks.frames(stack);
  const auto entry = std::find_if(frames.rbegin(), frames.rend(), [&](FrameId id) {
    const std::string& name = profile.frames[id].function;
    return wait == "OpenMP" ? name.starts_with("gomp_") && name != "gomp_thread_start"
                            : name.ends_with(wait);
  });
  const Frame* caller = user_frame(profile, {entry.base(), frames.end()});
  return caller == nullptr ? "" : " in " + frame_words(*caller);
}

}  // namespace hotstack
