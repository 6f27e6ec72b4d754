#include "record/survey.h"

#include <fmt/format.h>
#include <unistd.h>

#include <set>

#include "os/parse.h"
#include "os/tasks/helper.h"
#include "os/verbose.h"
#include "target/probe.h"
#include "target/user_namespace.h"
#include "walk/walk_context.h"

namespace hotstack {
namespace {

// The helper writes fields that end with a zero byte, and begin with one of these. A module's path
// goes first, so that it is known which one hangs.
enum class SurveyField : char {
  path = 'P',
  abilities = 'A',
  build_id = 'B',
  problem = 'W',
  runtime = 'R',
  verbose = 'V',
  failure = 'F'
};

void send_field(SurveyField field, const std::string& text) {
  write_all(STDOUT_FILENO, fmt::format("{}{}{}", static_cast<char>(field), text.c_str(), '\0'));
}

void send_module(const LoadedModule* module, const DebugSearch& search) {
  if (module == nullptr) return send_field(SurveyField::abilities, "-");
  const ModuleSource& source = *module->source();
  const ModuleCoverage coverage = module_coverage(source, search);
  send_field(SurveyField::build_id, coverage.build_id);
  send_field(SurveyField::problem, coverage.problem);
  send_field(SurveyField::abilities,
             fmt::format("{:d}{:d}{:d}{:d}{:d}", coverage.readable, coverage.symbols,
                         coverage.lines, coverage.unwind_tables, !source.file));
}

// Nothing is walked, so only the runtimes have anything to say.
class RuntimeProblems final : public WalkSink {
 public:
  void report(const WalkEvent& event) override {
    const auto* warning = std::get_if<message::Warning>(&event);
    if (warning != nullptr) send_field(SurveyField::runtime, warning->text);
  }
};

int send_survey(pid_t pid, const DebugSearch& search, size_t skipped) {
  verbose_sink() = [](const std::string& text) { send_field(SurveyField::verbose, text); };
  Target target = open_target(pid);
  enter_user_namespace_of({&target, 1});
  const pid_t thread = target.dir.live_thread().value_or(target.pid);

  const auto process = std::make_shared<ProcessAccess>(pid, std::move(target.dir));
  // Never destroyed: the namer's thread cannot be joined.
  static RuntimeProblems problems;
  static const auto& options = *new WalkOptions{.debug_directories = search.directories};
  static auto& all = *new WalkContext(options, problems, *new Namer(problems, options));
  WalkedProcess walked{all, process};
  AddressSpace& space = walked.space;
  if (space.refresh(thread).code != 0) return 1;
  if (const auto& architecture = space.foreign()) {
    send_field(SurveyField::failure,
               fmt::format("it is a program for {}, and hotstack unwinds only {}", *architecture,
                           kMachineName));
    return 0;
  }
  std::set<std::pair<uint64_t, std::string>> seen;
  for (const Mapping& mapping : process->read_maps(thread).value_or({})) {
    const auto region = space.region_at(mapping.range.start);
    if (region == nullptr || mapping.inode == 0) continue;
    if (!seen.emplace(mapping.inode, mapping.path).second || seen.size() <= skipped) continue;
    send_field(SurveyField::path, mapping.path);
    send_module(space.module_of(*region, thread), search);
  }
  // A file that has stalled once would only do so again.
  if (skipped > 0) return 0;
  walked.runtimes.update(thread);
  walked.runtimes.check();
  return 0;
}

// Returns how many modules the helper began.
size_t receive_survey(std::string_view bytes, Survey& survey) {
  size_t begun = 0;
  while (!bytes.empty()) {
    std::string_view text = take_until(bytes, '\0');
    if (text.empty()) continue;
    const auto field = static_cast<SurveyField>(text.front());
    text.remove_prefix(1);
    if (field == SurveyField::failure) survey.failure = text;
    if (field == SurveyField::verbose) verbose("{}", text);
    if (field == SurveyField::runtime) survey.runtime_problems.emplace_back(text);
    if (field == SurveyField::path) {
      survey.modules.push_back({.path = std::string(text), .stalled = true});
      ++begun;
    }
    if (survey.modules.empty()) continue;
    SurveyedModule& module = survey.modules.back();
    if (field == SurveyField::build_id) module.coverage.build_id = text;
    if (field == SurveyField::problem) module.coverage.problem = text;
    if (field != SurveyField::abilities) continue;
    if (text.size() != 5) {  // generated code, in a file that is no module
      survey.modules.pop_back();
      continue;
    }
    module.coverage.readable = text[0] == '1';
    module.coverage.symbols = text[1] == '1';
    module.coverage.lines = text[2] == '1';
    module.coverage.unwind_tables = text[3] == '1';
    module.from_memory = text[4] == '1';
    module.stalled = false;
  }
  return begun;
}

}  // namespace

Survey survey_modules(const Target& target, const DebugSearch& search) {
  constexpr int kMostHelpers = 3;
  Survey survey;
  size_t done = 0;
  // A module that hangs or crashes costs one helper, and the next goes on behind it.
  for (int helpers = 0; helpers < kMostHelpers; ++helpers) {
    const HelperOutput output = run_helper([&] { return send_survey(target.pid, search, done); },
                                           std::chrono::seconds(5), std::chrono::seconds(60));
    const size_t begun = receive_survey(output.bytes, survey);
    if (output.finished && output.status == 0) return survey;
    if (begun == 0) break;
    done += begun;
  }
  survey.failure = survey.modules.empty() ? "its memory map cannot be read"
                                          : "the other modules were not looked at";
  return survey;
}

}  // namespace hotstack
