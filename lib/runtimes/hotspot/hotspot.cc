#include "runtimes/hotspot/hotspot.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "runtimes/hotspot/frame_namer.h"
#include "runtimes/hotspot/heap/heap_use.h"
#include "runtimes/hotspot/virtual/virtual_threads.h"
#include "runtimes/hotspot/waits/safepoints.h"
#include "runtimes/hotspot/waits/waits.h"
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
    jvm_->reclamation.prepare(plan);
  }

  std::optional<Step> step(pid_t tid, const Snapshot& snapshot, const RawFrame& frame,
                           CodeMap& code, StackReader& stack) override {
    if (!jvm_) {
      running_ = running_ || code.is_generated(frame.code.inside());
      if (!open()) return std::nullopt;
    }
    turn_to(tid, snapshot);
    return Walker(*jvm_, anchors_, snapshot, code, stack).step(frame);
  }

  void describe(MixedStack& stack) override {
    if (!jvm_) return;
    turn_to(stack.tid, stack.snapshot);
    if (stack.snapshot.source == Snapshot::Source::perf) jvm_->reclamation.read_counters();
    const bool named = name_frames(*jvm_, anchors_, stack);
    if (!named || jvm_->vm.changed) {
      // What fails every time must not cost the thread a dozen stops for each sample.
      constexpr int kMostRetries = 3;
      if (++retries_[stack.tid] <= kMostRetries) {
        stack.try_again = true;
      } else if (!named) {
        host_.warn(
            fmt::format("some Java methods of process {} failed hotstack's checks; a sample "
                        "that could not be taken again shows them without their names",
                        host_.pid()));
      }
    }
    if (!stack.try_again) retries_.erase(stack.tid);
    stack.thread_name = jvm_->threads.name_of(stack);
    waits_->note_stack(stack);
    if (stack.snapshot.state == ThreadState::running && safepoints_->is_held_up_by(stack.tid)) {
      stack.note = Note::holding("up a safepoint");
    }
  }

  std::optional<RuntimeWait> wait_of(pid_t tid, const KernelCall& /*call*/) override {
    return jvm_ ? waits_->of(tid) : std::nullopt;
  }

  void call_roll(TaskRoll& roll) override {
    if (!open()) return;
    current_ = {};
    virtual_threads_->call_roll(roll);
  }

  std::optional<HeapUse> heap() override {
    return open() ? heap_use(jvm_->vm, jvm_->flags) : std::nullopt;
  }

  void check() override {
    running_ = true;
    open();
  }

  void forget(pid_t tid) override {
    retries_.erase(tid);
    if (!jvm_) return;
    jvm_->threads.forget(tid);
    waits_->forget(tid);
  }

 private:
  // libjvm may be mapped and not yet initialized, so a failure is final only once the JVM runs.
  bool open() {
    if (jvm_ || given_up_ || (!running_ && Clock::now() < next_try_)) return jvm_ != nullptr;
    const auto libjvm = host_.module_at(home_);
    if (!libjvm) return false;
    const auto layout = read_layout(host_.memory(), *libjvm);
    if (const auto* known = std::get_if<Layout>(&layout)) {
      const auto local = [&](const char* name) {
        return libjvm->symbol(name).value_or(AddressRange{}).start;
      };
      jvm_ = std::make_unique<Jvm>(host_, *known, local("_ZN12StubCodeDesc5_listE"),
                                   local("_ZN14NMethodSweeper11_traversalsE"));
      waits_ = std::make_unique<Waits>(*jvm_);
      safepoints_ =
          std::make_unique<Safepoints>(*jvm_, local("_ZN20SafepointSynchronize6_stateE"),
                                       local("_ZN20SafepointSynchronize18_safepoint_counterE"));
      virtual_threads_ = std::make_unique<VirtualThreads>(*jvm_);
      return true;
    }
    next_try_ = Clock::now() + std::chrono::milliseconds(250);
    given_up_ = running_;
    if (given_up_) host_.warn("cannot read Java frames: the JVM " + std::get<std::string>(layout));
    return false;
  }

  void turn_to(pid_t tid, const Snapshot& snapshot) {
    if (current_ == std::pair(tid, snapshot.taken)) return;
    Vm& vm = jvm_->vm;
    ++vm.snapshot;
    vm.taken = snapshot.taken;
    vm.learned = vm.changed = false;
    anchors_.clear();
    if (const auto anchor = anchor_of(tid)) anchors_.add(*jvm_, *anchor, snapshot.memory);
    current_ = {tid, snapshot.taken};
  }

  std::optional<Address> anchor_of(pid_t tid) {
    const auto thread = jvm_->threads.find(tid);
    return thread ? std::optional(*thread + jvm_->vm.layout.thread.anchor) : std::nullopt;
  }

  RuntimeHost& host_;
  const Address home_;  // in libjvm's code
  std::unique_ptr<Jvm> jvm_;
  std::unique_ptr<Waits> waits_;  // these three come with `jvm_`
  std::unique_ptr<Safepoints> safepoints_;
  std::unique_ptr<VirtualThreads> virtual_threads_;
  bool running_ = false;  // as generated code on a stack shows
  bool given_up_ = false;
  Instant next_try_;
  std::pair<pid_t, Instant> current_;  // the snapshot that the anchors are of
  Anchors anchors_;
  std::unordered_map<pid_t, int> retries_;
};

}  // namespace
}  // namespace hotstack::hotspot

namespace hotstack {

static std::unique_ptr<Runtime> detect_hotspot(RuntimeHost& host, MappedModule& module) {
  if (module.path().find("/libjvm.so") == std::string::npos) return nullptr;
  return std::make_unique<hotspot::HotSpot>(host, module.code().start);
}

static void classify_java(Frame& frame, std::string_view module) {
  const auto begins = [](std::string_view text, std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](auto start) { return text.starts_with(start); });
  };
  const bool of_jvm = frame.kind == kJavaFrame ? begins(frame.function, {"java.", "jdk.", "sun."})
                      : frame.kind == FrameKind::jit
                          ? frame.function == "call_stub"
                          : module == "java" || begins(module, {"libjvm.", "libjava.", "libjli.",
                                                                "libnet.", "libnio."});
  if (!of_jvm) return;
  const std::string& name = frame.function;
  frame.garbage = Garbage::any;
  frame.role = FrameRole::runtime;
  if (begins(name, {"ObjectMonitor::enter", "ObjectMonitor::EnterI",
                    "java.util.concurrent.locks.ReentrantLock.lock"})) {
    frame.role = FrameRole::locking;
  }
  if (begins(name, {"GangWorker::", "WorkerThread::run", "GCTaskThread::", "ConcurrentGCThread::",
                    "VM_G1", "VM_GenCollect", "VM_ParallelGC", "VM_Serial"})) {
    frame.role = FrameRole::collector;
  }
}

const Language kHotSpot{.name = "Java",
                        .detect = detect_hotspot,
                        .classify = classify_java,
                        .spawning = {.function = "forkAndExec", .helper = "jspawnhelper"}};

}  // namespace hotstack
