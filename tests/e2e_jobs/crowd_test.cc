// Many real processes on one host.
#include <gmock/gmock.h>

#include <algorithm>

#include "os/parse.h"
#include "support/compiled.h"
#include "support/hotstack.h"
#include "support/require.h"

namespace hotstack::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class Crowd : public RunningTarget {
 public:
  explicit Crowd(const Arguments& arguments) : RunningTarget("crowd", arguments) {
    const std::string list =
        read_file("/proc/" + id() + "/task/" + id() + "/children").value_or("");
    for (std::string_view words = trim(list); !words.empty();) {
      workers.emplace_back(take_word(words));
    }
  }

  Arguments workers;
};

Outcome with_open_files(int limit, const Arguments& arguments) {
  return run(Arguments{"prlimit", "--nofile=" + std::to_string(limit), kHotstack} + arguments);
}

TEST(Crowd, EveryRankIsInTheTreeWhateverTheLimitOnOpenFiles) {
  const Crowd crowd({"1000", "ranks"});
  const auto whole = AllOf(HasSubstr("1000:[0-999] /\n"), HasSubstr("999:[0-6,8-999] await_work\n"),
                           HasSubstr("1:[7] read_config\n"), HasSubstr("1 process without a rank"));
  const Arguments dump = {"dump", crowd.id(), "--children", "-f", "tree"};
  EXPECT_THAT(run_hotstack(dump).out, whole);
  EXPECT_THAT(with_open_files(256, dump).out, whole);

  const Outcome some = with_open_files(256, Arguments{"-n", "1", "-f", "tree"} + crowd.workers);
  EXPECT_THAT(some.err, HasSubstr("only 120 of 1000 processes are sampled"));
  EXPECT_THAT(some.out, HasSubstr("120:[0-119] /\n"));
  const Outcome followed = with_open_files(256, {"-n", "1", "--children", crowd.id()});
  EXPECT_THAT(followed.err, HasSubstr("some children are not sampled"));
  EXPECT_THAT(followed.out, HasSubstr("All stacks complete"));

  const Outcome subset = with_open_files(256, dump + Arguments{"--ranks", "6-7,998-1001"});
  EXPECT_THAT(subset.out,
              AllOf(HasSubstr("4:[6-7,998-999] /\n"), Not(HasSubstr("without a rank"))));
  EXPECT_THAT(subset.err, HasSubstr("no selected process has rank 1000-1001"));
  const Outcome none = run_hotstack(dump + Arguments{"--ranks", "5000"});
  EXPECT_EQ(none.status, 1);
  EXPECT_THAT(none.err, HasSubstr("there are ranks 0-999"));
  EXPECT_EQ(run_hotstack(dump + Arguments{"--ranks", "7-3"}).status, 2);
}

TEST(Ranks, ThoseThatAreKeptKeepTheirNumbers) {
  // Alone, the first would pass for rank 7: only the second shows which launcher is the inner one.
  Child first({"env", "PMIX_RANK=7", "PMI_RANK=2", "sh", "-c", "echo ready; exec sleep 600"});
  Child second({"env", "PMIX_RANK=7", "PMI_RANK=3", "sh", "-c", "echo ready; exec sleep 600"});
  first.await();
  second.await();
  const TempDir folder;
  const Arguments dump = {"dump", first.id(), second.id(), "-o"};
  run_hotstack(dump + Arguments{folder / "all.json"});
  run_hotstack(dump + Arguments{folder / "live.json", "--ranks", "2"});
  run_hotstack({"report", folder / "all.json", "--ranks", "2", "-o", folder / "part.json"});
  const auto made_with = HasSubstr("Made with --ranks 2");
  for (const char* name : {"live.json", "part.json"}) {
    EXPECT_THAT(run_hotstack({"report", folder / name, "-f", "html"}).out,
                AllOf(HasSubstr(", rank 2</h1>"), made_with))
        << name;
  }
  EXPECT_THAT(run_hotstack({"report", folder / "all.json", folder / "part.json", "-f", "html"}).out,
              AllOf(HasSubstr(", ranks 2-3</h1>"), Not(made_with)));
  EXPECT_THAT(run_hotstack({"report", "--diff", folder / "all.json", folder / "all.json", "--ranks",
                            "2", "-f", "svg"})
                  .out,
              made_with);
}

TEST(Ranks, AreFoundInTheMiddleOfAnExec) {
  const std::string again = R"(exec sh -c "$0" "$0")";
  Child rank({"env", "PMI_RANK=5", "sh", "-c", "echo ready; " + again, again});
  rank.await();
  for (int i = 0; i < 30; ++i) {
    EXPECT_THAT(run_hotstack({"dump", rank.id(), "--ranks", "5"}).err, Not(HasSubstr("rank")));
  }
}

TEST(Crowd, ManySavedProfilesMergeAndTheFirstBadOneIsNamed) {
  const Crowd crowd({"8", "ranks"});
  const TempDir folder;
  const std::string saved = run_hotstack({"dump", crowd.workers[3], "-f", "json"}).out;
  const std::string rank = R"("value":"3")";
  Arguments report = {"report", "-f", "tree"};
  for (int i = 0; i < 200; ++i) {
    const std::string number = std::to_string(i);
    report.push_back(folder.write(
        number + ".json",
        std::string(saved).replace(saved.find(rank), rank.size(), R"("value":")" + number + '"')));
  }
  EXPECT_THAT(run_hotstack(report).out, HasSubstr(" 200:[0-199]  in await_work "));
  folder.write("95.json", saved.substr(0, 99));
  folder.write("96.json", "");
  const Outcome outcome = run_hotstack(report);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("/95.json: it is cut off"));
}

TEST(Crowd, APoolsOddWorkerIsNamedAndItsMasterIsNot) {
  const Crowd crowd({"12"});
  const TempDir folder;
  const Outcome outcome =
      run_hotstack({"-n", "6", crowd.id(), "--children", "-o", folder / "a.json", "-o",
                    folder / "a.html", "-o", folder / "a.dot"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(shell(folder, "jq -r '[.findings[] | [.kind, .pid] | join(\" \")] | sort[]' a.json"),
            "deadlock " + crowd.workers[7] + "\noutlier " + crowd.workers[7] + "\n");
  EXPECT_EQ(shell(folder, "jq -r '.findings[] | select(.kind == \"outlier\").function' a.json"),
            "read_config\n");
  EXPECT_EQ(shell(folder, "jq -c '[.classes[].count]' a.json"), "[11,1,1]\n");
  EXPECT_THAT(folder.read("a.html"),
              AllOf(HasSubstr("<details id=\"merged\" open>"),
                    HasSubstr(">1:[" + crowd.workers[7] + "]</b> read_config")));
  REQUIRE_PROGRAM("dot");
  EXPECT_THAT(shell(folder, "dot -Tplain a.dot"), HasSubstr("\"1:[" + crowd.workers[7] + "]\""));
}

TEST(Crowd, ThoseThatRefuseOrAreGoneDoNotFailTheRest) {
  REQUIRE_ROOT();
  const Crowd foreign({"20"});
  // Root without capabilities may read only processes that have none either.
  const Arguments powerless = {"setpriv", "--bounding-set=-all", "--inh-caps=-all"};
  Child own(powerless + Arguments{target_path("crowd"), "1"});
  own.await();
  Child gone({"true"});
  gone.finish();
  const Outcome outcome = run(powerless + Arguments{kHotstack, "dump", "-f", "tree", gone.id()} +
                              foreign.workers + Arguments{own.id()});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("1:[" + own.id() + "] main\n"));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("no such process: " + gone.id()),
                                 HasSubstr("is refused"), HasSubstr("17 more of that kind")));
}

}  // namespace
}  // namespace hotstack::test
