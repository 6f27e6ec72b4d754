#include "runtimes/php/php.h"

#include <fmt/format.h>

#include <algorithm>

#include "arch/code_patterns.h"
#include "os/parse.h"
#include "runtimes/interpreter.h"
#include "runtimes/php/calls.h"
#include "runtimes/php/layouts.h"
#include "runtimes/php/machine.h"

namespace hotstack::php {
namespace {

constexpr size_t kTableEntries = 16;
constexpr size_t kExtensionApi = 4;
constexpr size_t kExtensionVersion = 88;
constexpr size_t kPrologue = 256;
constexpr size_t kNextBlock = 24;
constexpr size_t kMostBlocks = 4096;

struct Symbols {
  AddressRange loop;
  AddressRange starts_fiber;
  AddressRange resumes_generator;
  Address extensions;
  // One of these. A thread-safe build has globals for each thread, at an offset in a block.
  Address globals;
  Address globals_offset;
  Address frees_block;  // a function that looks one up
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

  std::optional<Step> step(pid_t /*tid*/, const Snapshot& /*snapshot*/, const RawFrame& frame,
                           CodeMap& code, StackReader& stack) override {
    const Address pc = frame.code.inside();
    if (frame.code.is_return() && symbols_.starts_fiber.contains(pc)) return StackEnd::root;
    // The loop jumps into compiled code, which goes on in the loop's frame.
    if (!is_readable() || !dispatch_ || !code.is_generated(pc) || !is_compiled(pc))
      return std::nullopt;
    const RawFrame loop{CodeAddress::at(*dispatch_), frame.registers, frame.found};
    auto step = step_by_table(loop, code, stack);
    const RawFrame* caller = step ? std::get_if<RawFrame>(&*step) : nullptr;
    // Its way back to the interpreter has a frame of its own.
    return caller != nullptr && !code_.contains(caller->code.inside()) ? std::nullopt : step;
  }

  void describe(MixedStack& stack) override {
    if (!is_readable()) return check();
    name_pattern(stack);
    Interpreter::describe(stack);
    for (MixedFrame& frame : stack.frames) {
      if (frame.hidden || !compiled_.contains(frame.raw.code.inside())) continue;
      frame.places.push_back(host_.place({{.function = "[compiled PHP]", .kind = FrameKind::jit}}));
      frame.hidden = true;
    }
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
    const auto dispatch = dispatch_offset(memory.bytes(symbols_.loop.start, kPrologue));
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

  // The hash table of blocks has no symbol. Of its entries, the thread's is the one whose fatal
  // errors would jump into its stack.
  Address own_globals(const MixedStack& stack) const {
    const TargetMemory memory = host_.memory();
    const AddressRange used{stack.snapshot.registers.sp(), stack.frames.back().raw.registers.sp()};
    const uint64_t offset = memory.pointer(symbols_.globals_offset).value;
    const auto is_block = [&](Address block) {
      const Address limit = block + offset + layout_->cache_limit;
      return memory.pointer(limit) == limit;
    };
    const std::string code = memory.bytes(symbols_.frees_block, kPrologue);
    size_t seen = 0;
    for (const Address variable : variables_in(code, symbols_.frees_block)) {
      const std::string table =
          memory.bytes(memory.pointer(variable), kMostBlocks * sizeof(Address));
      Address block;
      for (size_t slot = 0; slot < table.size() && block == Address{}; slot += sizeof block) {
        for (block = pointer_in(table, slot);
             block != Address{} && ++seen < kMostBlocks && is_block(block);
             block = memory.pointer(block + kNextBlock)) {
          if (used.contains(memory.pointer(block + offset + layout_->bailout)))
            return block + offset;
        }
      }
    }
    return {};
  }

  // PCRE compiles patterns to machine code, which calls nothing else.
  void name_pattern(MixedStack& stack) {
    const auto in_file = std::ranges::find_if(stack.frames, [&](const MixedFrame& frame) {
      return loop_.runs(frame) || host_.module_at(frame.raw.code.inside());
    });
    if (in_file == stack.frames.begin() || in_file == stack.frames.end()) return;
    const Address caller = in_file->raw.code.inside();
    if (!loop_.runs(*in_file) && !code_.contains(caller) &&
        !base_name(host_.module_at(caller)->path()).starts_with("libpcre"))
      return;
    for (MixedFrame& frame : std::span(stack.frames.begin(), in_file)) frame.hidden = true;
    stack.frames.front().places = {host_.place({{.function = "[regex]", .kind = FrameKind::jit}})};
  }

  void refine(std::vector<ScriptCall>& calls, Reading& reading, const MixedStack& stack) override {
    // A generator becomes the current call before it is given its caller.
    if (calls.front().enters_loop &&
        symbols_.resumes_generator.contains(stack.frames.front().raw.code.inside())) {
      return calls.clear();
    }
    if (drop_unentered(calls, stack)) return;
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
  const auto function = [&](const std::string& name) {
    return module.symbol(name).value_or(AddressRange{});
  };
  const auto variable = [&](const std::string& name) { return function(name).start; };
  const Symbols symbols{*loop,
                        function("make_fcontext"),
                        function("zend_generator_resume"),
                        variable("module_registry"),
                        variable("executor_globals"),
                        variable("executor_globals_offset"),
                        variable("ts_free_thread")};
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
