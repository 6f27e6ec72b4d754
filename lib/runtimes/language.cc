#include "runtimes/language.h"

#include <array>

#include "os/parse.h"
#include "runtimes/go/go.h"
#include "runtimes/hotspot/hotspot.h"
#include "runtimes/julia/julia.h"
#include "runtimes/python/python.h"

namespace hotstack {

std::span<const Language* const> languages() {
  static constexpr std::array kAll = {&kGo, &kHotSpot, &kJulia, &kPython};
  return kAll;
}

std::unique_ptr<LanguageTable> find_language_table(const ElfFile& file) {
  for (const Language* language : languages()) {
    if (language->find_table == nullptr) continue;
    if (auto table = language->find_table(file)) return table;
  }
  return nullptr;
}

std::optional<Step> step_by_language_table(const RawFrame& frame, CodeMap& code,
                                           StackReader& stack) {
  for (const Language* language : languages()) {
    if (language->step == nullptr) continue;
    if (auto step = language->step(frame, code, stack)) return step;
  }
  return std::nullopt;
}

void classify_frames(Profile& profile) {
  profile.frames.annotate([&](Frame& frame) {
    const std::string_view module =
        frame.module == ModuleId::none ? "" : base_name(profile.modules[frame.module].path);
    for (const Language* language : languages()) {
      if (language->classify != nullptr) language->classify(frame, module);
    }
  });
}

}  // namespace hotstack
