#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <string_view>

namespace hotstack::test {

inline bool under_ci() {
  const char* value = std::getenv("CI");
  return value != nullptr && std::string_view(value) == "true";
}

// Under scripts/test without --all.
inline bool is_quick_run() { return std::getenv("HOTSTACK_QUICK") != nullptr; }

// Under scripts/test-machines, where everything takes ten times as long.
inline bool is_emulated() { return std::getenv("HOTSTACK_EMULATED") != nullptr; }

// Whether the system has it, or the packages of scripts/packages/build*.txt and test.txt.
bool is_basic_program(std::string_view name);

// The full path of a program on PATH, or "".
std::string find_program(const std::string& name);

// The full path of a program in an environment that scripts/install-runtimes made, or "".
std::string runtime_program(const std::string& environment, const std::string& name);

}  // namespace hotstack::test

// Skips the test where the machine cannot run it. Under CI=true that is a failure.
#define REQUIRE(condition, reason)                                          \
  do {                                                                      \
    if (condition) break;                                                   \
    if (::hotstack::test::under_ci()) FAIL() << "cannot run: " << (reason); \
    GTEST_SKIP() << "cannot run: " << (reason);                             \
  } while (false)

// For what only `scripts/test --all` installs. A quick run leaves the test out even if that is
// there, so that it is the same run on every machine.
#define REQUIRE_MORE(condition, what)                                                  \
  do {                                                                                 \
    if (::hotstack::test::is_quick_run()) GTEST_SKIP() << "left to --all: " << (what); \
    REQUIRE(condition, std::string("needs ") + (what) + ": run scripts/test --all");   \
  } while (false)

#define REQUIRE_RUNTIME(environment, name) \
  REQUIRE_MORE(!::hotstack::test::runtime_program(environment, name).empty(), environment)
#define REQUIRE_ROOT() REQUIRE(geteuid() == 0, "needs root")
#define REQUIRE_PROGRAM(name)                                                 \
  do {                                                                        \
    const bool found = !::hotstack::test::find_program(name).empty();         \
    if (!::hotstack::test::is_basic_program(name)) REQUIRE_MORE(found, name); \
    REQUIRE(found, std::string("needs ") + (name));                           \
  } while (false)
