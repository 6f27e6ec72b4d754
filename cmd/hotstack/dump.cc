#include <filesystem>

#include "command.h"
#include "console.h"
#include "corefile/read_core.h"
#include "formats/read/folders.h"
#include "formats/read/read_many.h"
#include "heap/after_crash.h"
#include "options/sampling_options.h"
#include "options/target_options.h"
#include "options/values.h"
#include "options/view_options.h"
#include "os/limits/inherited.h"
#include "precious_files.h"
#include "recording.h"

namespace hotstack {
namespace {

std::filesystem::path incident_beside(const std::string& core) {
  return std::filesystem::path(core).replace_filename(kIncidentProfile);
}

// gdb takes the core of a crash before the signal is delivered, so only the incident knows of it.
void add_crash_of_incident(const std::string& core, Process& process) {
  const std::filesystem::path beside = incident_beside(core);
  if (std::error_code error; process.outcome.signal != 0 || !is_regular_file(beside, error)) return;
  try {
    read_profiles(std::vector{beside.string()}, [&](size_t, const Profile& incident) {
      for (const Process& known : incident.processes) {
        // By the file's name: once the main thread has exited, gdb writes another's id as the pid.
        if (!core.ends_with("core." + std::to_string(known.pid)) || known.outcome.caught.tid == 0)
          continue;
        process.pid = known.pid;
        process.outcome = known.outcome;
      }
    });
  } catch (const Error& error) {
    complain(std::string("warning: ") + error.what());
  }
}

class Dump : public Command {
 public:
  void declare(const Options& options) override {
    add_target_options(options, recording_.selection);
    declare_core(options.group("Core files"));
    add_capture_options(options, recording_.options);
    options.group("Values").flag(
        "--locals", "Show each frame's arguments and variables, which may hold secrets",
        recording_.options.locals);
    recording_.via.declare(options);
    add_view_options(options, recording_.view);
    recording_.outputs.declare(options);
  }

  std::string_view unlike_record() const override {
    return "it takes one snapshot, so use record, or ";
  }

  int run() override {
    if (recording_.options.locals) recording_.outputs.need_values("--locals");
    if (!core_.path.empty()) return dump_core();
    if (!core_.executable.empty() || !core_.root.empty()) {
      throw UsageError(
          "--exe and --root go with --core; a live process's files are found as they are");
    }
    if (recording_.selection.empty()) {
      throw UsageError("name what to dump: a pid, or --core FILE; see hotstack dump --help");
    }
    recording_.options.dump = true;
    return recording_.run();
  }

 private:
  void declare_core(const Options& options) {
    const auto into = [](std::string& place) {
      return [&place](const std::string& path) { place = not_empty(path); };
    };
    options.value("--core", "FILE", "Read this core file, from the kernel or gcore",
                  into(core_.path));
    options.value("--exe", "FILE", "The program of the core, if it is not at its old path",
                  into(core_.executable));
    options.value("--root", "DIR",
                  "Look for the core's files under DIR, such as a container's image",
                  into(core_.root));
  }

  int dump_core() {
    if (!recording_.selection.empty()) {
      throw UsageError("--core takes the place of a target; give its program with --exe FILE");
    }
    if (recording_.via.asks()) throw UsageError("--core reads a file here, and takes no --via");
    const Selection& selection = recording_.selection;
    if (selection.children || !selection.ranks.empty() ||
        recording_.options.stops != StopPolicy::where_safe) {
      throw UsageError(
          "--children, --ranks, --always-stop and --no-stop are for live processes, not for "
          "--core");
    }
    recording_.outputs.open();
    volunteer_for_oom_kill();
    recording_.outputs.check(spare_inputs,
                             {core_.path, core_.executable, incident_beside(core_.path).string()});
    Profile profile = read_core(core_, recording_.options);
    add_crash_of_incident(core_.path, profile.processes.at(0));
    heap::add_damage_in_core(core_, profile);
    // Even without a stack, the signal and the threads are worth showing.
    recording_.outputs.write(profile, recording_.view);
    if (!profile.has_stacks()) throw Error("no stack at all could be had from " + core_.path);
    return 0;
  }

  Recording recording_;
  CoreOptions core_;
};

const bool kDumpAdded =
    add_command<Dump>("dump", "Print every thread's stack once, equal stacks grouped");

}  // namespace
}  // namespace hotstack
