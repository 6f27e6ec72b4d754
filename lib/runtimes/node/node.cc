#include "runtimes/node/node.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "os/parse.h"
#include "runtimes/node/frame_namer.h"
#include "runtimes/node/heap_use.h"

namespace hotstack::nodejs {
namespace {

class V8 final : public Runtime {
 public:
  V8(RuntimeHost& host, MappedModule& module, Layout layout)
      : host_(host),
        layout_(std::move(layout)),
        builtins_(host, module),
        heap_fields_(find_heap_fields(host.memory(), module)) {}

  std::optional<Step> step(pid_t /*tid*/, const Snapshot& /*snapshot*/, const RawFrame& frame,
                           CodeMap& code, StackReader& stack) override {
    if (frame.found == Found::registers) own_.clear();
    const Address at = frame.code.inside();
    const bool generated = code.is_generated(at);
    if (!generated && (code.rule_at(at) != nullptr || !builtins_.is_in_file(at))) return {};
    const bool is_builtin = !generated || builtins_.original_of(at);
    auto step = step_out_of_v8(frame, is_builtin, code, stack);
    if (step) own_.insert(frame.registers.sp());
    return step;
  }

  void describe(MixedStack& stack) override {
    const V8Frames own = std::exchange(own_, {});
    if (own.empty()) return;
    Isolate& isolate = isolates_.try_emplace(stack.tid, host_, layout_).first->second;
    for (const MixedFrame& frame : stack.frames) {
      const auto root = frame.raw.registers.get(kRootRegister);
      if (!root || !own.contains(frame.raw.registers.sp())) continue;
      isolate.address = Address{*root} - kRootRegisterBias;
    }
    // What fails every time must not cost the thread more stops for each sample.
    constexpr int kMostRetries = 2;
    if (name_frames(host_, isolate, builtins_, own, stack)) {
      isolate.failures = 0;
    } else if (isolate.failures < kMostRetries) {
      ++isolate.failures;
      stack.try_again = true;
    }
  }

  // Of the isolate that is nearest to its limit.
  std::optional<HeapUse> heap() override {
    const auto fullness = [](const HeapUse& use) {
      return static_cast<double>(use.used) /
             static_cast<double>(use.most > 0 ? use.most : UINT64_MAX);
    };
    std::optional<HeapUse> fullest;
    for (auto& [tid, isolate] : isolates_) {
      if (!heap_fields_ || isolate.address == Address{}) continue;
      if (auto now = heap_use(host_.memory(), *heap_fields_, isolate.address)) isolate.use = now;
      const std::optional<HeapUse>& use = isolate.use;
      if (use && (!fullest || fullness(*use) > fullness(*fullest))) fullest = use;
    }
    return fullest;
  }

  void check() override {}

  void forget(pid_t tid) override {
    if (isolates_.erase(tid) > 0) builtins_.forget_copies();
  }

 private:
  RuntimeHost& host_;
  const Layout layout_;
  Builtins builtins_;
  const std::optional<HeapFields> heap_fields_;
  V8Frames own_;  // in the latest unwinding
  std::unordered_map<pid_t, Isolate> isolates_;
};

bool is_node_file(std::string_view name) {
  return name == "node" || name == "nodejs" || name.starts_with("libnode.");
}

std::unique_ptr<Runtime> detect(RuntimeHost& host, MappedModule& module) {
  if (!module.is_program() && !is_node_file(base_name(module.path()))) return nullptr;
  if (!module.symbol("v8dbg_SmiTag")) return nullptr;
  auto layout = read_layout(host.memory(), module);
  if (auto* known = std::get_if<Layout>(&layout)) {
    return std::make_unique<V8>(host, module, std::move(*known));
  }
  // Nothing can be read of a process that has ended.
  if (!host.memory().read<uint8_t>(module.code().start)) return nullptr;
  host.warn(fmt::format(
      "cannot read JavaScript frames: {} {}; node --perf-basic-prof names compiled functions",
      module.path(), std::get<std::string>(layout)));
  return nullptr;
}

// On the thread of the isolate, or in a job that helps it.
bool is_of_collector(std::string_view name) {
  constexpr std::string_view kStarts[] = {"Heap::CollectGarbage",
                                          "IncrementalMarking::",
                                          "ConcurrentMarking::",
                                          "MarkCompactCollector::",
                                          "Scavenger",
                                          "Sweeper::",
                                          "Evacuator::",
                                          "PageEvacuationJob::",
                                          "PointersUpdatingJob::"};
  const auto leave = [&](std::string_view scope) {
    const bool inside = name.starts_with(scope);
    if (inside) name.remove_prefix(scope.size());
    return inside;
  };
  if (!leave("v8::internal::")) return false;
  leave("(anonymous namespace)::");
  return std::ranges::any_of(kStarts, [&](auto start) { return name.starts_with(start); });
}

void classify(Frame& frame, std::string_view module) {
  const std::string& name = frame.function;
  const auto begins = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](auto start) { return name.starts_with(start); });
  };
  if (frame.kind == kJavaScriptFrame) {
    frame.shows_file = !frame.file.empty();
    frame.garbage = Garbage::any;
    if (frame.file.empty() || frame.file.starts_with("node:")) frame.role = FrameRole::library;
    if (frame.file.find("/node_modules/") != frame.file.npos) frame.role = FrameRole::package;
    return;
  }
  // Debian and conda-forge have node's event loop in a library of its own.
  if (module.starts_with("libuv.")) frame.role = FrameRole::runtime;
  if (!is_node_file(module) && !begins({"v8::", "Builtins_", "[V8 builtin]"})) return;
  frame.role = is_of_collector(name) ? FrameRole::collector : FrameRole::runtime;
  frame.garbage = Garbage::any;
}

}  // namespace
}  // namespace hotstack::nodejs

const hotstack::Language hotstack::kNode{.name = "JavaScript",
                                         .detect = nodejs::detect,
                                         .classify = nodejs::classify,
                                         .spawning = {.function = "uv_spawn"}};
