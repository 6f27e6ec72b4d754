#include "walk/places.h"

#include <fmt/format.h>

#include "symbolize/module_namer.h"

namespace hotstack {
namespace {

const char* why_unread(const LoadedModule& module) {
  if (module.given_up()) return ": opening it stalled too often, and is not tried again";
  if (module.loaded() && !module.has_file()) return ": it could not be opened";
  return ", while its filesystem does not answer";
}

}  // namespace

uint32_t Places::add(ModuleId module, Frame stand_in) {
  sink_.report(message::PlaceSeen{module, std::move(stand_in)});
  return count_++;
}

Places::OfModule& Places::known_of(const LoadedModule& module) {
  const std::string& path = module.path();
  const auto [known, new_module] = modules_.try_emplace(&module);
  if (new_module) {
    known->second.id = ModuleId(module_count_++);
    sink_.report(message::ModuleSeen{{path, module.build_id()}});
  }
  if (!hushed && !std::exchange(known->second.matters, true)) {
    const ModuleSource& source = *module.source();
    if (module.has_file() && !source.file && !source.out_of_descriptors && path.starts_with('/')) {
      sink_.report(message::Warning{
          fmt::format("{} is deleted, replaced or closed to this user, so it is read from memory "
                      "and may lack names; with CAP_SYS_ADMIN (sudo, docker exec --privileged) it "
                      "is read whole",
                      path),
          path});
    }
  }
  return known->second;
}

uint32_t Places::in_variable(const LoadedModule& module, uint64_t address) {
  const auto [place, fresh] = known_of(module).named.try_emplace(address);
  if (fresh) {
    place->second = add(ModuleId::none, {});
    namer_.ask(FilePlace{place->second, module.source(), module.device(), address,
                         module.build_id(), nullptr, true, true});
  }
  return place->second;
}

uint32_t Places::in_module(const LoadedModule& module, uint64_t address, Renamer rename) {
  const std::string& path = module.path();
  auto& [id, named, unnamed, matters] = known_of(module);
  if (const auto place = named.find(address); place != named.end()) return place->second;
  const bool readable = module.has_file() && !module.stalled();
  const auto [place, fresh] = (readable ? named : unnamed).try_emplace(address);
  if (!fresh) return place->second;
  place->second = add(id, unnamed_frame(path, address));
  if (readable) {
    namer_.ask(FilePlace{place->second, module.source(), module.device(), address,
                         module.build_id(), rename, false, hushed});
  } else if (unnamed.size() == 1 && !hushed) {
    sink_.report(message::Warning{
        fmt::format("stacks end at {}, without names{}", path, why_unread(module)), path});
  }
  return place->second;
}

void Places::forget(std::shared_ptr<LoadedModule> module) {
  modules_.erase(module.get());
  namer_.ask(UnusedFile{module->source(), module->device(), std::move(module)});
}

uint32_t Places::in_generated_code(GeneratedCode& code, Address address, const std::string& bytes,
                                   const char* stand_in) {
  std::optional<uint32_t>& place = code.place_at(address, bytes);
  if (place) return *place;
  place = add(ModuleId::none, {.function = stand_in != nullptr ? stand_in : "[generated code]",
                               .kind = FrameKind::jit});
  if (code.clues()) {
    namer_.ask(GeneratedPlace{*place, address, code.moment(), code.clues(),
                              code.explained || hushed || stand_in != nullptr});
  }
  return *place;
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
    namer_.ask(Namer::KernelPlace{place->second, address});
  }
  return place->second;
}

size_t Places::HashOfFrames::operator()(const std::vector<Frame>& frames) const {
  size_t hash = 0;
  for (const Frame& frame : frames) hash = hash_of(hash, frame.hash());
  return hash;
}

uint32_t Places::in_runtime(std::vector<Frame> frames) {
  const auto [place, fresh] = runtime_frames_.try_emplace(std::move(frames));
  if (fresh) {
    place->second = add(ModuleId::none, place->first.at(0));
    if (place->first.size() > 1) sink_.report(message::PlaceNamed{place->second, place->first});
  }
  return place->second;
}

uint32_t Places::named_by(Frame stand_in, Namer::RuntimePlace request) {
  const uint32_t place = request.place = add(ModuleId::none, std::move(stand_in));
  namer_.ask(std::move(request));
  return place;
}

}  // namespace hotstack
