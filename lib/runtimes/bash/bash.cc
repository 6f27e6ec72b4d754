#include "runtimes/bash/bash.h"

#include <fmt/format.h>

#include <algorithm>

#include "arch/code_patterns.h"
#include "os/parse.h"
#include "runtimes/bash/script.h"
#include "runtimes/interpreter.h"

namespace hotstack::bash {
namespace {

class Shell final : public Interpreter {
 public:
  Shell(RuntimeHost& host, std::string path, EvalLoop loop, const Variables& variables)
      : Interpreter(host, "bash", std::move(loop)), path_(std::move(path)), variables_(variables) {}

  void describe(MixedStack& stack) override {
    // Outside the loop it reads or parses its next command, and the last one has been freed.
    if (!eval_from(stack, 0, loop_)) return;
    if (!is_readable()) return check();
    const TargetMemory target = host_.memory();
    CopiedMemory copy;
    Reading reading(copy, target);
    reading.prefer(stack.snapshot.memory);
    if (!reader_ || !reader_->is_at_prompt(reading)) Interpreter::describe(stack);
  }

  void check() override {
    if (is_readable()) return;
    host_.warn(fmt::format(
        "{} is another version or an unusual build, so only its native frames are shown; hotstack "
        "reads bash 5.0 to 5.3",
        path_));
  }

 private:
  // Asked each time until it is, since the loader may not have finished with the program.
  bool is_readable() {
    if (layout_ != nullptr) return true;
    const TargetMemory memory = host_.memory();
    const std::string version = memory.text(memory.pointer(variables_.version), 16).value_or("");
    const Layout* layout = std::ranges::find(kLayouts, version, &Layout::version);
    if (layout == std::end(kLayouts) || variables_.command == Address{}) return false;
    layout_ = layout;
    return true;
  }

  std::shared_ptr<const CallReader> reader_for(pid_t /*tid*/) override {
    if (!is_readable()) return nullptr;
    const TargetMemory target = host_.memory();
    CopiedMemory copy;
    Reading reading(copy, target);
    return reader_ = std::make_shared<const ScriptReader>(*layout_, variables_, reading);
  }

  // Until a function begins its first command, the one that runs is its caller's.
  void refine(std::vector<ScriptCall>& calls, Reading& /*reading*/,
              const MixedStack& stack) override {
    if (stack.snapshot.state == ThreadState::running && calls.size() > 1 &&
        line_in(calls[0].site) == line_in(calls[1].site)) {
      calls[0].site.code.value -= line_in(calls[0].site);
    }
  }

  const std::string path_;
  const Variables variables_;
  const Layout* layout_ = nullptr;
  std::shared_ptr<const ScriptReader> reader_;  // the latest
};

// It is not exported. executing_line_number reads no other variable that is not.
Address find_command(MappedModule& module, const TargetMemory& memory) {
  if (const auto variable = module.symbol("currently_executing_command")) return variable->start;
  const AddressRange function = module.symbol("executing_line_number").value_or(AddressRange{});
  std::vector<Address> found = word_variables_in(
      memory.bytes(function.start, std::min(function.size(), kPageSize)), function.start);
  for (const char* name : {"executing", "variable_context", "interactive_shell", "line_number"}) {
    const auto variable = module.symbol(name);
    // The code may get its address from the global offset table.
    std::erase_if(found, [&](Address at) {
      return variable && (at == variable->start || memory.pointer(at) == variable->start);
    });
  }
  return found.size() == 1 ? found.front() : Address{};
}

bool is_shell(std::string_view file) { return file.starts_with("bash") || file == "rbash"; }

std::unique_ptr<Runtime> detect(RuntimeHost& host, MappedModule& module) {
  if (!is_shell(base_name(module.path()))) return nullptr;
  const auto loop = module.symbol("execute_command_internal");
  if (!loop) return nullptr;
  const TargetMemory memory = host.memory();
  const auto variable = [&](const std::string& name) {
    return module.symbol(name).value_or(AddressRange{}).start;
  };
  const Variables variables{variable("dist_version"),      variable("global_variables"),
                            find_command(module, memory),  variable("dollar_vars"),
                            variable("interactive_shell"), variable("running_trap"),
                            variable("bash_input")};
  return std::make_unique<Shell>(host, module.path(), EvalLoop{module.parts_of(*loop)}, variables);
}

void classify(Frame& frame, std::string_view module) {
  if (frame.kind == kBashFrame) {
    frame.shows_file = true;
  } else if (is_shell(module)) {
    frame.role = FrameRole::runtime;
  }
}

}  // namespace
}  // namespace hotstack::bash

const hotstack::Language hotstack::kBash{
    .name = "bash", .detect = bash::detect, .classify = bash::classify};
