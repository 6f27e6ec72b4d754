#include <gmock/gmock.h>

#include <filesystem>

#include "e2e_runtimes/recorded.h"
#include "support/require.h"

namespace hotstack::test {

TEST(Runtimes, AProgramThatOnlyHasARuntimesNameStaysNative) {
  REQUIRE_ROOT();
  const TempDir prefix;
  std::filesystem::create_directory(prefix / "bin");
  for (const std::string name : {"bin/python3.12", "bin/java", "bin/julia"}) {
    std::filesystem::copy_file(target_path("load"), prefix / name);
    Contained program(prefix / name, {"0", "1"});
    program.child().await();

    const Recorded dump({"dump", program.id()});
    EXPECT_THAT(dump.stack_with("main").path(), testing::StartsWith("_start;")) << dump;
    EXPECT_THAT(dump.profile.warnings, testing::IsEmpty());
    EXPECT_EQ(dump.profile.notes.size(), 0);
  }
}

}  // namespace hotstack::test
