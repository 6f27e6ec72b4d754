// The frames of gdb, eu-stack and pstack, each given as one line without its `#N`.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/read/text_profile.h"

namespace hotstack {

// Whether the frame is in eu-stack's form, `0xADDRESS name`, and not gdb's, `0xADDRESS in name ()`.
bool is_plain_frame(std::string_view text);

// `[0xADDRESS in] name (arguments) [at file:line] [from module]`. Anything may follow.
// Nothing if it is cut off. pt-pmp and the sanitizers print no arguments, and then the place must
// be there to end the name.
std::optional<TextFrame> parse_gdb_frame(std::string_view text);

// `0xADDRESS in name`, which cannot be told from a frame that is cut off.
std::optional<TextFrame> parse_bare_frame(std::string_view text);

// `0xADDRESS [- 1] [name] [- module]`, as eu-stack has it; also systemd-coredump's
// `0xADDRESS name (module + 0x12)` and the first pstack's `0xADDRESS: name + 0x12 (arguments)`.
std::optional<TextFrame> parse_plain_frame(std::string_view text);

// Takes `file:line` or `file:line:column`, as eu-stack -s prints below a frame.
bool parse_source_line(std::string_view text, TextFrame& frame);

// `symbol` without return type, parameters, qualifiers and version.
std::string bare_function_name(std::string_view symbol);

}  // namespace hotstack
