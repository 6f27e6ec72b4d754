#include <fmt/format.h>

#include <algorithm>

#include "command.h"
#include "formats/read/folders.h"
#include "formats/read/read_many.h"
#include "options/output_options.h"
#include "options/target_options.h"
#include "options/view_options.h"
#include "os/limits/inherited.h"
#include "precious_files.h"
#include "profile/merge.h"
#include "symbolize/demangle_frames.h"

namespace hotstack {
namespace {

Profile read_merged(const std::vector<std::string>& paths, const RankSet& ranks) {
  std::optional<Profile> merged;
  read_profiles(expand_folders(paths),
                [&](size_t /*index*/, Profile profile) { merge_into(merged, std::move(profile)); });
  if (merged->samples() == 0) {
    throw Error(fmt::format("there is nothing to report: {} holds no sample",
                            paths.size() == 1 ? paths[0] : "each file"));
  }
  if (!ranks.empty()) keep_ranks(*merged, ranks);
  demangle_frames(*merged);
  return std::move(*merged);
}

class ReportCommand : public Command {
 public:
  void declare(const Options& options) override {
    options.operands("FILE",
                     "Profiles, incidents, or text of gdb, perf, jstack, py-spy or Go; - is stdin",
                     [this](const std::string& path) { paths_.push_back(path); });
    options.values("--diff", "BASE", "Show what grew and shrank since BASE; may be repeated",
                   [this](const std::string& path) { base_paths_.push_back(path); });
    add_ranks_option(options, ranks_);
    add_view_options(options, view_);
    outputs_.declare(options);
    options.footer(
        "Examples:\n"
        "  hotstack report saved.json.gz --cpu -o cpu.html\n"
        "  hotstack report --diff before.json after.json -o change.svg\n"
        "  gdb -batch -p 1234 -ex 'thread apply all bt' | hotstack report -");
  }

  int run() override {
    if (paths_.empty()) throw UsageError("report needs a file to read, or - for standard input");
    if (std::ranges::count(paths_, "-") + std::ranges::count(base_paths_, "-") > 1) {
      throw UsageError("standard input can be read only once; give - once");
    }
    view_.ranks = ranks_.text();
    outputs_.open();
    volunteer_for_oom_kill();
    outputs_.check(spare_inputs, paths_);
    outputs_.check(spare_inputs, base_paths_);
    if (base_paths_.empty()) {
      outputs_.write(read_merged(paths_, ranks_), view_);
    } else {
      write_difference();
    }
    return 0;
  }

 private:
  void write_difference() const {
    for (const Format* format : outputs_.formats()) {
      if (format->write_diff != nullptr) continue;
      throw UsageError(
          fmt::format("--diff has no {} form; use text, folded, svg or html", format->name));
    }
    Profile before = read_merged(base_paths_, ranks_);
    const Profile after = read_merged(paths_, ranks_);
    std::erase_if(before.warnings, [&](const std::string& warning) {
      return std::ranges::count(after.warnings, warning) > 0;
    });
    print_warnings(before, view_);
    print_warnings(after, view_);
    const Comparison comparison = compare(before, after, view_);
    outputs_.write([&](const Format& format, const Screen& screen, std::ostream& out) {
      format.write_diff(comparison, view_, screen, out);
    });
  }

  std::vector<std::string> base_paths_;
  std::vector<std::string> paths_;
  RankSet ranks_;
  View view_;
  Outputs outputs_;
};

const bool kReportAdded =
    add_command<ReportCommand>("report", "Merge and show saved profiles, or other tools' stacks");

}  // namespace
}  // namespace hotstack
