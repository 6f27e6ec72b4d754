// The builds of CPython that the tests run.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "e2e_runtimes/recorded.h"

namespace hotstack::test {

struct PythonBuild {
  std::string version;  // "3.12", or "3.13t" for a free-threaded one
  bool debian = false;  // or else conda-forge's
  bool shared = false;  // its libpython, in a program of ours

  // "" if it is not installed.
  std::string program() const;
  std::string prefix() const;
  std::string library() const;
  bool has_gil() const { return !version.ends_with('t'); }
  bool qualifies_names() const { return std::stoi(version.substr(2)) >= 11; }
  // For a test's name.
  std::string name() const;
};

inline void PrintTo(const PythonBuild& build, std::ostream* out) { *out << build.name(); }

PythonBuild debian_python();
inline const PythonBuild kDebianPython = debian_python();

// One of each version that hotstack reads, linked into `python`.
std::vector<PythonBuild> python_versions();
// Those of every source, also as shared libraries.
std::vector<PythonBuild> python_builds();

inline const std::string kPythonLibrary = target_path("calls_back.so");

// A script of tests/programs, once it has said "ready". Its last argument is kPythonLibrary.
class RunningPython {
 public:
  RunningPython(const PythonBuild& build, const std::string& script,
                const Arguments& arguments = {});

  Child& child() { return *child_; }
  std::string id() const { return child_->id(); }
  // Its lines before "ready".
  const std::string& said() const { return said_; }

 private:
  TempDir folder_;
  std::unique_ptr<Child> child_;
  std::string said_;
};

// Outermost first, as "function (file:line);...".
std::string python_calls(const SeenStack& stack);

}  // namespace hotstack::test

#define REQUIRE_PYTHON(build)                                              \
  do {                                                                     \
    if (!(build).debian || (build).shared)                                 \
      REQUIRE_MORE(!(build).program().empty(), (build).name());            \
    REQUIRE(!(build).program().empty(), "needs python" + (build).version); \
  } while (false)
