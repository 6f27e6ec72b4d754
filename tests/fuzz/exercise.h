#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

#include "formats/format.h"
#include "formats/read/read_profile.h"
#include "os/error.h"
#include "profile/merge.h"

namespace hotstack::test {

// Does with `bytes` all that `hotstack report` could. Returns whether they were accepted; throws
// std::logic_error if what was accepted does not survive being saved.
inline bool exercise_readers(const std::string& bytes) {
  Profile profile;
  try {
    Input input = Input::of_bytes("input", bytes);
    profile = read_profile(input);
  } catch (const Error&) {
    return false;
  }
  const bool odd = bytes.size() % 2 == 1;
  const View view{.kernel = odd, .by_thread = odd, .lines = odd, .reverse = bytes.size() % 3 == 0};
  Profile merged = profile;
  merge_into(merged, profile);
  const Comparison comparison = compare(profile, merged, view);
  for (const Format& format : all_formats()) {
    std::ostringstream out;
    format.write(profile, view, {.columns = 80}, out);
    if (format.name == "json") {
      Input saved = Input::of_bytes("saved", out.str());
      if (!(read_profile(saved) == profile)) throw std::logic_error("saving lost something");
    }
    if (format.write_diff != nullptr) format.write_diff(comparison, view, {.columns = 80}, out);
  }
  return true;
}

}  // namespace hotstack::test
