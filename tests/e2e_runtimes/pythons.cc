#include "e2e_runtimes/pythons.h"

#include <filesystem>

#include "support/compiled.h"
#include "support/require.h"

namespace hotstack::test {

std::string PythonBuild::program() const {
  const std::string file = "python" + version;
  if (!debian) return runtime_program("python-" + version, file);
  const bool whole = std::filesystem::exists("/usr/bin/" + file) &&
                     (!shared || std::filesystem::exists(library()));
  return whole ? "/usr/bin/" + file : "";
}

std::string PythonBuild::prefix() const {
  return std::filesystem::path(program()).parent_path().parent_path();
}

std::string PythonBuild::library() const {
  return (debian ? "/usr/lib/" HOTSTACK_MACHINE "-linux-gnu" : prefix() + "/lib") + "/libpython" +
         version + ".so.1.0";
}

std::string PythonBuild::name() const {
  return (debian ? "Debian3_" : "Conda3_") + version.substr(2) + (shared ? "Shared" : "");
}

PythonBuild debian_python() {
  std::error_code missing;
  const std::string file = std::filesystem::canonical("/usr/bin/python3", missing).filename();
  return {.version = missing ? "3.11" : file.substr(file.find('3')), .debian = true};
}

std::vector<PythonBuild> python_versions() {
  return {{"3.8"},  {"3.9"},  {"3.10"},  kDebianPython, {"3.12"},
          {"3.13"}, {"3.14"}, {"3.13t"}, {"3.14t"}};
}

std::vector<PythonBuild> python_builds() {
  std::vector<PythonBuild> builds = python_versions();
  builds.push_back({"3.11"});
  for (PythonBuild build : std::vector(builds)) {
    build.shared = true;
    builds.push_back(build);
  }
  return builds;
}

RunningPython::RunningPython(const PythonBuild& build, const std::string& script,
                             const Arguments& arguments) {
  Arguments command{build.program()};
  if (build.shared) {
    shell(folder_, "cc -O2 $PROGRAMS/embeds_python.c -o embeds " + build.library() +
                       " -Wl,-rpath,$(dirname " + build.library() + ")");
    command = {"env", "PYTHONHOME=" + build.prefix(), folder_ / "embeds"};
  }
  child_ = std::make_unique<Child>(command + Arguments{program_source(script)} + arguments +
                                   Arguments{kPythonLibrary});
  for (std::string line; (line = child_->read_line()) != "ready";) said_.append(line).append("\n");
  await_settled(child_->pid());
}

std::string python_calls(const SeenStack& stack) {
  std::string text;
  for (const Frame& frame : stack.frames) {
    if (frame.kind != frame_kind("python")) continue;
    text.append(text.empty() ? "" : ";").append(frame.function).append(" (").append(frame.file);
    text.append(":").append(std::to_string(frame.line)).append(")");
  }
  return text;
}

}  // namespace hotstack::test
