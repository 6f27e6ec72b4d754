#include "runtimes/julia/julia.h"

#include <fmt/format.h>

#include "os/parse.h"
#include "runtimes/julia/activity.h"
#include "runtimes/julia/interpreter.h"
#include "runtimes/julia/jit_registry.h"
#include "runtimes/julia/names.h"

namespace hotstack {
namespace julia {
namespace {

class JuliaRuntime final : public Runtime {
 public:
  JuliaRuntime(RuntimeHost& host, const Layout& layout, std::string_view version)
      : host_(host), layout_(layout), version_(version), heap_(host.memory()) {}

  std::optional<Step> step(pid_t /*tid*/, const Snapshot& /*snapshot*/, const RawFrame& frame,
                           CodeMap& code, StackReader& stack) override {
    const Address address = frame.code.inside();
    if (code.is_generated(address)) {
      JitObject* object = jit_object_at(address);
      return object != nullptr ? object->step(frame, code, stack) : std::nullopt;
    }
    // Julia loads its libraries one by one, so each is examined when a stack first leads to it.
    if (landmarks_.at(address) == nullptr) {
      if (const auto module = host_.module_at(address)) landmarks_.add(*module, host_.memory());
    }
    // A task has a stack of its own, on which nothing calls its first function.
    if (role_at(address) == Role::task_start) return StackEnd::root;
    return std::nullopt;
  }

  void describe(MixedStack& stack) override {
    heap_.read_through(host_.memory());
    bool in_regex = false;
    for (size_t i = stack.frames.size(); i-- > 0;) {
      MixedFrame& frame = stack.frames[i];
      const Address address = frame.raw.code.inside();
      const auto role = role_at(address);
      in_regex = role == Role::regex || (in_regex && !role && !host_.module_at(address));
      if (JitObject* object = registry_ ? registry_->known(address) : nullptr) {
        frame.places.push_back(object->place_at(address, host_));
        frame.hidden = true;
      } else if (in_regex && !role) {
        frame.places.push_back(host_.place({{.function = "[regex]", .kind = FrameKind::jit}}));
        frame.hidden = true;
      } else if (role == Role::image) {
        frame.rename = rename_image_frames;
      } else if (role == Role::interpreter && i + 1 < stack.frames.size()) {
        const AddressRange extent{frame.raw.registers.sp(), stack.frames[i + 1].raw.registers.sp()};
        if (auto running = interpreted_frame(layout_, stack.snapshot, extent, heap_)) {
          frame.places.push_back(host_.place({std::move(*running)}));
        }
      }
    }
    note_activity(stack, landmarks_, heap_, host_);
    if (registry_) registry_->trim();
  }

  void check() override { jit_object_at({}); }

 private:
  std::optional<Role> role_at(Address address) const {
    const Landmark* landmark = landmarks_.at(address);
    return landmark != nullptr ? std::optional(landmark->role) : std::nullopt;
  }

  void find_registry() {
    for (const auto& module : host_.modules()) {
      if (!base_name(module->path()).starts_with(kCodegenLibrary)) continue;
      if (const auto variable = module->symbol("_ZL13DebugRegistry")) {
        registry_.emplace(layout_, variable->start);
      } else {
        stripped_ = module->path();
      }
    }
  }

  JitObject* jit_object_at(Address address) {
    if (!registry_ && stripped_.empty()) find_registry();
    JitObject* object = registry_ ? registry_->find(address, host_.memory()) : nullptr;
    if (object != nullptr) return object;
    if (!stripped_.empty()) {
      warn_of_jit_code(stripped_ + " has no symbol table", "use a build that is not stripped, or ");
    } else if (registry_ && registry_->damaged()) {
      warn_of_jit_code("its registry of code is damaged or has an unknown layout", "");
    }
    return nullptr;
  }

  void warn_of_jit_code(const std::string& cause, std::string_view other_remedy) {
    host_.warn(
        fmt::format("the JIT code of Julia {} lacks names: {}; {}start Julia with "
                    "ENABLE_GDBLISTENER=1",
                    version_, cause, other_remedy));
  }

  RuntimeHost& host_;
  const Layout& layout_;
  const std::string version_;
  Heap heap_;
  Landmarks landmarks_;
  std::optional<JitRegistry> registry_;
  std::string stripped_;  // the path of a code generator that lacks the registry's symbol
};

}  // namespace
}  // namespace julia

static std::unique_ptr<Runtime> detect_julia(RuntimeHost& host, MappedModule& module) {
  // libjulia-internal.so.1.12.5
  std::string_view file = base_name(module.path());
  if (!file.starts_with(julia::kInternalLibrary)) return nullptr;
  const size_t suffix = file.find(".so.");
  file.remove_prefix(suffix == file.npos ? file.size() : suffix + 4);
  const std::string_view version = file.substr(0, file.find_first_not_of("0123456789."));
  std::string readable;
  for (const julia::Layout& layout : julia::kLayouts) {
    if (version == layout.line || version.starts_with(std::string(layout.line) + '.')) {
      return std::make_unique<julia::JuliaRuntime>(host, layout, version);
    }
    readable += fmt::format("{}{}", readable.empty() ? "" : " and ", layout.line);
  }
  host.warn(fmt::format(
      "Julia {} shows native frames only, since hotstack reads Julia {}; to name its JIT code, "
      "start it with ENABLE_GDBLISTENER=1",
      version.empty() ? "of an unknown version" : version, readable));
  return nullptr;
}

static void classify_julia(Frame& frame, std::string_view module) {
  if (frame.kind != kJuliaFrame) {
    if (!module.starts_with("libjulia")) return;
    frame.role =
        frame.function.ends_with("jl_gc_collect") ? FrameRole::collector : FrameRole::runtime;
    frame.garbage = Garbage::any;
    return;
  }
  frame.shows_file = true;
  // Julia gives the files of Base by relative paths.
  if (frame.file.starts_with('/') ? frame.file.find("/julia/stdlib/") != std::string::npos
                                  : frame.file.empty() || frame.file.ends_with(".jl")) {
    frame.role = FrameRole::library;
  }
  // Inference recurses through this for each callee, so it shows in a stack that is cut too.
  if (frame.function == "typeinf_edge") frame.role = FrameRole::inference;
}

const Language kJulia{.name = "Julia", .detect = detect_julia, .classify = classify_julia};

}  // namespace hotstack
