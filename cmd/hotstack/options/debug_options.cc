#include "options/debug_options.h"

#include <fmt/format.h>

#include "options/values.h"
#include "os/error.h"
#include "os/fd.h"

namespace hotstack {

void add_debug_dir_option(const Options& options, std::vector<std::string>& directories) {
  options.group("Names").values(
      "--debug-dir", "DIR", "Also look here for debug information; may be repeated",
      [&directories](const std::string& path) {
        if (const auto folder = Fd::open(path, O_PATH | O_DIRECTORY); !folder) {
          throw UsageError(
              fmt::format("cannot open the folder '{}': {}", path, folder.error().text()));
        }
        directories.push_back(path);
      });
}

void add_debug_options(const Options& options, RecordOptions& record) {
  add_debug_dir_option(options, record.debug_directories);
  const Options group = options.group("Names");
  group.flag("--debuginfod",
             "After sampling, ask the servers in DEBUGINFOD_URLS for what is missing",
             record.debuginfod);
  group.value(
      "--debuginfod-timeout", "TIME", "For all downloads together; 0 is no limit (default: 60)",
      [&record](const std::string& text) { record.debuginfod_timeout = parse_duration(text); });
  group.needs("--debuginfod-timeout", "--debuginfod");
}

}  // namespace hotstack
