#include <unistd.h>

#include <sstream>

#include "command.h"
#include "console.h"
#include "corefile/read_core.h"
#include "formats/text/findings.h"
#include "heap/after_crash.h"
#include "heap/live_heap.h"
#include "options/debug_options.h"
#include "options/target_options.h"
#include "options/text_or_json.h"
#include "options/values.h"
#include "os/files/output_file.h"
#include "os/limits/inherited.h"
#include "precious_files.h"
#include "progress.h"

namespace hotstack {
namespace {

class HeapCommand : public Command {
 public:
  void declare(const Options& options) override {
    const auto into = [](std::string& place) {
      return [&place](const std::string& path) { place = not_empty(path); };
    };
    add_target_options(options, selection_);
    const Options cores = options.group("Core files");
    cores.value("--core", "FILE", "Read this core file, from the kernel or gcore",
                into(core_.path));
    cores.value("--exe", "FILE", "The program of the core, if it is not at its old path",
                into(core_.executable));
    cores.value("--root", "DIR", "Look for the core's files under DIR, such as a container's image",
                into(core_.root));
    const Options growth = options.group("Growth");
    growth.value(
        "-d,--duration", "TIME", "Also tell what grows in this time, and which stacks allocate it",
        [this](const std::string& text) { record_.duration = parse_positive_duration(text); });
    add_debug_dir_option(growth, record_.debug_directories);
    const Options output = options.group("Output");
    output.choice("-f,--format", {"text", "json"}, "The format (default: text)", into(format_));
    output.value("-o,--output", "FILE", "Write to FILE; as JSON if its name ends in .json",
                 into(path_));
    options.footer(
        "It reads glibc's malloc, and stops no thread:\n"
        "  hotstack heap 1234          what fills the heap, what is leaked, what is damaged\n"
        "  hotstack heap -d 30 1234    also what grows, and which stack allocates it\n"
        "  hotstack heap --core core");
  }

  int run() override {
    check_usage();
    const TextOrJson form("heap", format_, path_);
    const OutputFile output(path_);
    spare_inputs(output, {core_.path, core_.executable});
    const heap::Outcome outcome = core_.path.empty() ? of_process(output) : of_core();

    const bool json = form.is_json();
    const bool on_stdout = path_ == "-";
    const Screen screen = on_stdout ? screen_of(STDOUT_FILENO) : Screen{};
    form.write(output, [&](std::ostream& out) {
      json ? heap::write_json(outcome, out) : heap::write_text(outcome, screen, out);
    });
    complain_of_many("warning: ", outcome.report.warnings);
    if (isatty(STDOUT_FILENO) != 0 && !(json && on_stdout)) {
      std::ostringstream out;
      TextPage page(screen_of(STDOUT_FILENO), out);
      print_verdict(heap::diagnose(outcome).verdict, page);
      write_all(STDOUT_FILENO, (on_stdout ? "\n" : "") + out.str());
    }
    return 0;
  }

 private:
  void check_usage() const {
    if (selection_.children) throw UsageError("heap reads one process, and takes no --children");
    if (core_.path.empty()) {
      if (!core_.executable.empty() || !core_.root.empty()) {
        throw UsageError(
            "--exe and --root go with --core; a live process's files are found as they are");
      }
      if (selection_.empty()) {
        throw UsageError(
            "name whose heap to read: a pid, or --core FILE; see hotstack heap --help");
      }
    } else if (!selection_.empty() || !selection_.ranks.empty()) {
      throw UsageError("--core takes the place of a target; give its program with --exe FILE");
    } else if (record_.duration > Nanos{}) {
      throw UsageError("-d is for a live process: a core does not grow");
    }
  }

  heap::Outcome of_process(const OutputFile& output) const {
    std::vector<std::string> warnings;
    std::vector<Target> targets = select_targets(selection_, warnings);
    if (targets.size() > 1) {
      throw Error("heap reads one process, and " + std::to_string(targets.size()) +
                  " are selected; give one pid, such as " + std::to_string(targets[0].pid) +
                  ", or add --hottest");
    }
    spare_programs(output, targets);
    heap::Outcome outcome = examine_live_heap(std::move(targets), record_);
    std::ranges::move(warnings, std::back_inserter(outcome.report.warnings));
    return outcome;
  }

  heap::Outcome of_core() const {
    volunteer_for_oom_kill();
    const auto subject = heap::open_core(core_);
    heap::Request request;
    if (subject->crashed_thread() != 0) {
      const Profile profile = read_core(core_, record_);
      request = heap::request_after_crash(profile, profile.processes.at(0)).value_or(request);
      request.scope = heap::Request::Scope::all;
    }
    Progress progress;
    return {
        heap::examine(*subject, request, {[&](const std::string& text) { progress.show(text); }})};
  }

  Selection selection_;
  CoreOptions core_;
  RecordOptions record_;
  std::string format_;
  std::string path_ = "-";
};

const bool kHeapAdded = add_command<HeapCommand>(
    "heap", "Tell what fills the malloc heap, what is leaked and what is damaged");

}  // namespace
}  // namespace hotstack
