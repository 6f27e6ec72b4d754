#include <gmock/gmock.h>

#include <filesystem>

#include "e2e_runtimes/recorded.h"
#include "support/compiled.h"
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

TEST(Rust, WaitsAreToldApartInEitherSchemeOfNames) {
  REQUIRE_PROGRAM("rustc");
  const TempDir folder;
  for (const std::string flags : {"", "-C symbol-mangling-version=v0"}) {
    shell(folder, "rustc -g " + flags + " $PROGRAMS/stalled.rs");
    for (const auto& [scene, verdict] :
         {std::pair{"barrier", " in stalled::step [^\n]* waits at a barrier"},
          {"channel", " in stalled::collect_results [^\n]* to receive from a channel"},
          {"upgrade", " in stalled::rewrite [^\n]* for writing"}}) {
      Child program({folder / "stalled", scene});
      ASSERT_EQ(program.read_line(), "ready");
      EXPECT_THAT(run_hotstack({program.id(), "-d", "1"}).out,
                  testing::ContainsRegex(std::string("^[^\n]*") + verdict))
          << flags;
    }
  }
}

}  // namespace hotstack::test
