#include "symbolize/demangle_frames.h"

#include <unistd.h>

#include <algorithm>
#include <span>
#include <vector>

#include "os/fd.h"
#include "os/parse.h"
#include "os/tasks/helper.h"
#include "symbolize/demangle.h"

namespace hotstack {
namespace {

// Tools add to a symbol: @plt, +0x1f, _[k], or a file and line.
std::string_view symbol_in(std::string_view name) {
  return name.substr(0, std::min(name.find_first_of("@+ "), name.find("_[")));
}

// libiberty was not made for hostile symbols, so the work is done in a child. Returns how many of
// the frames it got through.
size_t demangle_in_helper(std::span<Frame* const> frames) {
  const auto write_names = [&] {
    for (const Frame* frame : frames) {
      const std::string name = demangle(symbol_in(frame->function));
      if (demangler_has_given_up()) break;
      write_all(STDOUT_FILENO, name.substr(0, name.find('\0')) + '\0');
    }
    return 0;
  };
  const std::string names =
      run_helper(write_names, std::chrono::seconds(1), std::chrono::seconds(10)).bytes;
  size_t done = 0;
  for (std::string_view rest = names; done < frames.size() && rest.find('\0') != rest.npos;) {
    std::string& function = frames[done++]->function;
    function.replace(0, symbol_in(function).size(), take_until(rest, '\0'));
  }
  return done;
}

}  // namespace

void demangle_frames(Profile& profile) {
  constexpr size_t kMostHelpers = 3;
  const auto wanted = [](const Frame& frame) {
    return frame.kind == FrameKind::native && looks_mangled(symbol_in(frame.function));
  };
  if (std::ranges::none_of(profile.frames, wanted)) return;
  std::vector<Frame> frames(profile.frames.begin(), profile.frames.end());
  std::vector<Frame*> mangled;
  for (Frame& frame : frames) {
    if (wanted(frame)) mangled.push_back(&frame);
  }
  // The name at which a helper gave up stays as it is.
  size_t next = 0;
  for (size_t helpers = 0; next < mangled.size() && helpers < kMostHelpers; ++helpers) {
    next += demangle_in_helper(std::span(mangled).subspan(next)) + 1;
  }
  if (next < mangled.size()) profile.warnings.emplace_back(kLeftMangled);
  profile.frames = Interned<Frame, FrameId>(std::move(frames));
}

}  // namespace hotstack
