#include "heap/live_heap.h"

#include <fmt/format.h>

#include "end_requests.h"
#include "heap/reading.h"
#include "os/limits/inherited.h"
#include "os/parse.h"
#include "progress.h"

namespace hotstack {
namespace {

class LiveHeap {
 public:
  LiveHeap(std::vector<Target> targets, const RecordOptions& options)
      : targets_(std::move(targets)), options_(options) {
    const Share share(targets_, options_);
    if (!share.memory()) return;
    if (share.is_tight()) avoid_huge_pages();
    // Our two processes and their buffers need the rest.
    request_.most_memory = *share.memory() - std::min<uint64_t>(*share.memory(), 6 << 20);
    request_.out_of_memory = share.blame_memory("cannot keep track of so many blocks");
  }

  heap::Outcome run() {
    heap::Outcome outcome;
    std::optional<heap::Report> first;
    std::optional<heap::Report> middle;
    const Instant start = Clock::now();
    if (options_.duration > Nanos{}) {
      first = read(heap::Request::Scope::census);
      if (!first || !trouble_.empty()) throw Error(trouble_);
      middle = watch_growth(*first, outcome.allocations);
    }
    Nanos span = Clock::now() - start;
    std::optional<heap::Report> last = read(heap::Request::Scope::all);
    if (!last && middle) {
      last = std::exchange(middle, std::nullopt);
      span = middle_time_ - start;
    }
    if (!last) last = std::exchange(first, std::nullopt);
    if (!last) throw Error(trouble_);
    if (!trouble_.empty()) warnings_.push_back("leaks and damage were not checked: " + trouble_);
    if (first) {
      outcome.growth = heap::growth_between(*first, middle ? &*middle : nullptr, *last, span,
                                            outcome.allocations);
    }
    outcome.report = std::move(*last);
    std::ranges::move(warnings_, std::back_inserter(outcome.report.warnings));
    requests_.release();
    return outcome;
  }

 private:
  // Lets the probe work for a moment, and returns whether a signal has asked for the end.
  bool pause(int fd = -1) {
    const bool probing = probe_ && !probe_->finished();
    const bool signalled = (probing ? requests_.pump(*probe_) : requests_.wait(fd)) != 0;
    if (!signalled || Clock::now() - last_signal_ < EndRequests::kEcho) return false;
    last_signal_ = Clock::now();
    return true;
  }

  // Leaves in `trouble_` why it is not whole.
  std::optional<heap::Report> read(heap::Request::Scope scope) {
    request_.scope = scope;
    heap::Reading reading(targets_[0], request_);
    bool interrupted = false;
    while (!interrupted && !reading.pump()) {
      if (!reading.progress().empty()) progress_.show(reading.progress() + "; Ctrl-C ends it");
      interrupted = pause(reading.fd());
    }
    trouble_ = interrupted ? "the reading of the heap was interrupted" : reading.failure();
    return reading.report();
  }

  // Returns the census of half time, if it came to that.
  std::optional<heap::Report> watch_growth(const heap::Report& first,
                                           heap::Allocations& allocations) {
    const Instant start = Clock::now();
    const auto has_ended = [&] {
      const auto status = targets_[0].dir.status();
      return !status || status->process_ended();
    };
    const auto wait_until = [&](Nanos time) {
      while (Clock::now() < start + time) {
        progress_.show(fmt::format("Watching the heap grow: {:.1f} s of {:g}; Ctrl-C ends that",
                                   in_seconds(Clock::now() - start),
                                   in_seconds(options_.duration)));
        if (pause() || has_ended()) return false;
      }
      return true;
    };
    start_probe(std::string(base_name(first.malloc_file)));
    std::optional<heap::Report> middle;
    if (wait_until(options_.duration / 2)) {
      middle_time_ = Clock::now();
      middle = read(heap::Request::Scope::census);
      if (trouble_.empty()) wait_until(options_.duration);
    }
    end_probe(allocations);
    return middle;
  }

  void start_probe(const std::string& file) {
    RecordOptions options = options_;
    options.duration = {};
    options.rate = 20;  // how often new threads and libraries are looked for
    options.stops = StopPolicy::never;
    options.follow = false;
    // The loader has a malloc of its own.
    const std::string prefix = file.starts_with("libc") ? file + ":" : "";
    const auto on = [&](const char* function, std::vector<unsigned> size_arguments) {
      return ProbeRequest{prefix + function, false, std::move(size_arguments), true};
    };
    options.probes = {.requests = {on("malloc", {0}), on("calloc", {0, 1}), on("realloc", {1}),
                                   on("posix_memalign", {2})},
                      .alone = true};
    auto dir = targets_[0].dir.below(".");
    if (!dir) return;
    std::vector<Target> same;
    same.push_back({targets_[0].pid, std::move(*dir)});
    try {
      probe_.emplace(std::move(same), options);
    } catch (const Error& error) {
      warn_of_no_stacks(error.what());
    }
  }

  void warn_of_no_stacks(const std::string& why) {
    warnings_.push_back("the stacks that allocate are not known: " + why);
  }

  void end_probe(heap::Allocations& allocations) {
    if (!probe_) return;
    for (probe_->stop(); !probe_->finished();) {
      progress_.show("Naming frames; Ctrl-C skips the rest");
      if (pause()) probe_->abandon();
    }
    allocations = heap::allocations_in(probe_->profile());
    const auto was_on = [](const Probe& probe) { return probe.on > Nanos{}; };
    if (!probe_->failures().empty()) {
      warn_of_no_stacks(probe_->failures().back());
    } else if (std::ranges::none_of(allocations.profile.probes, was_on)) {
      warn_of_no_stacks("no symbol tells where malloc is; give the debug file with --debug-dir");
    }
    probe_.reset();
  }

  const std::vector<Target> targets_;
  const RecordOptions& options_;
  heap::Request request_;
  EndRequests requests_;
  Progress progress_;
  std::optional<Recorder> probe_;
  Instant last_signal_{};
  Instant middle_time_{};
  std::string trouble_;
  std::vector<std::string> warnings_;
};

}  // namespace

heap::Outcome examine_live_heap(std::vector<Target> targets, const RecordOptions& options) {
  return LiveHeap(std::move(targets), options).run();
}

}  // namespace hotstack
