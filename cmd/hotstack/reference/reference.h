// The manual page and the completions, written from the options that the parser has, so that they
// cannot drift from them.
#pragma once

#include <string>
#include <vector>

namespace hotstack {

struct OptionReference {
  std::vector<std::string> names;  // with their dashes, short ones first
  std::string placeholder;         // empty for a flag
  std::string help;
  std::string group;
};

struct CommandReference {
  std::string name;
  std::string summary;
  std::string operand;  // its placeholder; empty if the command takes none
  std::string operand_help;
  bool starts_program = false;  // after --
  std::vector<OptionReference> options;
};

// The default command is first.
using Reference = std::vector<CommandReference>;

std::string manual_page(const Reference& commands);
std::string bash_completion(const Reference& commands);
std::string zsh_completion(const Reference& commands);

}  // namespace hotstack
