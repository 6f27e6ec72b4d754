#include "runtimes/php/php.h"

#include <fmt/format.h>

#include <algorithm>

#include "os/parse.h"
#include "runtimes/interpreter.h"
#include "runtimes/php/calls.h"
#include "runtimes/php/layouts.h"
#include "runtimes/php/x86_64.h"

namespace hotstack::php {
namespace {

constexpr size_t kTableEntries = 16;
constexpr size_t kExtensionApi = 4;
constexpr size_t kExtensionVersion = 88;
constexpr size_t kLoopPrologue = 256;
constexpr size_t kMostSearchedBytes = 32 << 10;

struct Symbols {
  AddressRange loop;
  Address extensions;
  // One of these. A thread-safe build has globals for each thread, at an offset in a block.
  Address globals;
  Address globals_offset;
};

// Opcache keeps what its JIT compiles in shared memory, unlike PCRE.
bool is_shared_memory(std::string_view path) {
  return path.starts_with("/dev/zero") || path.starts_with("/anon_hugepage") ||
         path.starts_with("/SYSV");
}

class Zend final : public Interpreter {
 public:
  Zend(RuntimeHost& host, MappedModule& home, const Symbols& symbols)
      : Interpreter(host, "PHP", {home.parts_of(symbols.loop)}),
        path_(home.path()),
        code_(home.code()),
        symbols_(symbols) {}

  // The loop jumps into compiled code, which goes on in the loop's frame.
  std::optional<Step> step(pid_t /*tid*/, const Snapshot& /*snapshot*/, const RawFrame& frame,
                           CodeMap& code, StackReader& stack) override {
    const Address pc = frame.code.inside();
    if (!dispatch_ || !code.is_generated(pc) || !is_compiled(pc)) return std::nullopt;
    const RawFrame loop{CodeAddress::at(*dispatch_), frame.registers, frame.found};
    auto step = step_by_table(loop, code, stack);
    const RawFrame* caller = step ? std::get_if<RawFrame>(&*step) : nullptr;
    // Its way back to the interpreter has a frame of its own.
    return caller != nullptr && !code_.contains(caller->code.inside()) ? std::nullopt : step;
  }

  void describe(MixedStack& stack) override {
    if (is_readable()) return Interpreter::describe(stack);
    if (eval_from(stack, 0, loop_)) check();
  }

  void check() override {
    if (is_readable() || unknown_version_.empty()) return;
    host_.warn(
        fmt::format("{} is PHP {}, so only its native frames are shown; hotstack reads PHP 8.1, "
                    "8.2, 8.4 and 8.5",
                    path_, unknown_version_));
  }

  void forget(pid_t tid) override {
    readers_.erase(tid);
    Interpreter::forget(tid);
  }

 private:
  // Asked each time until it is, since the version is that of the first extension to start.
  bool is_readable() {
    if (layout_ != nullptr || !unknown_version_.empty()) return layout_ != nullptr;
    const TargetMemory memory = host_.memory();
    const Address first = memory.pointer(memory.pointer(symbols_.extensions + kTableEntries));
    const auto api = memory.read<uint32_t>(first + kExtensionApi);
    const auto version = memory.text(memory.pointer(first + kExtensionVersion), 32);
    if (!api || !version) return false;
    const auto dispatch = dispatch_offset(memory.bytes(symbols_.loop.start, kLoopPrologue));
    const Layout* known = std::ranges::find(kLayouts, *api, &Layout::api);
    if (known == std::end(kLayouts)) {
      unknown_version_ = *version;
      return false;
    }
    if (dispatch) dispatch_ = symbols_.loop.start + *dispatch;
    layout_ = known;
    return true;
  }

  bool is_compiled(Address pc) {
    if (compiled_.contains(pc)) return true;
    for (const std::shared_ptr<MappedModule>& module : host_.modules()) {
      if (!module->code().contains(pc) || !is_shared_memory(module->path())) continue;
      if (compiled_.size() > 0) loop_.parts.pop_back();
      compiled_ = loop_.parts.emplace_back(module->code());
      return true;
    }
    return false;
  }

  std::shared_ptr<const CallReader> reader_for(pid_t tid) override {
    if (!is_readable()) return nullptr;
    std::shared_ptr<const Calls>& reader = readers_[tid];
    // Other threads are those of extensions, unless they turn out to run the loop.
    if (!reader && symbols_.globals != Address{} && tid == host_.pid()) {
      reader = std::make_shared<const Calls>(*layout_, symbols_.globals);
    }
    return reader;
  }

  void look_again(const MixedStack& stack) override {
    const Address globals = symbols_.globals != Address{} ? symbols_.globals : own_globals(stack);
    if (globals == Address{}) return;
    readers_[stack.tid] = std::make_shared<const Calls>(*layout_, globals);
  }

  // The thread's block is known only to its thread-local storage, which a snapshot lacks. But the
  // engine's functions leave its address on the stack.
  Address own_globals(const MixedStack& stack) const {
    const TargetMemory memory = host_.memory();
    const AddressRange used{stack.snapshot.registers.sp(), stack.frames.back().raw.registers.sp()};
    const uint64_t offset = memory.pointer(symbols_.globals_offset).value;
    const uint64_t size = std::min(used.size(), kMostSearchedBytes);
    std::vector<Address> candidates;
    for (Address slot = used.end - size; slot < used.end; slot = slot + sizeof slot) {
      const Address word{stack.snapshot.memory.word_at(slot).value_or(0)};
      if (word.value % 8 != 0 || word.value < kPageSize || used.contains(word)) continue;
      candidates.insert(candidates.end(), {word, word + offset});
    }
    std::ranges::sort(candidates);
    candidates.erase(std::unique(candidates.begin(), candidates.end()), candidates.end());
    for (const Address globals : candidates) {
      const Address limit = globals + layout_->cache_limit;
      if (memory.pointer(limit) == limit &&
          used.contains(memory.pointer(globals + layout_->bailout))) {
        return globals;
      }
    }
    return {};
  }

  void refine(std::vector<ScriptCall>& calls, Reading& reading, const MixedStack& stack) override {
    // The calls of a fiber go on with those that resumed it, on another native stack.
    const auto is_fiber = [](const ScriptCall& call) { return call.site.detail == kFiberRoot; };
    if (std::ranges::none_of(calls, is_fiber) && drop_unentered(calls, stack)) return;
    const auto loop = eval_from(stack, 0, loop_);
    if (!loop) return;
    const RawFrame& frame = stack.frames[*loop].raw;
    // Compiled code keeps no opline.
    if (compiled_.contains(frame.code.inside())) return;
    CallSite& site = calls.front().site;
    if (site.position != Address{}) return;
    site.position = readers_.at(stack.tid)->innermost_position(reading, site.code,
                                                               opline_register(frame.registers));
  }

  const std::string path_;
  const AddressRange code_;
  const Symbols symbols_;
  const Layout* layout_ = nullptr;
  std::string unknown_version_;
  std::optional<Address> dispatch_;
  AddressRange compiled_;  // the last of the loop's parts, once it has been met
  std::map<pid_t, std::shared_ptr<const Calls>> readers_;
};

std::unique_ptr<Runtime> detect(RuntimeHost& host, MappedModule& module) {
  if (!module.is_program() && base_name(module.path()).find("php") == std::string_view::npos) {
    return nullptr;
  }
  const auto loop = module.symbol("execute_ex");
  if (!loop) return nullptr;
  const auto variable = [&](const std::string& name) {
    return module.symbol(name).value_or(AddressRange{}).start;
  };
  const Symbols symbols{*loop, variable("module_registry"), variable("executor_globals"),
                        variable("executor_globals_offset")};
  if (symbols.extensions == Address{}) return nullptr;
  return std::make_unique<Zend>(host, module, symbols);
}

void classify(Frame& frame, std::string_view module) {
  if (frame.kind == kPhpFrame) {
    frame.shows_file = !frame.file.empty();
    if (frame.file.empty()) frame.role = FrameRole::library;
    if (frame.file.find("/vendor/") != frame.file.npos ||
        frame.file.starts_with("/usr/share/php/")) {
      frame.role = FrameRole::package;
    }
  } else if (module == "php" || module.starts_with("php8") || module.starts_with("php-fpm") ||
             module.starts_with("php-cgi") || module.starts_with("libphp") ||
             module == "opcache.so") {
    frame.role = FrameRole::runtime;
  }
}

}  // namespace
}  // namespace hotstack::php

const hotstack::Language hotstack::kPhp{
    .name = "PHP", .detect = php::detect, .classify = php::classify};
