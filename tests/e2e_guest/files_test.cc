// What -o and an incident do to the user's files and secrets.
#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>

#include "e2e_guest/sampling.h"
#include "support/hotstack.h"
#include "support/require.h"
#include "support/temp_dir.h"

namespace hotstack::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

void expect_spared(const Arguments& command, const std::string& file) {
  const std::string before = read_file(file).value_or("");
  const Outcome outcome = run(command);
  EXPECT_NE(outcome.status, 0) << command.back();
  EXPECT_THAT(outcome.err, HasSubstr("will not overwrite"));
  EXPECT_TRUE(read_file(file).value_or("") == before) << command.back();
}

TEST(Output, SparesAnInputUnderAnyName) {
  const TempDir folder;
  const std::string input = folder.write("incident/profile.json.gz", "main 1\n");
  const std::string other = folder.write("other.folded", "main 1\n");
  const std::string link = folder / "link.txt";
  fs::create_symlink(input, link);
  fs::create_hard_link(input, folder / "hard.txt");
  for (const Arguments& arguments : {Arguments{"report", input, "-o", input},
                                     {"report", input, "-o", folder / "hard.txt"},
                                     {"report", folder / "incident", "-o", link},
                                     {"report", folder.path(), "-o", link},
                                     {"report", other, "-o", link, "--diff", input},
                                     {"explain", other, "-o", link, "--bad", input},
                                     {"dump", "--core", input, "-o", link},
                                     {"dump", "--core", other, "-o", link, "--exe", input},
                                     {"-o", link, "--", "sh", input}}) {
    expect_spared(Arguments{kHotstack} + arguments, input);
  }
  expect_spared({"sh", "-c", R"("$0" report - -o "$1" <"$1")", kHotstack, link}, input);
  EXPECT_EQ(run_hotstack({"report", other, "-o", link}).status, 0);
}

TEST(Output, SparesTheProgram) {
  const TempDir folder;
  const std::string program = folder / "tenant";
  fs::copy_file(target_path("tenant"), program);
  expect_spared({kHotstack, "-o", program, "--", program}, program);
  expect_spared({"env", "PATH=/bin:" + folder.path(), kHotstack, "-o", program, "--", "tenant"},
                program);
  Child parent({"sh", "-c", R"("$0" 0 0; :)", program});
  parent.await();
  expect_spared(
      {kHotstack, "-d", "0", "-o", program, std::to_string(children_of(parent.pid()).at(0))},
      program);
  expect_spared({kHotstack, "dump", "-o", program, parent.id(), "--children"}, program);
}

TEST(Output, SparesTheScriptOfARunningTarget) {
  REQUIRE_PROGRAM("python3");
  const TempDir folder;
  const std::string script = folder.write("job.py", "print('ready', flush=True); input()\n");
  Child job({"python3", script});
  job.await();
  expect_spared({kHotstack, "-n", "5", "-f", "text", "-o", script, job.id()}, script);
  const std::string shell_script = folder.write("job.sh", "echo ready; read line\n");
  Child shell({"env", "-C", folder.path(), "sh", "job.sh"});
  shell.await();
  expect_spared({kHotstack, "-n", "5", "-f", "text", "-o", shell_script, shell.id()}, shell_script);
}

TEST(Output, IsWrittenThroughLinksThatLeadNowhereYet) {
  const TempDir folder;
  const std::string input = folder.write("in/in.folded", "main 1\n");
  fs::create_symlink("in/second", folder / "first.folded");
  fs::create_symlink("new", folder / "in/second");
  EXPECT_EQ(run_hotstack({"report", input, "-o", folder / "first.folded"}).status, 0);
  EXPECT_TRUE(fs::is_symlink(folder / "first.folded"));
  EXPECT_EQ(folder.read("in/new"), "main 1\n");
}

TEST(Output, IsWrittenWhereANamelessFileCannotBeLinked) {
  REQUIRE_ROOT();
  const TempDir folder;
  const std::string input = folder.write("in.folded", "main 1\n");
  const std::string output = folder.write("out.folded", "old");
  fs::permissions(output, fs::perms::owner_all);
  const Outcome outcome =
      run({"unshare", "-m", "sh", "-c", R"(mount -t tmpfs none /proc && exec "$@")", "sh",
           kHotstack, "report", input, "-o", output});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(folder.read("out.folded"), "main 1\n");
  EXPECT_EQ(fs::status(output).permissions(), fs::perms::owner_all);
  EXPECT_EQ(run({"ls", "-A", folder.path()}).out, "in.folded\nout.folded\n");
}

TEST(Output, LeavesNothingWhenHotstackIsKilledAsItWrites) {
  const TempDir folder;
  const TempDir outputs;
  std::string stacks;
  for (int i = 0; i < 100000; ++i) stacks += "main;f" + std::to_string(i) + " 1\n";
  Child writer({kHotstack, "report", folder.write("big.folded", stacks), "-o", outputs / "a.json"});
  const ProcDir process = std::move(*ProcDir::open(writer.pid()));
  ASSERT_TRUE(eventually([&] {
    return std::ranges::any_of(process.list_ids("fd").value_or({}),
                               [&](int fd) {
                                 return process.read_link("fd/" + std::to_string(fd))
                                     .value_or("")
                                     .starts_with(outputs.path());
                               }) ||
           !fs::is_empty(outputs.path());
  }));
  writer.signal(SIGTERM);
  writer.finish();
  EXPECT_THAT(run({"ls", "-A", outputs.path()}).out, testing::AnyOf("", "a.json\n"));
}

TEST(Incident, HoldsNothingOfTheChecksCommand) {
  const TempDir folder;
  const Outcome outcome =
      Child({kHotstack, "watch", "--dir", folder.path(), "--check", "true", "--check",
             "cat /no/such/hunter2", "--check-interval", "10ms", "--kill", "--", "sleep", "100"})
          .finish();
  const std::string all = run({"sh", "-c", R"(zcat -f "$0"/*/*)", folder.path()}).out;
  EXPECT_THAT(all, HasSubstr("check 2 ended with status 1: cat: "));
  EXPECT_EQ((all + outcome.err).find("hunter2"), std::string::npos);
}

}  // namespace
}  // namespace hotstack::test
