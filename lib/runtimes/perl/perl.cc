#include "runtimes/perl/perl.h"

#include <fmt/format.h>

#include <algorithm>

#include "os/parse.h"
#include "runtimes/interpreter.h"
#include "runtimes/perl/calls.h"
#include "runtimes/perl/layouts.h"
#include "runtimes/perl/objects.h"

namespace hotstack::perl {
namespace {

constexpr size_t kMostKnownFunctions = 1 << 14;

struct Symbols {
  EvalLoop loop;
  AddressRange runs_main;
  AddressRange compiles_main;
  AddressRange calls_back;
  Address op_functions;
  // One of these: the first interpreter of a build with threads, or the only one's variables.
  Address first_interpreter;
  Variables variables;
};

bool has_frame_in(const MixedStack& stack, AddressRange function) {
  return std::ranges::any_of(stack.frames, [&](const MixedFrame& frame) {
    return function.contains(frame.raw.code.inside());
  });
}

class Perl final : public Interpreter {
 public:
  Perl(RuntimeHost& host, const Layout& layout, const Symbols& symbols)
      : Interpreter(host, "Perl", symbols.loop), layout_(layout), symbols_(symbols) {}

  // Only notes each frame's function, which may have no symbol.
  std::optional<Step> step(pid_t /*tid*/, const Snapshot& /*snapshot*/, const RawFrame& frame,
                           CodeMap& code, StackReader& /*stack*/) override {
    const Address pc = frame.code.inside();
    if (!functions_.contains(pc))
      functions_[pc] = code.function_at(pc).value_or(AddressRange{}).start;
    return std::nullopt;
  }

  void describe(MixedStack& stack) override {
    popped_.clear();
    // The calls that were copied are another interpreter's.
    if (adopt_interpreter(stack) && stack.snapshot.source != Snapshot::Source::perf) {
      stack.try_again = true;
    } else {
      hide_catching_loops(stack);
      Interpreter::describe(stack);
      name_xs_subs(stack);
    }
    if (functions_.size() > kMostKnownFunctions) functions_.clear();
  }

  void forget(pid_t tid) override {
    threads_.erase(tid);
    Interpreter::forget(tid);
  }

 private:
  struct Running {
    Address interpreter;
    std::shared_ptr<const Calls> calls;
  };

  bool is_threaded() const { return symbols_.first_interpreter != Address{}; }

  Address function_of(const MixedFrame& frame) const {
    const auto known = functions_.find(frame.raw.code.inside());
    return known == functions_.end() ? Address{} : known->second;
  }

  bool runs_op(const MixedFrame& frame, uint32_t op) {
    Address& function = op_functions_[op];
    if (function == Address{})
      function = host_.memory().pointer(symbols_.op_functions + sizeof(Address) * op);
    return function != Address{} && function_of(frame) == function;
  }

  // The first `eval` in a sub that C has called starts a second loop, which runs the rest of the
  // sub. No context tells of that.
  void hide_catching_loops(MixedStack& stack) {
    const auto catches = [&](const MixedFrame& frame) {
      return std::ranges::any_of(layout_.op_evals, [&](uint32_t op) { return runs_op(frame, op); });
    };
    std::optional<size_t> outer;
    for (auto inner = eval_from(stack, 0, loop_);
         inner && (outer = eval_from(stack, *inner + 1, loop_)); inner = outer) {
      const auto between = std::span(stack.frames).subspan(*inner + 1, *outer - *inner - 1);
      // The op's function may have jumped to the one that starts the loop.
      if (between.size() != 1 && (between.size() != 2 || !catches(between[1]))) continue;
      if (symbols_.calls_back.contains(between[0].raw.code.inside())) continue;
      for (size_t i = *inner + 1; i <= *outer; ++i) stack.frames[i].hidden = true;
    }
  }

  Running running(pid_t tid, Address interpreter) const {
    const Variables variables =
        is_threaded() ? Variables::of(layout_, interpreter) : symbols_.variables;
    return {interpreter, std::make_shared<const Calls>(layout_, variables, tid == host_.pid())};
  }

  std::shared_ptr<const CallReader> reader_for(pid_t tid) override {
    Running& thread = threads_[tid];
    if (!thread.calls && tid == host_.pid()) {
      const Address first = host_.memory().pointer(symbols_.first_interpreter);
      if (first != Address{} || !is_threaded()) thread = running(tid, first);
    }
    return thread.calls;
  }

  void look_again(const MixedStack& stack) override {
    if (!is_threaded()) threads_[stack.tid] = running(stack.tid, {});
  }

  // A thread may run any interpreter, and the loop keeps that in a register across its calls. True
  // if it is not the one that we knew.
  bool adopt_interpreter(const MixedStack& stack) {
    const auto loop = eval_from(stack, 1, loop_);
    if (!is_threaded() || !loop) return false;
    const TargetMemory target = host_.memory();
    CopiedMemory copy;
    Reading reading(copy, target);
    for (unsigned number = 0; number < kRegisterCount; ++number) {
      if ((kCalleeSaved >> number & 1) == 0) continue;
      const auto value = stack.frames[*loop].raw.registers.get(number);
      // A later register may hold what a caller has left there.
      if (!value || Address{*value} == threads_[stack.tid].interpreter) return false;
      Running other = running(stack.tid, {*value});
      if (!other.calls->is_plausible(reading)) continue;
      threads_[stack.tid] = std::move(other);
      return true;
    }
    return false;
  }

  void refine(std::vector<ScriptCall>& calls, Reading& reading, const MixedStack& stack) override {
    const Calls& reader = *threads_.at(stack.tid).calls;
    popped_ = reader.last_popped(reading);
    if (calls.back().site.code == kMainProgram && is_complete(stack.end) &&
        !has_frame_in(stack, symbols_.runs_main)) {
      // It has no loop while it is compiled, and is over by the time of END blocks.
      if (calls.size() > 1 && has_frame_in(stack, symbols_.compiles_main)) {
        calls.end()[-2].enters_loop = false;
      } else {
        calls.pop_back();
      }
    }
    if (!calls.empty() && !drop_unentered(calls, stack))
      reader.pin_to_op(reading, calls.front().site);
  }

  // A value counts only if it is the sub of the very C function that is running.
  void name_xs_subs(MixedStack& stack) {
    const TargetMemory target = host_.memory();
    CopiedMemory copy;
    Reading reading(copy, target);
    std::span<const Address> rest = popped_;
    for (size_t i = 1; i < stack.frames.size() && !rest.empty(); ++i) {
      MixedFrame& frame = stack.frames[i];
      const Address callee = function_of(stack.frames[i - 1]);
      if (frame.hidden || callee == Address{} || !runs_op(frame, layout_.op_call)) continue;
      const auto value = std::ranges::find_if(rest, [&](Address popped) {
        return sub_body(reading, sub_in(reading, popped)) == callee;
      });
      if (value == rest.end()) continue;
      if (auto name = sub_name(layout_, reading, sub_in(reading, *value))) {
        frame.places.push_back(host_.place({{.function = std::move(*name), .kind = kPerlFrame}}));
        frame.hidden = true;
      }
      rest = {value + 1, rest.end()};
    }
  }

  const Layout layout_;
  const Symbols symbols_;
  std::map<pid_t, Running> threads_;
  std::map<Address, Address> functions_;  // where each starts, by an address in it
  std::map<uint32_t, Address> op_functions_;
  std::vector<Address> popped_;  // in the sample at hand
};

std::unique_ptr<Runtime> detect(RuntimeHost& host, MappedModule& module) {
  if (!module.is_program() && base_name(module.path()).find("perl") == std::string_view::npos) {
    return nullptr;
  }
  const auto loop = module.symbol("Perl_runops_standard");
  if (!loop) return nullptr;
  const auto function = [&](const std::string& name) {
    return module.symbol(name).value_or(AddressRange{});
  };
  // A program that uses a library's variable has the only live copy of it.
  const auto variable = [&](const std::string& name) {
    for (const std::shared_ptr<MappedModule>& other : host.modules()) {
      const auto copy = other->is_program() ? other->symbol(name) : std::nullopt;
      if (copy) return copy->start;
    }
    return function(name).start;
  };

  const auto minor = host.memory().read<uint8_t>(function("PL_version").start);
  const Layout* layout = std::ranges::find(kLayouts, uint32_t{minor.value_or(0)}, &Layout::minor);
  Symbols symbols{{module.parts_of(*loop)},
                  function("perl_run"),
                  function("perl_parse"),
                  function("Perl_call_sv"),
                  variable("PL_ppaddr"),
                  module.symbol("PL_thr_key") ? variable("PL_curinterp") : Address{},
                  {variable("PL_stack_sp"), variable("PL_op"), variable("PL_curcop"),
                   variable("PL_curstackinfo")}};
  symbols.loop.parts.push_back(function("Perl_runops_debug"));
  const bool usual = symbols.first_interpreter != Address{} || symbols.variables.op != Address{};
  if (layout != std::end(kLayouts) && usual) return std::make_unique<Perl>(host, *layout, symbols);
  host.warn(fmt::format(
      "{} is {}, so only its native frames are shown; hotstack reads the usual builds of Perl 5.{} "
      "to 5.{}",
      module.path(), minor && usual ? fmt::format("Perl 5.{}", *minor) : "an unusual build of Perl",
      kLayouts[0].minor, std::end(kLayouts)[-1].minor));
  return nullptr;
}

void classify(Frame& frame, std::string_view module) {
  if (frame.kind == kPerlFrame) {
    const auto in_path = [&](std::string_view part) { return frame.file.find(part) != part.npos; };
    frame.shows_file = !frame.file.empty();
    // Libraries make subs from strings too, and such a "file" tells the user nothing.
    if (in_path("/perl5/") || in_path("/local/share/perl/") || frame.file.starts_with("(eval "))
      frame.role = FrameRole::package;
    if (frame.file.empty() || in_path("/core_perl/") || in_path("/usr/share/perl/") ||
        in_path("-gnu/perl/") || in_path("/perl-base/")) {
      frame.role = FrameRole::library;
    }
  } else if (module == "perl" || module.starts_with("perl5") || module.starts_with("libperl.")) {
    frame.role = FrameRole::runtime;
  }
}

}  // namespace
}  // namespace hotstack::perl

const hotstack::Language hotstack::kPerl{
    .name = "Perl", .detect = perl::detect, .classify = perl::classify};
