#pragma once

#include <sstream>
#include <string>

#include "formats/format.h"
#include "formats/gzip.h"
#include "formats/read/read_profile.h"
#include "os/error.h"
#include "os/fd.h"

namespace hotstack::test {

inline Profile read_bytes(const std::string& bytes) {
  Input input = Input::of_bytes("in", bytes);
  return read_profile(input);
}

// The message with which `bytes` are refused.
inline std::string refusal_of(const std::string& bytes) {
  try {
    read_bytes(bytes);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

inline std::string written_as(std::string_view format, const Profile& profile,
                              const View& view = {}) {
  std::ostringstream out;
  format_named(format)->write(profile, view, {}, out);
  return out.str();
}

inline std::string sample_file(const std::string& name) {
  return *read_file(HOTSTACK_SOURCE_DIR "/tests/formats/samples/" + name);
}

inline std::string stacks_in(const std::string& text,
                             const View& view = {.by_thread = true, .lines = true}) {
  return written_as("folded", read_bytes(text), view);
}

inline std::string gzipped(const std::string& bytes) {
  std::ostringstream out;
  write_gzipped(out, [&](std::ostream& plain) { plain << bytes; });
  return out.str();
}

inline std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

}  // namespace hotstack::test
