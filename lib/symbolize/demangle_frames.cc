#include "symbolize/demangle_frames.h"

#include <algorithm>
#include <vector>

#include "symbolize/demangle.h"

namespace hotstack {
namespace {

// Tools add to a symbol: @plt, +0x1f, _[k], or a file and line.
std::string_view symbol_in(std::string_view name) {
  return name.substr(0, std::min(name.find_first_of("@+ "), name.find("_[")));
}

}  // namespace

void demangle_frames(Profile& profile) {
  const auto wanted = [](const Frame& frame) {
    return frame.kind == FrameKind::native && looks_mangled(symbol_in(frame.function));
  };
  if (std::ranges::none_of(profile.frames, wanted)) return;
  std::vector<Frame> frames(profile.frames.begin(), profile.frames.end());
  for (Frame& frame : frames) {
    if (!wanted(frame)) continue;
    const std::string_view symbol = symbol_in(frame.function);
    frame.function.replace(0, symbol.size(), demangle(symbol));
  }
  profile.frames = Interned<Frame, FrameId>(std::move(frames));
}

}  // namespace hotstack
