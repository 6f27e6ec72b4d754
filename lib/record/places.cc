#include "record/places.h"

#include <fmt/core.h>

#include "symbolize/module_namer.h"

namespace hotstack {

uint32_t Places::add(ModuleId module, Frame stand_in) {
  outbox_.send(message::PlaceSeen{module, std::move(stand_in)});
  return count_++;
}

uint32_t Places::in_module(const LoadedModule& module, uint64_t address) {
  const std::string& path = module.source()->path;
  const auto [known, new_module] = modules_.try_emplace(&module);
  if (new_module) {
    known->second.id = ModuleId(modules_.size() - 1);
    outbox_.send(message::ModuleSeen{{path, module.build_id()}});
  }
  const auto [place, fresh] = known->second.places.try_emplace(address);
  if (!fresh) return place->second;
  place->second = add(known->second.id, unnamed_frame(path, address));
  if (module.has_file() && !module.stalled()) {
    namer_.ask({place->second, module.source(), module.device(), address});
  } else if (known->second.places.size() == 1) {
    outbox_.send(message::Warning{fmt::format(
        "stacks end at {}, without names: {}", path,
        module.stalled() ? "its filesystem does not answer" : "it could not be opened")});
  }
  return place->second;
}

uint32_t Places::in_generated_code() {
  if (!generated_) {
    generated_ = add(ModuleId::none, {.function = "[generated code]", .kind = FrameKind::jit});
  }
  return *generated_;
}

uint32_t Places::in_kernel(const std::string& function) {
  const auto [place, fresh] = kernel_functions_.try_emplace(function);
  if (fresh) place->second = add(ModuleId::none, {.function = function, .kind = FrameKind::kernel});
  return place->second;
}

uint32_t Places::in_kernel(uint64_t address) {
  const auto [place, fresh] = kernel_addresses_.try_emplace(address);
  if (fresh) {
    place->second = add(ModuleId::none, {.function = "[unknown]", .kind = FrameKind::kernel});
    namer_.ask({.place = place->second, .address = address});
  }
  return place->second;
}

}  // namespace hotstack
