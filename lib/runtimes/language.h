// Everything that hotstack knows of a language is in a folder here, behind one Language, which has
// a line in language.cc.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "elf/language_table.h"
#include "profile/profile.h"
#include "runtimes/runtime.h"

namespace hotstack {

// Each function may be null.
struct Language {
  std::string_view name;
  // For frames that only the runtime's memory tells.
  RuntimeDetector detect = nullptr;
  // For those that a table in the file tells.
  LanguageTableFinder find_table = nullptr;
  Stepper step = nullptr;
  // Sets the `role` and `shows_file` of a frame that is the language's or its runtime's, and leaves
  // others alone. `module` is the base name of the frame's file of code, or "".
  void (*classify)(Frame& frame, std::string_view module) = nullptr;
};

std::span<const Language* const> languages();

// Each asks all of them.
std::unique_ptr<LanguageTable> find_language_table(const ElfFile& file);
std::optional<Step> step_by_language_table(const RawFrame& frame, CodeMap& code,
                                           StackReader& stack);
void classify_frames(Profile& profile);

}  // namespace hotstack
