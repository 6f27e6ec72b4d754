#include "runtimes/julia/landmarks.h"

#include "os/parse.h"

namespace hotstack::julia {
namespace {

struct KnownFunction {
  std::string_view library;
  const char* name;
  Role role;
};

// Not every version has them all.
constexpr KnownFunction kKnownFunctions[] = {
    {kInternalLibrary, "start_task", Role::task_start},
    {kInternalLibrary, "jl_interpret_toplevel_thunk", Role::interpreter},
    {kInternalLibrary, "jl_fptr_interpret_call", Role::interpreter},
    {kInternalLibrary, "jl_compile_method_internal", Role::compiler},
    {kInternalLibrary, "jl_type_infer", Role::inference},
    {kInternalLibrary, "ijl_gc_collect", Role::collector},
    {kInternalLibrary, "jl_gc_wait_for_the_world", Role::gathering},
    {kInternalLibrary, "jl_safepoint_wait_gc", Role::safepoint},
    {kInternalLibrary, "jl_set_gc_and_wait", Role::safepoint},
    {kCodegenLibrary, "jl_create_native_impl", Role::precompiler},
    {kCodegenLibrary, "jl_dump_native_impl", Role::precompiler},
    {kCodegenLibrary, "jl_generate_fptr_for_unspecialized_impl", Role::compiler},
    {kCodegenLibrary, "jl_generate_fptr_impl", Role::compiler},
    {kCodegenLibrary, "jl_compile_codeinst_impl", Role::compiler},
};

constexpr size_t kPrologueSize = 128;

std::optional<Role> role_of(MappedModule& module, std::string_view file) {
  if (file.starts_with(kInternalLibrary)) return Role::runtime;
  if (file.starts_with(kCodegenLibrary) || file.starts_with("libLLVM")) return Role::llvm;
  if (file.starts_with("libpcre2")) return Role::regex;
  // An image can have any name.
  return module.symbol("jl_image_pointers") ? std::optional(Role::image) : std::nullopt;
}

const Landmark* landmark_at(const std::map<Address, Landmark>& landmarks, Address address) {
  const auto next = landmarks.upper_bound(address);
  return next != landmarks.end() && next->second.code.contains(address) ? &next->second : nullptr;
}

}  // namespace

void Landmarks::add(MappedModule& module, const TargetMemory& memory) {
  const std::string_view file = base_name(module.path());
  const auto role = role_of(module, file);
  if (!role) return;
  for (const KnownFunction& function : kKnownFunctions) {
    const auto code =
        file.starts_with(function.library) ? module.symbol(function.name) : std::nullopt;
    if (!code) continue;
    const auto argument = ArgumentHome::find(memory.bytes(code->start, kPrologueSize));
    functions_[code->end] = {*code, function.role, argument};
  }
  // Last, since a read may end this thread, and then the module must count as new.
  modules_[module.code().end] = {module.code(), *role};
}

const Landmark* Landmarks::at(Address address) const {
  const Landmark* function = landmark_at(functions_, address);
  return function != nullptr ? function : landmark_at(modules_, address);
}

}  // namespace hotstack::julia
