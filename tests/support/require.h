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
    GTEST_SKIP() << (reason);                                               \
  } while (false)

#define REQUIRE_RUNTIME(environment, name)                               \
  REQUIRE(!::hotstack::test::runtime_program(environment, name).empty(), \
          std::string("needs ") + (environment) + ": run scripts/install-runtimes")
#define REQUIRE_ROOT() REQUIRE(geteuid() == 0, "needs root")
#define REQUIRE_PROGRAM(name) \
  REQUIRE(!::hotstack::test::find_program(name).empty(), std::string("needs ") + (name))
