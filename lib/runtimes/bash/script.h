#pragma once

#include <string_view>

#include "runtimes/interpreter_names.h"

namespace hotstack::bash {

inline constexpr FrameKind kBashFrame = frame_kind("bash");

// Offsets, from the headers of one version.
struct Layout {
  std::string_view version;
  uint32_t variable_value, variable_attributes, context_table, array_head, command_value;
  uint32_t simple_line, for_line, case_line, arithmetic_line, condition_line, subshell_line;
};

inline constexpr Layout kLayouts[] = {
#include "runtimes/bash/layouts.inc"
};

// Where bash's variables in C are.
struct Variables {
  Address version;
  Address globals;  // those of the script
  Address command;  // the innermost that runs
  Address arguments;
  Address interactive;
  Address running_trap;
  Address input;
};

// The strings of a call are freed when it returns, and their memory is soon used again. So a site's
// `code` is a hash of them, above the line. The rest is the addresses of the name, which is null
// for the top level, and of the file.
inline uint32_t line_in(const CallSite& site) { return static_cast<uint32_t>(site.code.value); }

// The calls that a script itself would find in FUNCNAME, BASH_SOURCE and BASH_LINENO.
class ScriptReader final : public CallReader {
 public:
  // Looks the arrays up, so that a stop need not.
  ScriptReader(const Layout& layout, const Variables& variables, Reading& reading);

  // Whether the shell takes commands from a user, and is in no function or file.
  bool is_at_prompt(Reading& reading) const;

  std::optional<std::vector<ScriptCall>> walk(Reading& reading, const Registers& registers,
                                              size_t most) const override;
  std::optional<Frame> name(Reading& reading, const CallSite& site) const override;

 private:
  // Null if there is no such array.
  Address head_of_array(Reading& reading, std::string_view name) const;
  uint32_t line_of(Reading& reading, Address command) const;

  const Layout& layout_;
  const Variables variables_;
  const Address names_, files_, lines_;  // the heads of the three
  const bool miscounts_lines_;
};

}  // namespace hotstack::bash
