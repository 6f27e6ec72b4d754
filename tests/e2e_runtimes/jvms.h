// What the tests of HotSpot share.
#pragma once

#include <filesystem>
#include <string>

#include "support/hotstack.h"
#include "support/require.h"

#define REQUIRE_JDK(version)                                                                     \
  REQUIRE_MORE(                                                                                  \
      std::filesystem::exists(kClasses + "/Parked.class") && !jdk_tool(version, "java").empty(), \
      "java-" + std::to_string(version))

namespace hotstack::test::java {

inline const std::string kClasses = target_path("java");

inline std::string jdk_tool(int version, const std::string& name) {
  return version == 17 ? find_program(name)
                       : runtime_program("java-" + std::to_string(version), name);
}

struct Jvm : Child {
  Jvm(int version, const Arguments& arguments)
      : Child(Arguments{jdk_tool(version, "java")} + arguments) {
    await();
  }
};

}  // namespace hotstack::test::java
