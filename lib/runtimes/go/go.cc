#include "runtimes/go/go.h"

#include <fmt/format.h>

#include "runtimes/go/go_table.h"
#include "runtimes/go/roll.h"
#include "runtimes/go/x86_64.h"

namespace hotstack {
namespace {

std::unique_ptr<LanguageTable> find_go_table(const ElfFile& file) {
  auto table = GoTable::find(file);
  return table ? std::make_unique<GoTable>(*table) : nullptr;
}

// The threads' stacks need only the table in the file. This adds the goroutines.
class GoRuntime final : public Runtime {
 public:
  GoRuntime(RuntimeHost& host, std::shared_ptr<MappedModule> program)
      : host_(host), program_(program), roll_(host, std::move(program)) {}

  void describe(MixedStack& stack) override {
    const auto g = stack.snapshot.registers.get(kGoroutineRegister);
    if (!g || stack.frames.empty() || stack.snapshot.state != ThreadState::running || !layout_)
      return;
    // The register is C's in C code, and the thread has run on: only the stack proves it right.
    const TargetMemory memory = host_.memory();
    const auto claim = [&](Address address) {
      const go::Goroutine one = go::GoroutineReader(*layout_, memory).read({&address, 1})[0];
      if (one.stack.contains(stack.frames.back().raw.registers.sp() - 1)) stack.task = one.id;
      return stack.task != 0;
    };
    if (!claim({*g}))
      claim(memory.pointer(memory.pointer(Address{*g} + layout_->thread) + layout_->current));
  }

  void call_roll(TaskRoll& roll) override {
    if (!layout_) layout_ = go::find_layout(*program_, host_.memory());
    if (layout_) return roll_.call(*layout_, roll);
    // It may have just been started.
    if (++failures_ == 3) check();
  }

  void check() override {
    if (go::find_layout(*program_, host_.memory())) return;
    host_.warn(fmt::format(
        "the goroutines of {} cannot be read; hotstack knows those of Go 1.18 and later",
        program_->path()));
  }

 private:
  RuntimeHost& host_;
  const std::shared_ptr<MappedModule> program_;
  std::optional<go::Layout> layout_;
  go::Roll roll_;
  int failures_ = 0;
};

// A library of Go's in another program is not opened for this.
std::unique_ptr<Runtime> detect_go(RuntimeHost& host, MappedModule& module) {
  if (!module.is_program() || !module.has_language_table()) return nullptr;
  auto program = host.module_at(module.code().start);
  return program ? std::make_unique<GoRuntime>(host, std::move(program)) : nullptr;
}

void classify_go(Frame& frame, std::string_view /*module*/) {
  const std::string& name = frame.function;
  if (!frame.file.ends_with(".go") && !(frame.file.ends_with(".s") && name.find('.') != name.npos))
    return;
  const std::string_view top = std::string_view(name).substr(0, name.find_first_of("./"));
  const bool is_standard = frame.file.find(fmt::format("/src/{}/", top)) != std::string::npos ||
                           (top != "main" && frame.file.starts_with(fmt::format("{}/", top)) &&
                            frame.file.find('@') == name.npos);
  // The runtime has functions under the names of other packages.
  const bool in_runtime = frame.file.starts_with("runtime/") ||
                          (frame.file.find("/src/runtime/") != name.npos &&
                           (top == "sync" || top == "time" || top == "os" || top == "reflect"));
  if (top == "runtime" || top == "internal" || top == "syscall" || in_runtime) {
    frame.collected = true;
    frame.role = name == "runtime.gcBgMarkWorker" || name.starts_with("runtime.gcDrain")
                     ? FrameRole::collector
                 : name == "runtime.schedule" ? FrameRole::scheduler
                                              : FrameRole::runtime;
  } else if (is_standard) {
    frame.role = FrameRole::library;
  } else if (frame.file.find('@') != name.npos) {
    frame.role = FrameRole::package;
  }
}

}  // namespace

const Language kGo{.name = "Go",
                   .detect = detect_go,
                   .find_table = find_go_table,
                   .step = step_by_go_table,
                   .classify = classify_go,
                   .spawning = {.function = "syscall.forkExec"}};

}  // namespace hotstack
