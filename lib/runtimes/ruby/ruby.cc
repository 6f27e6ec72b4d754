#include "runtimes/ruby/ruby.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "arch/code_patterns.h"
#include "os/parse.h"
#include "runtimes/interpreter.h"
#include "runtimes/ruby/machine.h"
#include "runtimes/ruby/waits.h"

namespace hotstack::ruby {
namespace {

std::string unreadable_words(const std::string& path, std::string_view what) {
  return fmt::format(
      "{} is {}, so only its native frames are shown; hotstack reads the usual builds of Ruby 3.1 "
      "to 4.0",
      path, what);
}

// A reading of memory as it is now.
struct Present {
  explicit Present(const RuntimeHost& host) : target(host.memory()) {}

  const TargetMemory target;
  CopiedMemory copy;
  Reading reading{copy, target};
};

class CRuby final : public Interpreter {
 public:
  CRuby(RuntimeHost& host, MappedModule& home, const Layout& layout, EvalLoop loop)
      : Interpreter(host, "Ruby", std::move(loop)),
        path_(home.path()),
        code_(home.code()),
        layout_(layout),
        clues_(clues_in(home, host.memory())) {}

  std::optional<Step> step(pid_t /*tid*/, const Snapshot& /*snapshot*/, const RawFrame& frame,
                           CodeMap& code, StackReader& stack) override {
    return step_out_of_jit(frame, code_, code, stack);
  }

  void describe(MixedStack& stack) override {
    if (!is_readable()) {
      if (eval_from(stack, 0, loop_)) check();
      return;
    }
    Interpreter::describe(stack);
    hide_dispatch(stack.frames);
    if (const auto reader = known_reader(stack.tid)) describe_thread(reader->native(), stack);
  }

  // Before 3.3, one sleeping thread also watches a descriptor for signals.
  bool sleeps_in(std::string_view syscall) const override {
    return Runtime::sleeps_in(syscall) || syscall == "ppoll";
  }

  std::optional<RuntimeWait> wait_of(pid_t tid, const KernelCall& /*call*/) override {
    const auto reader = known_reader(tid);
    if (!reader) return std::nullopt;
    Present now(host_);
    return waits_.wait_of(*vm_, tid, *reader, now.reading, [&](Address thread) {
      const pid_t id = id_of(now.reading, thread);
      return id > 0 ? std::vector{static_cast<uint64_t>(id)} : std::vector<uint64_t>{};
    });
  }

  void check() override {
    if (!is_readable()) host_.warn(unreadable_words(path_, "an unusual build, or not yet running"));
  }

  void forget(pid_t tid) override {
    Interpreter::forget(tid);
    waits_.forget(tid);
  }

 private:
  // Asked each time until it is, since Ruby may be starting.
  bool is_readable() {
    if (vm_) return true;
    Present now(host_);
    vm_ = Vm::find(layout_, clues_, now.reading);
    if (vm_) list_threads();
    return vm_.has_value();
  }

  // After a fork, some versions leave the parent's id in the thread that has become the main one.
  pid_t id_of(Reading& reading, Address thread) {
    const pid_t noted = vm_->native_of(reading, thread).tid;
    const bool forked = main_is_leader_ && thread == vm_->main_thread(reading);
    return forked ? host_.inner_tid(host_.pid()) : noted;
  }

  void list_threads() {
    Present now(host_);
    decltype(readers_) readers;
    for (const Address thread : vm_->threads(now.reading)) {
      readers[id_of(now.reading, thread)] =
          std::make_shared<const FiberReader>(*vm_, vm_->native_of(now.reading, thread));
    }
    readers.erase(0);
    readers_ = std::move(readers);
  }

  std::shared_ptr<const FiberReader> known_reader(pid_t tid) {
    const auto found = readers_.find(host_.inner_tid(tid));
    return found == readers_.end() ? nullptr : found->second;
  }

  std::shared_ptr<const CallReader> reader_for(pid_t tid) override {
    return is_readable() ? known_reader(tid) : nullptr;
  }

  void look_again(const MixedStack& stack) override {
    constexpr int kRestPerSearch = 100;
    constexpr uint64_t kFreeSearches = 8;
    const Instant began = Clock::now();
    if (began < next_search_) return;
    const auto before = known_reader(stack.tid);
    list_threads();
    if (stack.tid == host_.pid() && !known_reader(stack.tid)) {
      main_is_leader_ = true;
      list_threads();
    }
    // Or a thread that cannot be read would have them all listed for each of its samples.
    const auto after = known_reader(stack.tid);
    const bool in_vain = !after || (before && before->native().thread == after->native().thread);
    if (in_vain && ++searches_in_vain_ % kFreeSearches == 0) {
      next_search_ = began + (Clock::now() - began) * kRestPerSearch;
    }
  }

  // A call gets its frame before the loop is entered for it, and loses that before it is left.
  void refine(std::vector<ScriptCall>& calls, Reading& /*reading*/,
              const MixedStack& stack) override {
    if (!is_complete(stack.end) || calls.size() > host_.max_depth()) return;
    const auto loops = std::ranges::count_if(
        stack.frames, [&](const MixedFrame& frame) { return loop_.runs(frame); });
    const auto entries = std::ranges::count(calls, true, &ScriptCall::enters_loop);
    if (entries + 1 == loops) calls.insert(calls.begin(), {.enters_loop = true});
    if (entries == loops + 1 && calls.front().enters_loop) calls.erase(calls.begin());
  }

  bool is_own(const MixedFrame& frame) const { return code_.contains(frame.raw.code.inside()); }

  // Ruby's own functions between two of its calls say no more than the names of its methods in C.
  // Below the innermost call they are kept, but for the code that runs that call.
  void hide_dispatch(std::span<MixedFrame> frames) {
    const auto has_calls = [](const MixedFrame& frame) { return !frame.places.empty(); };
    const auto innermost = std::ranges::find_if(frames, has_calls);
    const auto hide = [](MixedFrame& frame) { frame.hidden = true; };
    bool in_calls = false;
    bool from_ruby = false;  // the frame's caller is Ruby's, or was compiled by it
    for (auto frame = frames.end(); frame != frames.begin();) {
      --frame;
      in_calls = in_calls || has_calls(*frame);
      const bool compiled = from_ruby && !is_own(*frame) && !frame->hidden &&
                            host_.module_at(frame->raw.code.inside()) == nullptr;
      from_ruby = compiled || is_own(*frame);
      if (compiled && in_calls) {
        std::for_each(frame, std::max(frame + 1, innermost), hide);
      } else if (compiled) {
        frame->places = {host_.place({{.function = "[compiled Ruby]", .kind = FrameKind::jit}})};
        hide(*frame);
      } else if (in_calls && from_ruby && frame + 1 >= innermost) {
        hide(*frame);
      }
    }
  }

  void describe_thread(const NativeThread& native, MixedStack& stack) {
    Present now(host_);
    Reading& reading = now.reading;
    reading.prefer(stack.snapshot.memory);
    const Address thread = vm_->thread_on(reading, native);
    if (thread == Address{}) return;
    const Address name = reading.pointer(thread + vm_->layout.thread_name);
    stack.thread_name = Objects{vm_->layout, reading}.string(name).value_or("");
    // What perf events have sampled is too long ago.
    if (!stack.note.activity.empty() || stack.snapshot.source == Snapshot::Source::perf) return;
    if (reading.pointer(vm_->gvl_of(reading, thread)) == thread) {
      stack.note = Note::holding("the GVL");
    } else if (stack.snapshot.call.syscall == "futex" && vm_->waits_for_gvl(reading, thread)) {
      stack.note = Note::awaiting_turn("GVL");
    }
  }

  const std::string path_;
  const AddressRange code_;
  const Layout& layout_;
  const Clues clues_;
  std::optional<Vm> vm_;
  bool main_is_leader_ = false;
  uint64_t searches_in_vain_ = 0;
  Instant next_search_{};
  std::map<pid_t, std::shared_ptr<const FiberReader>> readers_;  // by the process's own ids
  ThreadWaits waits_;
};

// From 3.3 it is not exported. rb_iseq_eval ends with a jump to it.
std::optional<AddressRange> find_loop(MappedModule& module, const TargetMemory& memory) {
  if (const auto loop = module.symbol("rb_vm_exec")) return loop;
  const auto targets_of = [&](const std::string& name) {
    const AddressRange function = module.symbol(name).value_or(AddressRange{});
    const std::string code = memory.bytes(function.start, std::min(function.size(), kPageSize));
    return jumps_in(code, function.start).targets;
  };
  const std::vector<Address> others = targets_of("rb_iseq_eval_main");
  for (const Address target : targets_of("rb_iseq_eval")) {
    if (std::ranges::count(others, target) > 0) return module.function_at(target);
  }
  return std::nullopt;
}

std::unique_ptr<Runtime> detect(RuntimeHost& host, MappedModule& module) {
  if (!base_name(module.path()).starts_with("libruby") && !module.is_program()) return nullptr;
  if (!module.symbol("rb_iseq_eval")) return nullptr;
  const TargetMemory memory = host.memory();
  const Address variable = module.symbol("ruby_api_version").value_or(AddressRange{}).start;
  const auto version = memory.read<std::array<uint32_t, 2>>(variable).value_or(std::array{0U, 0U});
  const Layout* layout =
      std::ranges::find(kLayouts, version[0] * 10 + version[1], &Layout::version);
  if (layout == std::end(kLayouts)) {
    host.warn(unreadable_words(module.path(), fmt::format("Ruby {}.{}", version[0], version[1])));
    return nullptr;
  }
  const auto loop = find_loop(module, memory);
  if (!loop) {
    host.warn(unreadable_words(module.path(), "a build whose interpreter cannot be found"));
    return nullptr;
  }
  return std::make_unique<CRuby>(host, module, *layout, EvalLoop{module.parts_of(*loop)});
}

void classify(Frame& frame, std::string_view module) {
  if (frame.kind == kRubyFrame) {
    frame.shows_file = !frame.file.empty();
    frame.garbage = Garbage::some_mebibytes;
    const auto in_path = [&](std::string_view part) { return frame.file.find(part) != part.npos; };
    if (frame.file.empty() || frame.file.starts_with("<internal:") || in_path("/lib/ruby/") ||
        in_path("/share/ruby/")) {
      frame.role = FrameRole::library;
    }
    if (in_path("/gems/") || in_path("/vendor_ruby/") || frame.file == "(eval)")
      frame.role = FrameRole::package;
  } else if (module.starts_with("libruby") || module == "ruby" || module.starts_with("ruby3.") ||
             module.starts_with("ruby4.")) {
    frame.role = FrameRole::runtime;
  }
}

// Extensions are in a folder like ruby/3.1.0/, and those of gems also in one named gems.
std::optional<FrameRole> role_of_file(std::string_view path) {
  const auto in_path = [&](std::string_view part) { return path.find(part) != part.npos; };
  if (!path.ends_with(".so")) return std::nullopt;
  if (in_path("/gems/") || in_path("/vendor_ruby/")) return FrameRole::package;
  if (in_path("/ruby/3.") || in_path("/ruby/4.")) return FrameRole::runtime;
  return std::nullopt;
}

}  // namespace
}  // namespace hotstack::ruby

const hotstack::Language hotstack::kRuby{.name = "Ruby",
                                         .detect = ruby::detect,
                                         .classify = ruby::classify,
                                         .role_of_file = ruby::role_of_file};
