#include "analyze/rules/explain.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "command.h"
#include "console.h"
#include "formats/format.h"
#include "formats/gzip.h"
#include "formats/read/folders.h"
#include "formats/read/read_many.h"
#include "formats/text/explanation.h"
#include "options/text_or_json.h"
#include "options/values.h"
#include "os/files/output_file.h"
#include "os/limits/inherited.h"
#include "precious_files.h"
#include "profile/merge.h"

namespace hotstack {
namespace {

using rules::Given;

// The profiles to compare, each once however often it is named.
class ExplainInputs {
 public:
  // A file keeps the first label that it is given.
  void add(const std::vector<std::string>& paths, Given given, bool by_option) {
    for (const std::string& path : expand_folders(paths)) {
      std::error_code error;
      const std::string real = path == "-" ? "" : std::filesystem::canonical(path, error).string();
      const auto [known, fresh] = labels_.try_emplace(real.empty() ? path : real, given);
      if (fresh) {
        paths_.push_back(path);
        given_.push_back(given);
      }
      if (by_option && known->second != given) {
        throw UsageError(fmt::format("{} is given as both --bad and --good", path));
      }
    }
  }

  rules::Explanation explain() const {
    std::optional<Profile> merged;
    std::vector<Given> given;
    read_profiles(paths_, [&](size_t index, Profile profile) {
      const auto has_host = [](const Process& process) { return !process.host.empty(); };
      if (!profile.processes.empty() && std::ranges::none_of(profile.processes, has_host)) {
        throw Error(
            fmt::format("{} holds stacks alone, and no attributes to compare; save profiles of "
                        "live processes with hotstack dump -o FILE.json",
                        paths_[index] == "-" ? "standard input" : paths_[index]));
      }
      // Profiles without a time would be joined by pid, and each process here is a row.
      profile.stats.started = std::max(profile.stats.started, Nanos(1));
      given.insert(given.end(), profile.processes.size(), given_[index]);
      merge_into(merged, std::move(profile));
    });
    if (given.empty()) throw Error("there is nothing to explain: the profiles hold no process");
    return rules::explain(*merged, given);
  }

 private:
  std::vector<std::string> paths_;
  std::vector<Given> given_;  // for each of them
  std::map<std::string, Given> labels_;
};

class ExplainCommand : public Command {
 public:
  void declare(const Options& options) override {
    const auto into = [](std::vector<std::string>& paths) {
      return [&paths](const std::string& path) { paths.push_back(path); };
    };
    options.operands("FILE",
                     "Saved profiles or incidents; outcomes and findings tell the bad processes",
                     into(paths_));
    options.list("--bad", "FILE", "Their processes are bad; without --good, the rest are good",
                 into(bad_));
    options.list("--good", "FILE", "Their processes are good; without --bad, the rest are bad",
                 into(good_));
    const Options output = options.group("Output");
    output.choice("-f,--format", {"text", "json"}, "The format (default: text)",
                  [this](const std::string& name) { format_ = name; });
    output.value("-o,--output", "FILE", "Write to FILE; .json picks that format",
                 [this](const std::string& path) { output_ = not_empty(path); });
    options.footer(
        "Examples:\n"
        "  hotstack explain job.json.gz\n"
        "  hotstack explain incidents/\n"
        "  hotstack explain --bad hung/*.json --good fine/*.json");
  }

  int run() override {
    volunteer_for_oom_kill();
    if (paths_.empty() && (bad_.empty() || good_.empty())) {
      throw UsageError(bad_.empty() && good_.empty()
                           ? "explain needs saved profiles to compare; see hotstack explain --help"
                           : "explain needs both sides: give --bad and --good, or name the other "
                             "files before the option");
    }
    const TextOrJson form("explain", format_, output_);
    const Given rest = bad_.empty() == good_.empty() ? Given::nothing
                       : bad_.empty()                ? Given::bad
                                                     : Given::good;
    ExplainInputs evidence;
    evidence.add(bad_, Given::bad, true);
    evidence.add(good_, Given::good, true);
    evidence.add(paths_, rest, false);

    const bool on_stdout = output_ == "-";
    const OutputFile file = on_stdout ? OutputFile::standard_output() : OutputFile(output_);
    for (const auto* inputs : {&paths_, &bad_, &good_}) spare_inputs(file, *inputs);
    const rules::Explanation explanation = evidence.explain();
    const Producer produce = [&](std::ostream& out) {
      if (form.is_json()) {
        write_explanation_json(explanation, out);
      } else {
        write_explanation_text(explanation, on_stdout ? screen_of(STDOUT_FILENO) : Screen{}, out);
      }
    };
    form.write(file, produce);
    return 0;
  }

 private:
  std::vector<std::string> paths_;
  std::vector<std::string> bad_;
  std::vector<std::string> good_;
  std::string format_;
  std::string output_ = "-";
};

const bool kExplainAdded =
    add_command<ExplainCommand>("explain", "Learn rules that tell the bad processes from the good");

}  // namespace
}  // namespace hotstack
