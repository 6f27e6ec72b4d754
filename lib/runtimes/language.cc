#include "runtimes/language.h"

#include <algorithm>
#include <array>

#include "os/parse.h"
#include "runtimes/bash/bash.h"
#include "runtimes/go/go.h"
#include "runtimes/hotspot/hotspot.h"
#include "runtimes/julia/julia.h"
#include "runtimes/node/node.h"
#include "runtimes/perl/perl.h"
#include "runtimes/php/php.h"
#include "runtimes/python/python.h"
#include "runtimes/ruby/ruby.h"

namespace hotstack {

std::span<const Language* const> languages() {
  static constexpr std::array kAll = {&kBash, &kGo,  &kHotSpot, &kJulia, &kNode,
                                      &kPerl, &kPhp, &kPython,  &kRuby};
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
    std::string_view path;
    if (frame.module != ModuleId::none) path = profile.modules[frame.module].path;
    const std::string_view module = base_name(path);
    for (const Language* language : languages()) {
      if (language->role_of_file != nullptr) {
        frame.role = language->role_of_file(path).value_or(frame.role);
      }
      if (language->classify != nullptr) language->classify(frame, module);
    }
  });
}

bool is_spawn_function(std::string_view name) {
  return std::ranges::any_of(languages(), [&](const Language* language) {
    const std::string_view part = language->spawning.function;
    return !part.empty() && name.find(part) != name.npos;
  });
}

bool is_spawn_helper(std::string_view program) {
  const auto helper = [](const Language* language) { return language->spawning.helper; };
  return !program.empty() && std::ranges::count(languages(), program, helper) > 0;
}

bool is_spawn_read(uint64_t size) {
  return std::ranges::any_of(
      languages(), [&](const Language* language) { return language->spawning.read_size == size; });
}

}  // namespace hotstack
