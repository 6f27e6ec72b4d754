#include "walk/namer.h"

#include <fmt/format.h>
#include <malloc.h>

#include "os/limits/spare_memory.h"
#include "os/tasks/scheduling.h"

namespace hotstack {
namespace {

constexpr Nanos kRetryInterval = std::chrono::seconds(1);

}  // namespace

struct Namer::Generated {
  Hazard hazard{kNamingPatience};
  GeneratedNamer namer;
};

void Namer::ask(Request request) {
  const std::lock_guard lock(mutex_);
  if (done_) {
    if (const auto* answered = std::get_if<message::Answered>(&request)) sink_.report(*answered);
    return;
  }
  requests_.push_back(std::move(request));
  if (requests_.size() > 1) return;
  if (Clock::now() < steered_until_ && !std::exchange(steered_, true))
    steer_to_idle_cpu(thread_.id());
  wake_.post();
}

void Namer::finish(std::function<void()> done) {
  const std::lock_guard lock(mutex_);
  done_ = std::move(done);
  wake_.post();
}

void Namer::drop_caches() {
  to_drop_ = true;
  wake_.post();
}

void Namer::free_caches() {
  files_.drop_caches();
  kernel_.reset();
  malloc_trim(0);
}

// If a read blocks, the next thread tries once more. Pages that are not in memory are then left
// out.
void Namer::answer(ValueRequest request) {
  unfinished_ = request;
  answer_values(std::move(request), files_);
  unfinished_.reset();
}

void Namer::run() {
  if (auto request = std::exchange(unfinished_, std::nullopt))
    answer_values(std::move(*request), files_);
  for (;;) {
    if (to_drop_.exchange(false)) free_caches();
    std::unique_lock lock(mutex_);
    if (std::exchange(steered_, false)) run_on(-1);
    if (requests_.empty()) {
      if (done_) break;
      lock.unlock();
      if (generated_.empty()) {
        wake_.wait();
      } else if (Clock::now() < next_retry_) {
        wake_.wait_until(next_retry_);
      } else {
        next_retry_ = Clock::now() + kRetryInterval;
        retry_generated(GeneratedNamer::Try::again);
      }
      continue;
    }
    // A place on which this thread gets stuck is given up, but the front waits for its answer.
    const bool owed = std::holds_alternative<message::Answered>(requests_.front());
    Request request = owed ? requests_.front() : std::move(requests_.front());
    if (!owed) requests_.pop_front();
    lock.unlock();
    std::visit([this](auto& asked) { answer(std::move(asked)); }, request);
    lock.lock();
    if (owed) requests_.pop_front();
  }
  retry_generated(GeneratedNamer::Try::last);
  files_.finish();
  done_();
  // The worker stays for as long as its command runs.
  free_caches();
}

void Namer::answer(const KernelPlace& place) {
  // The file has no size. This is for a distribution's kernel with its modules.
  constexpr uint64_t kKernelSymbolsMemory = 32 << 20;
  if (!kernel_ && !may_spend_memory(kKernelSymbolsMemory)) return;
  if (!kernel_) kernel_.emplace(read_file("/proc/kallsyms").value_or(""));
  const std::string function(kernel_->function_at(place.address));
  if (function.empty()) return;
  sink_.report(
      message::PlaceNamed{place.place, {{.function = function, .kind = FrameKind::kernel}}});
}

void Namer::answer(const GeneratedPlace& place) {
  std::shared_ptr<Generated>& process = generated_[place.clues->process];
  if (!process) process = std::make_shared<Generated>();
  if (process->hazard.stuck()) return;
  const auto name = [&](Generated& generated) { return generated.namer.name(place); };
  for (const auto& named : guarded(process, process->hazard, name)) sink_.report(named);
}

void Namer::answer(const RuntimePlace& place) {
  if (place.hazard->stuck()) {
    return sink_.report(message::Warning{
        fmt::format("a language runtime's code lacks names: {}", describe_trip(*place.hazard))});
  }
  std::vector<Frame> frames =
      guarded(place.hazard, *place.hazard, [&](Hazard&) { return place.naming(); });
  if (!frames.empty()) sink_.report(message::PlaceNamed{place.place, std::move(frames)});
}

void Namer::answer(const message::Answered& answered) {
  retry_generated(GeneratedNamer::Try::again);
  files_.finish();
  sink_.report(answered);
}

void Namer::retry_generated(GeneratedNamer::Try which) {
  using Try = GeneratedNamer::Try;
  std::erase_if(generated_, [&](const auto& entry) {
    const auto& [access, process] = entry;
    const Try now = access->dir().status() ? which : Try::last;
    if (process->hazard.stuck()) {
      sink_.report(message::Warning{fmt::format("the generated code of process {} lacks names: {}",
                                                access->pid(), describe_trip(process->hazard))});
      return now == Try::last;
    }
    const auto retry = [now](Generated& generated) { return generated.namer.retry(now); };
    for (const auto& named : guarded(process, process->hazard, retry)) sink_.report(named);
    if (now == Try::again) return false;
    for (std::string& text : process->namer.warnings()) {
      sink_.report(message::Warning{std::move(text)});
    }
    return true;
  });
}

}  // namespace hotstack
