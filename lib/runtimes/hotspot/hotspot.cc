#include "runtimes/hotspot/hotspot.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "runtimes/hotspot/frame_namer.h"
#include "runtimes/hotspot/walker.h"

namespace hotstack::hotspot {
namespace {

class HotSpot final : public Runtime {
 public:
  HotSpot(RuntimeHost& host, Address home) : host_(host), home_(home) {}

  void prepare(pid_t tid, CopyPlan& plan) override {
    if (!open()) return;
    if (const auto anchor = anchor_of(tid))
      plan.also.push_back({*anchor, *anchor + Anchors::kSize});
    if (const auto count = collection_count())
      plan.also.push_back({*count, *count + sizeof(uint32_t)});
  }

  std::optional<Step> step(pid_t tid, const Snapshot& snapshot, const Cursor& frame, CodeMap& code,
                           StackReader& stack) override {
    if (!jvm_) {
      met_generated_code_ = met_generated_code_ || code.is_generated(frame.code.inside());
      if (!open()) return std::nullopt;
    }
    turn_to(tid, snapshot);
    return Walker(*jvm_, anchors_, snapshot, code, stack).step(frame);
  }

  void describe(MixedStack& stack) override {
    if (!jvm_) return;
    turn_to(stack.tid, stack.snapshot);
    const bool named = name_frames(*jvm_, anchors_, stack);
    if (!named || jvm_->vm.changed || may_have_been_replaced(stack.snapshot)) {
      // What fails every time must not cost the thread a dozen stops for each sample.
      constexpr int kMostRetries = 3;
      if (++retries_[stack.tid] <= kMostRetries) {
        stack.try_again = true;
      } else if (!named) {
        host_.warn(
            fmt::format("some Java methods of process {} failed hotstack's checks, and are "
                        "shown without their names",
                        host_.pid()));
      }
    }
    if (!stack.try_again) retries_.erase(stack.tid);
    stack.thread_name = jvm_->threads.name_of(stack);
  }

  void forget(pid_t tid) override {
    retries_.erase(tid);
    if (jvm_) jvm_->threads.forget(tid);
  }

 private:
  // libjvm may be mapped and not yet initialized, so a failure is final only once the JVM runs.
  bool open() {
    if (jvm_ || given_up_ || (!met_generated_code_ && Clock::now() < next_try_))
      return jvm_ != nullptr;
    const auto libjvm = host_.module_at(home_);
    if (!libjvm) return false;
    const auto layout = read_layout(host_.memory(), *libjvm);
    if (const auto* known = std::get_if<Layout>(&layout)) {
      const auto stubs = libjvm->symbol("_ZN12StubCodeDesc5_listE");
      jvm_ = std::make_unique<Jvm>(host_, *known, stubs ? stubs->start : Address{});
      return true;
    }
    next_try_ = Clock::now() + std::chrono::milliseconds(250);
    given_up_ = met_generated_code_;
    if (given_up_) {
      host_.warn(
          fmt::format("cannot read Java frames: the JVM {}; to name its compiled methods, "
                      "first run: jcmd PID Compiler.perfmap",
                      std::get<std::string>(layout)));
    }
    return false;
  }

  void turn_to(pid_t tid, const Snapshot& snapshot) {
    if (current_ == std::pair(tid, snapshot.taken)) return;
    Vm& vm = jvm_->vm;
    ++vm.snapshot;
    vm.learned = vm.changed = false;
    anchors_.clear();
    if (const auto anchor = anchor_of(tid)) anchors_.add(*jvm_, *anchor, snapshot.memory);
    current_ = {tid, snapshot.taken};
  }

  std::optional<Address> anchor_of(pid_t tid) {
    const auto thread = jvm_->threads.find(tid);
    return thread ? std::optional(*thread + jvm_->vm.layout.thread.anchor) : std::nullopt;
  }

  std::optional<Address> collection_count() {
    const auto& layout = jvm_->vm.layout.heap;
    if (heap_ == Address{}) heap_ = host_.memory().pointer(layout.instance);
    return heap_ != Address{} ? std::optional(heap_ + layout.collections) : std::nullopt;
  }

  // What was known before a snapshot and is unchanged after it was true at it. What is read only
  // afterwards may have taken the place of something that was on the stack, but a class is unloaded
  // only by a collection that began after it left the stack.
  bool may_have_been_replaced(const Snapshot& snapshot) {
    const auto count = jvm_->vm.learned ? collection_count() : std::nullopt;
    if (!count) return false;
    const auto then = value_in<uint32_t>(snapshot.memory.bytes_at(*count, sizeof(uint32_t)));
    return then && then != host_.memory().read<uint32_t>(*count);
  }

  RuntimeHost& host_;
  const Address home_;  // in libjvm's code
  std::unique_ptr<Jvm> jvm_;
  bool met_generated_code_ = false;
  bool given_up_ = false;
  Instant next_try_;
  Address heap_;
  std::pair<pid_t, Instant> current_;  // the snapshot that the anchors are of
  Anchors anchors_;
  std::unordered_map<pid_t, int> retries_;
};

}  // namespace
}  // namespace hotstack::hotspot

namespace hotstack {

std::unique_ptr<Runtime> detect_hotspot(RuntimeHost& host, MappedModule& module) {
  if (module.path().find("/libjvm.so") == std::string::npos) return nullptr;
  return std::make_unique<hotspot::HotSpot>(host, module.code().start);
}

}  // namespace hotstack
