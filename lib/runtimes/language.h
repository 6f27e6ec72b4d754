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

// How its library starts a program. Each part may be empty.
struct Spawning {
  std::string_view function;  // a part of the name of the one that waits for the exec
  std::string_view helper;    // a program that comes in between, and makes the exec
  // What the parent asks for as it reads the child's error, if no other reader asks for as much.
  std::optional<uint64_t> read_size;
};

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
  Spawning spawning;
  // The role of all code in a file whose whole path tells it, as that of an extension.
  std::optional<FrameRole> (*role_of_file)(std::string_view path) = nullptr;
};

std::span<const Language* const> languages();

// Each asks all of them.
std::unique_ptr<LanguageTable> find_language_table(const ElfFile& file);
std::optional<Step> step_by_language_table(const RawFrame& frame, CodeMap& code,
                                           StackReader& stack);
void classify_frames(Profile& profile);
bool is_spawn_function(std::string_view name);
bool is_spawn_helper(std::string_view program);
bool is_spawn_read(uint64_t size);

}  // namespace hotstack
