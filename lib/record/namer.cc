#include "record/namer.h"

#include <fmt/core.h>

#include "symbolize/module_namer.h"

namespace hotstack {
namespace {

constexpr Nanos kNamingPatience = std::chrono::milliseconds(700);

}  // namespace

struct Namer::NamedModule {
  std::shared_ptr<const ModuleSource> source;
  std::shared_ptr<Hazard> hazard;
  std::optional<ModuleNamer> namer;
};

void Namer::ask(Request request) {
  const std::lock_guard lock(mutex_);
  if (done_) return;
  requests_.push_back(std::move(request));
  if (requests_.size() == 1) wake_.post();
}

void Namer::finish(std::function<void()> done) {
  const std::lock_guard lock(mutex_);
  done_ = std::move(done);
  wake_.post();
}

void Namer::run() {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (requests_.empty()) {
      if (done_) break;
      lock.unlock();
      wake_.wait();
      continue;
    }
    const Request request = std::move(requests_.front());
    requests_.pop_front();
    lock.unlock();
    answer(request);
  }
  for (const auto& [source, module] : modules_) {
    if (!module->hazard->tripped()) continue;
    const char* cause = module->hazard->crashed() ? "it is damaged" : "reading it did not return";
    outbox_.send(message::Warning{fmt::format("{} lacks names: {}", source->path, cause)});
  }
  done_();
}

void Namer::answer(const Request& request) {
  if (!request.module) {
    if (!kernel_) kernel_.emplace(read_file("/proc/kallsyms").value_or(""));
    const std::string function(kernel_->function_at(request.address));
    if (function.empty()) return;
    outbox_.send(
        message::PlaceNamed{request.place, {{.function = function, .kind = FrameKind::kernel}}});
    return;
  }

  FileHazards& filesystem = filesystems_.try_emplace(request.device, kNamingPatience).first->second;
  std::shared_ptr<NamedModule>& module = modules_[request.module];
  if (!module) module.reset(new NamedModule{request.module, filesystem.add_file()});
  if (module->hazard->stuck() || filesystem.stalled()) return;
  std::vector<Frame> frames = guarded(module, *module->hazard, [&](NamedModule& named) {
    if (!named.namer) named.namer.emplace(*named.source);
    return named.namer->name(request.address);
  });
  outbox_.send(message::PlaceNamed{request.place, std::move(frames)});
  for (std::string& text : module->namer->take_warnings()) {
    outbox_.send(message::Warning{std::move(text)});
  }
}

}  // namespace hotstack
