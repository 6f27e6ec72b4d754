#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

#include "formats/format.h"
#include "formats/read/read_profile.h"
#include "os/error.h"
#include "profile/merge.h"

namespace hotstack::test {

// Reads `bytes`, and writes them in one of the ways that `hotstack report` can. Returns whether
// they were accepted; throws std::logic_error if what was accepted does not survive being saved.
inline bool exercise_readers(const std::string& bytes) {
  Profile profile;
  try {
    Input input = Input::of_bytes("input", bytes);
    profile = read_profile(input);
  } catch (const Error&) {
    return false;
  }
  // One path for each input keeps the fuzzer fast, and the hash keeps a failure repeatable.
  const size_t choice = std::hash<std::string>()(bytes);
  const auto bit = [&](int place) { return (choice >> place) % 2 == 1; };
  const View view{.kernel = bit(10), .by_thread = bit(11), .lines = bit(12), .reverse = bit(13)};
  const Format& format = all_formats()[choice % all_formats().size()];
  std::ostringstream out;
  format.write(profile, view, {.columns = 80}, out);
  if (format.name == "json") {
    Input saved = Input::of_bytes("saved", out.str());
    if (!(read_profile(saved) == profile)) throw std::logic_error("saving lost something");
  }
  if (format.write_diff != nullptr && bit(14)) {
    Profile merged = profile;
    merge_into(merged, profile);
    format.write(merged, view, {}, out);
    format.write_diff(compare(profile, merged, view), view, {.columns = 80}, out);
  }
  return true;
}

}  // namespace hotstack::test
