#include "symbolize/module_namer.h"

#include <fmt/core.h>

#include "os/parse.h"
#include "symbolize/demangle.h"

namespace hotstack {

ModuleNamer::ModuleNamer(const ModuleSource& source) : path_(source.path), file_(source.open()) {
  if (file_) symbols_.emplace(*file_);
}

std::vector<Frame> ModuleNamer::name(uint64_t address) {
  if (!file_) return {unnamed_frame(path_, address)};
  if (const Symbol* symbol = symbols_->find(address)) return {{.function = demangle(symbol->name)}};
  if (!functions_) functions_.emplace(*file_);
  const auto function = functions_->function_at(address);
  return {unnamed_frame(path_, function ? function->start : address)};
}

Frame unnamed_frame(std::string_view module_path, uint64_t start) {
  return {.function = fmt::format("{}+{:#x}", base_name(module_path), start),
          .kind = FrameKind::unnamed};
}

}  // namespace hotstack
