#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "command.h"
#include "formats/read/read_profile.h"
#include "output_options.h"
#include "profile/merge.h"
#include "view_options.h"

namespace hotstack {
namespace {

Profile read_merged(const std::vector<std::string>& paths) {
  std::optional<Profile> merged;
  for (const std::string& path : paths) {
    Input input = Input::open(path);
    Profile profile = read_profile(input);
    if (merged) {
      merge_into(*merged, std::move(profile));
    } else {
      merged = std::move(profile);
    }
  }
  return std::move(*merged);
}

class ReportCommand : public Command {
 public:
  void declare(const Options& options) override {
    options.operands("FILE",
                     "Saved profiles, folded stacks, or gdb, eu-stack or pstack text; - is stdin",
                     [this](const std::string& path) { paths_.push_back(path); });
    add_view_options(options, view_);
    outputs_.declare(options);
    options.footer(
        "Examples:\n"
        "  hotstack report saved.json.gz --cpu -o cpu.html\n"
        "  gdb -batch -p 1234 -ex 'thread apply all bt' | hotstack report -");
  }

  int run() override {
    if (paths_.empty()) throw UsageError("report needs a file to read, or - for standard input");
    if (std::ranges::count(paths_, "-") > 1) {
      throw UsageError("standard input can be read only once; give - once");
    }
    outputs_.open();
    const Profile profile = read_merged(paths_);
    if (profile.samples() == 0) throw Error("there is nothing to report: the files hold no sample");
    outputs_.write(profile, view_);
    return 0;
  }

 private:
  std::vector<std::string> paths_;
  View view_;
  Outputs outputs_;
};

const bool kReportAdded =
    add_command<ReportCommand>("report", "Merge and show saved profiles, or other tools' stacks");

}  // namespace
}  // namespace hotstack
