#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/utsname.h>

#include <array>
#include <csignal>
#include <deque>
#include <thread>

#include "support/compiled.h"
#include "support/hotstack.h"
#include "support/require.h"

namespace hotstack::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// Real processes under different limits and environments.
class Explain : public testing::Test {
 protected:
  std::string start(const Arguments& wrapper) {
    Child& child = children_.emplace_back(wrapper + Arguments{target_path("picky")});
    child.await();
    return child.id();
  }

  std::string dumped(const std::string& name, const Arguments& pids) {
    const Outcome dump = run_hotstack(Arguments{"dump", "-o", folder_ / name} + pids);
    EXPECT_EQ(dump.status, 0) << dump.err;
    return folder_ / name;
  }

  // What `expression` makes of the JSON in `file`, which it knows as j.
  std::string from_json(const std::string& file, const std::string& expression) {
    return run({"python3", "-c",
                "import json, sys; j = json.load(open(sys.argv[1])); print(" + expression + ")",
                file})
        .out;
  }

  TempDir folder_;
  std::deque<Child> children_;
};

TEST_F(Explain, FindsTwoConditionsUnderWhichRealProcessesHang) {
  std::array<Arguments, 4> batches;
  for (int batch = 0; batch < 4; ++batch) {
    for (int i = 0; i < 10; ++i) {
      // The stack limit varies too, and has no part in it.
      batches.at(batch).push_back(
          start({"prlimit", i % 2 == 0 ? "--nofile=64" : "--nofile=512",
                 batch % 2 == 0 ? "--stack=4000000" : "--stack=8000000", "env",
                 i < 6 ? "OMP_NUM_THREADS=8" : "OMP_NUM_THREADS=2"}));
    }
  }
  // A fork counts as stuck from the age of a second.
  std::this_thread::sleep_for(std::chrono::milliseconds(1100));
  Arguments files;
  for (const Arguments& pids : batches) files.push_back(dumped(pids[0] + ".json.gz", pids));
  const Outcome outcome = run_hotstack(Arguments{"explain"} + files);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr("40 processes: 12 bad, 28 good"),
                    HasSubstr("stuck-fork ⇐ open-files limit ≤ 64 and $OMP_NUM_THREADS = 8 "
                              "(12 of 12; 0 of 28 others)\n"),
                    HasSubstr("Held-out error 0.0% (0 of 40); always guessing the majority: 30.0%"),
                    HasSubstr("correlation")));

  run_hotstack(Arguments{"explain", "-o", folder_ / "packed.json.gz"} + files);
  EXPECT_THAT(run({"zcat", folder_ / "packed.json.gz"}).out, testing::StartsWith("{"));

  // The user's labels overrule the findings. Both sides here are alike but for their stack limits.
  const Outcome given = run_hotstack({"explain", "--bad", files[0], files[2], "--good", files[1],
                                      files[3], "-o", folder_ / "why.json"});
  EXPECT_EQ(given.status, 0) << given.err;
  EXPECT_EQ(from_json(folder_ / "why.json",
                      "*[(c['attribute'], c['test'], c['value'], r['bad'], r['others']) "
                      "for r in j['labels'][0]['rules'] for c in r['conditions']]"),
            "('stack limit', '<=', 4000000, 20, 0)\n");
  EXPECT_THAT(
      run_hotstack(Arguments{"explain"} + files + Arguments{"--good", files[0], files[2]}).out,
      HasSubstr("bad ⇐ stack limit ≥ 7.6 MiB (20 of 20; 0 of 20 others)"));
}

TEST_F(Explain, TakesTheFoldersOfOneWatchForEachRank) {
  const std::string incidents = folder_ / "incidents";
  for (int rank = 0; rank < 20; ++rank) {
    children_
        .emplace_back(Arguments{"env", "PMI_RANK=" + std::to_string(rank),
                                rank % 2 == 0 ? "OMP_NUM_THREADS=8" : "OMP_NUM_THREADS=2",
                                kHotstack, "watch", "--save-always", "--dir", incidents, "--",
                                "prlimit", "--nofile=64", target_path("picky"), "exit"})
        .await();
  }
  for (Child& watch : children_) watch.signal(SIGUSR1);
  ASSERT_TRUE(eventually([&] { return shell(folder_, "ls incidents 2>&1 | wc -l") == "20\n"; }));
  EXPECT_THAT(run_hotstack({"report", incidents, "-f", "tree"}).out, HasSubstr("20:[0-19] rest\n"));
  for (Child& watch : children_) watch.send("\n");
  for (Child& watch : children_) watch.finish();
  EXPECT_THAT(run_hotstack({"explain", incidents}).out,
              HasSubstr("exit status 3 ⇐ $OMP_NUM_THREADS = 8 (10 of 10; 0 of 10 others)"));
}

TEST_F(Explain, NamesTheLibraryThatRanEvenIfItsFileIsReplaced) {
  shell(folder_,
        "echo 'int v = V;' > v.c; cc -shared -fPIC -DV=1 -Wl,--build-id=0x1111 -o libv.so v.c");
  const Arguments preload = {"env", "LD_PRELOAD=" + folder_ / "libv.so"};
  Arguments old_ones;
  Arguments new_ones;
  while (old_ones.size() < 8) old_ones.push_back(start(preload));
  shell(folder_, "rm libv.so; cc -shared -fPIC -DV=2 -Wl,--build-id=0x2222 -o libv.so v.c");
  while (new_ones.size() < 12) new_ones.push_back(start(preload));
  const std::string bad = dumped("bad.json", old_ones);
  const std::string good = dumped("good.json", new_ones);
  EXPECT_THAT(run_hotstack({"explain", "--bad", bad, "--good", good}).out,
              HasSubstr("bad ⇐ libv = libv.so (build 1111) (8 of 8; 0 of 12 others)"));
  EXPECT_THAT(run_hotstack({"explain", bad, dumped("again.json", old_ones), good}).out,
              AllOf(HasSubstr("20 processes: 0 bad"), HasSubstr("counted once: 8"),
                    HasSubstr("Nothing to explain")));
}

TEST_F(Explain, SetupIsTheProcesssOwn) {
  REQUIRE_ROOT();
  const std::string script =
      "mount -t tmpfs -o size=3m none \"$0\"; head -c 1m /dev/zero > \"$0/used\"; "
      "TMPDIR=$0 exec prlimit --memlock=8192 --cpu=77 \"$1\"";
  const std::string file =
      dumped("a.json", {start({"unshare", "-m", "sh", "-ec", script, folder_.path()})});
  utsname system{};
  uname(&system);
  EXPECT_EQ(from_json(file,
                      "*[(s['temp_size_bytes'] >> 20, s['temp_free_bytes'] >> 20, "
                      "s['rlimits']['locked_memory_bytes'], s['rlimits']['cpu_time_seconds'], "
                      "s['kernel']) for s in [j['processes'][0]['facts']['setup']]]"),
            "(3, 2, 8192, 77, '" + std::string(system.release) + "')\n");
}

TEST_F(Explain, BadInputGetsOneLine) {
  const std::string saved = dumped("a.json", {start({})});
  const std::string folded = folder_.write("a.folded", "main;work 3\n");
  const std::string cut = folder_.write("cut.json", folder_.read("a.json").substr(0, 400));
  const std::tuple<Arguments, int, std::string> cases[] = {
      {{}, 2, "needs saved profiles"},
      {{"--bad", saved}, 2, "needs both sides"},
      {{"--bad", saved, "--good", folder_ / "./a.json"}, 2, "both --bad and --good"},
      {{saved, "-f", "svg"}, 2, "not one of text, json"},
      {{folded}, 1, "no attributes to compare"},
      {{cut}, 1, "cut off"},
      {{folder_ / "absent"}, 1, "No such file"}};
  for (const auto& [arguments, status, message] : cases) {
    const Outcome outcome = run_hotstack(Arguments{"explain"} + arguments);
    EXPECT_EQ(outcome.status, status) << message;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr(message), Not(ContainsRegex("\n."))));
    EXPECT_EQ(outcome.out, "");
  }
}

}  // namespace
}  // namespace hotstack::test
