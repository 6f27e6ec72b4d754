#include "precious_files.h"

#include <fmt/format.h>

#include "formats/read/folders.h"
#include "os/environment.h"
#include "os/parse.h"

namespace hotstack {
namespace {

[[noreturn]] void refuse(const OutputFile& output, const std::string& role) {
  throw UsageError(
      fmt::format("will not overwrite {}: it is {}; write elsewhere with -o", output.name(), role));
}

void spare(const OutputFile& output, const std::string& path, const std::string& role) {
  if (output.overwrites(path)) refuse(output, role);
}

}  // namespace

void spare_inputs(const OutputFile& output, const std::vector<std::string>& paths) {
  if (!output.overwrites_any()) return;
  for (const std::string& path : expand_folders(paths)) {
    spare(output, path == "-" ? "/proc/self/fd/0" : path, "an input");
    spare(output, fmt::format("{}/{}", path, kIncidentProfile), "an input");
  }
}

void spare_command(const OutputFile& output, const std::vector<std::string>& command) {
  // Without -o, whatever standard output leads to is the shell's doing.
  if (command.empty() || !output.replaces_file()) return;
  const std::string& program = command[0];
  if (program.find('/') != std::string::npos) spare(output, program, "the program to be run");
  for (std::string_view rest = environment_value("PATH"); !rest.empty();) {
    const std::string_view folder = take_until(rest, ':');
    spare(output, fmt::format("{}/{}", folder.empty() ? "." : folder, program),
          "the program to be run");
  }
  for (size_t i = 1; i < command.size(); ++i) {
    const std::string& word = command[i];
    for (const std::string& path : {word, word.substr(word.find('=') + 1)}) {
      spare(output, path, "named by the command");
    }
  }
  spare(output, "/proc/self/fd/0", "the command's input");
}

void spare_programs(const OutputFile& output, const std::vector<Target>& targets) {
  if (!output.overwrites_any()) return;
  for (const Target& target : targets) {
    const pid_t thread = target.dir.live_thread().value_or(target.pid);
    spare(output, fmt::format("/proc/{}/{}", target.pid, task_path(thread, "exe")),
          fmt::format("the program of process {}", target.pid));
    const std::string words = target.dir.read(task_path(thread, "cmdline")).value_or("");
    for (std::string_view rest = words; output.replaces_file() && !rest.empty();) {
      const std::string_view word = take_until(rest, '\0');
      // A stat of any other could wait for ever on a filesystem that does not answer.
      if (base_name(word) != base_name(output.name())) continue;
      const std::string from = task_path(thread, word.starts_with('/') ? "root" : "cwd");
      spare(output, fmt::format("/proc/{}/{}/{}", target.pid, from, word),
            fmt::format("named by the command of process {}", target.pid));
    }
  }
}

void spare_code(const OutputFile& output, const Profile& profile) {
  for (const Module& module : profile.modules) {
    if (output.replaces(module.path)) refuse(output, "a program or library in the profile");
  }
  for (const Frame& frame : profile.frames) {
    if (output.replaces(frame.file)) refuse(output, "a script or source file in the profile");
  }
}

}  // namespace hotstack
