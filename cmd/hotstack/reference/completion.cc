#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "reference/reference.h"

namespace hotstack {
namespace {

// How each shell completes a kind of value, which is known by its placeholder.
struct Completer {
  std::string bash;
  std::string zsh;
};

Completer completer_for(std::string placeholder) {
  if (placeholder.find('|') != std::string::npos) {
    std::ranges::replace(placeholder, '|', ' ');
    return {"_hotstack_words " + placeholder, "(" + placeholder + ")"};
  }
  if (placeholder.starts_with("PID")) return {"_hotstack_pids", "_pids"};
  if (placeholder.starts_with("FILE") || placeholder == "BASE")
    return {"_hotstack_paths -f", "_files"};
  if (placeholder == "DIR" || placeholder == "PATH") return {"_hotstack_paths -d", "_files -/"};
  if (placeholder == "NAME") return {"_hotstack_names", "_process_names -a"};
  if (placeholder == "ID") return {"_hotstack_containers", "_hotstack_containers"};
  return {":", " "};
}

// Names come from other users' processes, so they never pass through `compgen -W`, which would
// expand them.
constexpr std::string_view kBashStart =
    R"sh(# bash completion for hotstack, written by `hotstack reference --bash`.

_hotstack_words() {
  local word
  for word; do
    if [[ $word == "$cur"* ]]; then printf -v 'COMPREPLY[${#COMPREPLY[@]}]' %q "$word"; fi
  done
}

_hotstack_lines() {
  local lines
  mapfile -t lines
  _hotstack_words "${lines[@]}"
}

_hotstack_paths() {
  compopt -o filenames 2>/dev/null
  mapfile -t COMPREPLY < <(compgen "$1" -- "$cur")
}

_hotstack_pids() {
  local folders=(/proc/[0-9]*)
  _hotstack_words "${folders[@]#/proc/}"
}

_hotstack_names() { _hotstack_lines < <(cat /proc/[0-9]*/comm 2>/dev/null); }

_hotstack_containers() {
  _hotstack_lines < <(for engine in docker podman; do timeout 2 "$engine" ps --format '{{.Names}}'; done 2>/dev/null)
}

_hotstack() {
  local cur=${COMP_WORDS[COMP_CWORD]} prev=${COMP_WORDS[COMP_CWORD - 1]} command='' i
  COMPREPLY=()
  # bash splits --option=value at the sign.
  if [[ $cur == = ]]; then cur=''; elif [[ $prev == = ]]; then prev=${COMP_WORDS[COMP_CWORD - 2]}; fi
  for ((i = 1; i < COMP_CWORD; i++)); do
    if [[ ${COMP_WORDS[i]} != -- ]]; then continue; fi
    if ((i + 1 == COMP_CWORD)); then _hotstack_paths -c; else _hotstack_paths -f; fi
    return 0
  done
  if ((COMP_CWORD > 1)); then command=${COMP_WORDS[1]}; fi
)sh";

constexpr std::string_view kZshStart = R"sh(#compdef hotstack
# zsh completion for hotstack, written by `hotstack reference --zsh`.

_hotstack_containers() {
  local engine names=()
  for engine in docker podman; do
    names+=(${(f)"$(timeout 2 $engine ps --format '{{.Names}}' 2>/dev/null)"})
  done
  compadd -a names
}

local dashes=${words[(i)--]} command=''
if ((dashes < CURRENT)); then
  shift $dashes words
  ((CURRENT -= dashes))
  _normal
  return
fi
)sh";

std::string bash_case(const CommandReference& command, std::string_view pattern) {
  std::string text = fmt::format("    {})\n      case $prev in\n", pattern);
  std::vector<std::string> names;
  for (const OptionReference& option : command.options) {
    names.insert(names.end(), option.names.begin(), option.names.end());
    if (option.placeholder.empty()) continue;
    text += fmt::format("        {}) {}; return 0 ;;\n", fmt::join(option.names, " | "),
                        completer_for(option.placeholder).bash);
  }
  return text + fmt::format(
                    "      esac\n      if [[ $cur == -* ]]; then\n        _hotstack_words {}\n"
                    "      elif ((COMP_CWORD > 1)) || [[ $cur == [0-9]* ]]; then\n        {}\n     "
                    " fi\n      ;;\n",
                    fmt::join(names, " "), completer_for(command.operand).bash);
}

// Text for use between single quotes, in a specification that zsh splits at : [ and ].
std::string zsh_text(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == ':' || c == '[' || c == ']' || c == '\\') escaped += '\\';
    if (c == '\'') escaped += "'\\'";
    escaped += c == '\n' ? ' ' : c;
  }
  return escaped;
}

std::string zsh_case(const CommandReference& command, std::string_view pattern) {
  std::string text = fmt::format("  {})\n    _arguments -s", pattern);
  const auto value = [](const std::string& placeholder) {
    return placeholder.empty()
               ? ""
               : fmt::format(":{}:{}", zsh_text(placeholder), completer_for(placeholder).zsh);
  };
  for (const OptionReference& option : command.options) {
    for (const std::string& name : option.names) {
      const char* joint = option.placeholder.empty() ? "" : name.starts_with("--") ? "=" : "+";
      text += fmt::format(" \\\n      '*{}{}[{}]{}'", name, joint, zsh_text(option.help),
                          value(option.placeholder));
    }
  }
  if (!command.operand.empty()) text += fmt::format(" \\\n      '*{}'", value(command.operand));
  return text + "\n    ;;\n";
}

// The default command comes last, and takes whatever is no other's name.
std::string cases_for(const Reference& commands,
                      std::string (*write)(const CommandReference&, std::string_view)) {
  std::string text;
  for (size_t i = 1; i < commands.size(); ++i) text += write(commands[i], commands[i].name);
  return text + write(commands.at(0), "*");
}

std::vector<std::string> names_of(const Reference& commands) {
  std::vector<std::string> names;
  for (const CommandReference& command : commands) names.push_back(command.name);
  return names;
}

}  // namespace

std::string bash_completion(const Reference& commands) {
  return fmt::format(
      "{}  if ((COMP_CWORD == 1)); then _hotstack_words {}; fi\n  case $command in\n{}  esac\n  "
      "return 0\n}}\n\n"
      "complete -F _hotstack hotstack\n",
      kBashStart, fmt::join(names_of(commands), " "), cases_for(commands, bash_case));
}

std::string zsh_completion(const Reference& commands) {
  std::string summaries;
  for (const CommandReference& command : commands)
    summaries += fmt::format("\n    '{}:{}'", command.name, zsh_text(command.summary));
  return fmt::format(
      "{}if ((CURRENT == 2)) && [[ $PREFIX != [-0-9]* ]]; then\n  local commands=({}\n  )\n"
      "  _describe command commands\n  return\nfi\n"
      "if [[ $words[2] == ({}) ]]; then\n  command=$words[2]\n  shift words\n  ((CURRENT--))\nfi\n"
      "case $command in\n{}esac\n",
      kZshStart, summaries, fmt::join(names_of(commands), "|"), cases_for(commands, zsh_case));
}

}  // namespace hotstack
