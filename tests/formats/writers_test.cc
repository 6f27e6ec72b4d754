#include <gmock/gmock.h>

#include "formats/printable.h"
#include "reading.h"
#include "support/full_profile.h"
#include "support/made_profile.h"

namespace hotstack::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string difference_as(std::string_view format, const Profile& before, const Profile& after,
                          const View& view = {}) {
  std::ostringstream out;
  format_named(format)->write_diff(compare(before, after, view), view, {}, out);
  return out.str();
}

void expect_inert(const std::string& output, std::string_view format) {
  const std::string line = replace_all(output, "\n", "");
  EXPECT_TRUE(printable(line) == line) << format;
  if (format == "svg" || format == "html") {
    EXPECT_THAT(output, Not(HasSubstr("<img"))) << format;
  }
}

TEST(EveryFormat, KeepsHostileNamesAsText) {
  const Profile profile = full_profile();
  const View view{.by_thread = true, .lines = true};
  for (const Format& format : all_formats()) {
    if (!format.gzipped) expect_inert(written_as(format.name, profile, view), format.name);
    if (format.write_diff == nullptr) continue;
    expect_inert(difference_as(format.name, MadeProfile().add("f", 1).profile, profile, view),
                 format.name);
  }
}

TEST(EveryFormat, IsPickedByItsLongestExtension) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"a.json", "json"},
      {"a.json.gz", "json"},
      {"a.speedscope.json", "speedscope"},
      {"a.speedscope.json.gz", "speedscope"},
      {"a.pb.gz", "pprof"},
      {"a.svg.txt", "text"}};
  for (const auto& [path, name] : cases)
    EXPECT_EQ(format_of_file(path), format_named(name)) << path;
  EXPECT_EQ(format_of_file("a.gz"), nullptr);
}

TEST(Pmp, ListsTheCommonestFirstFromTheLeaf) {
  const Profile profile = MadeProfile().add("main;a", 1).add("main;map<int, int>::at;b", 5).profile;
  EXPECT_EQ(written_as("pmp", profile), "5 b,map<int;int>::at,main\n1 a,main\n");
  EXPECT_EQ(written_as("pmp", profile, {.reverse = true}), written_as("pmp", profile));
}

TEST(Svg, GivesEachFrameItsShare) {
  const std::string svg =
      written_as("svg", MadeProfile().add("main;a", 1).add("main;b;a", 3).profile);
  EXPECT_THAT(svg, HasSubstr("<title>main (4 samples, 100.00%)</title><rect x=\"10.00\""));
  EXPECT_THAT(svg, HasSubstr("<title>a (3 samples, 75.00%)</title><rect x=\"305.00\""));
}

TEST(Svg, SaysHowManyFramesItLeavesOut) {
  MadeProfile made;
  for (int i = 0; i < 20'009; ++i) made.add("main;f" + std::to_string(i), i == 20'008 ? 9 : 1);
  const std::string svg = written_as("svg", made.profile);
  EXPECT_THAT(svg, HasSubstr("The 10 narrowest frames are left out."));
  EXPECT_THAT(svg, HasSubstr("<title>f20008 ("));
}

TEST(Html, FoldsAwayAllButTheFirstWarnings) {
  Profile profile = MadeProfile().add("f", 1).profile;
  profile.warnings = {"a", "b", "c", "d", "e"};
  EXPECT_THAT(written_as("html", profile),
              HasSubstr(">c</p>\n<details class=\"rest\"><summary>2 more warnings"));
}

TEST(Difference, ComparesSharesAndNotCounts) {
  const Profile once = MadeProfile().add("main;a", 10).add("main;b", 30).profile;
  const Profile twice = MadeProfile().add("main;b", 60).add("main;a", 20).profile;
  EXPECT_THAT(difference_as("text", once, twice), HasSubstr("No stack grew or shrank."));
}

TEST(Difference, ShowsWhatGrewShrankCameAndWent) {
  const Profile before = MadeProfile().add("main;old", 500).add("main;same", 500).profile;
  const Profile after = MadeProfile().add("main;new;new", 490).add("main;same", 510).profile;
  const std::string text = difference_as("text", before, after);
  EXPECT_THAT(text, HasSubstr("   +49.0%     0.0%   49.0%    +49.0%     0.0%   49.0%  new\n"
                              "    +1.0%~   50.0%   51.0%     +1.0%~   50.0%   51.0%  same\n"));
  EXPECT_THAT(
      text,
      HasSubstr(
          "Stacks that shrank\n   -50.0%    50.0%    0.0%  gone\n        old\n        main\n"));
  EXPECT_EQ(difference_as("folded", before, after),
            "main;new;new 0 490\nmain;old 500 0\nmain;same 500 510\n");
  EXPECT_THAT(difference_as("svg", before, after),
              HasSubstr("<title>old (-50.00%: from 50.00% to 0.00%)"));
}

TEST(Difference, MatchesThreadsByName) {
  EXPECT_EQ(difference_as("folded", MadeProfile().thread(1, "io").add("f", 2).profile,
                          MadeProfile().thread(7, "io").add("f", 3).profile, {.by_thread = true}),
            "io;f 2 3\n");
}

TEST(Include, MatchesCharactersAndElseBytes) {
  const auto kept = [](const char* expression) {
    return stacks_in(
        "größe 1\ngr\xff\xfe"
        "e 2\n",
        {.include = {Pattern(expression)}});
  };
  EXPECT_EQ(kept("^gr..e$"), "größe 1\ngr\\xff\\xfee 2\n");
  EXPECT_EQ(kept("gr....e"), "");
  EXPECT_EQ(kept("(?i)GRÖ"), "größe 1\n");
  EXPECT_EQ(kept("r\\x{c3}\\x{b6}"), "größe 1\n");
  EXPECT_EQ(kept("\xff"), "gr\\xff\\xfee 2\n");
}

}  // namespace
}  // namespace hotstack::test
