#include "options/probe_options.h"

#include <fmt/format.h>

#include <algorithm>

#include "capture/perf/breakpoints.h"
#include "probe/place.h"

namespace hotstack {

void add_probe_option(const Options& options, const std::string& name, ProbeOn kind,
                      const std::string& help, ProbeOptions& probes) {
  const bool writes = kind == ProbeOn::writes;
  options.values(name, writes ? "VAR" : "FUNC", help, [writes, &probes](const std::string& text) {
    const ProbeRequest request{text, writes};
    probe::parse_place(request);
    const auto is_same = [&](const ProbeRequest& other) {
      return other.place == text && other.writes == writes;
    };
    if (std::ranges::any_of(probes.requests, is_same)) return;
    if (probes.requests.size() == kMostBreakpoints) {
      throw UsageError(
          fmt::format("'{}' would be a fifth probe, and a thread has {} hardware breakpoints; "
                      "leave one out, and probe it in another run",
                      text, kMostBreakpoints));
    }
    probes.requests.push_back(request);
  });
}

}  // namespace hotstack
