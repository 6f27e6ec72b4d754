#include <fmt/format.h>

#include <set>

#include "os/parse.h"
#include "site.h"

namespace hotstack::test {
namespace {

void expect_it_profiles(const Site& site, const std::string& binary) {
  Child job({site / "app/job"});
  job.await();
  const Outcome outcome = run(site.isolated({site / binary, "-n", "10", "-f", "folded", job.id()}));
  EXPECT_THAT(outcome.out, HasSubstr(kJobStack)) << binary << ": " << outcome.err;
}

void install(const Site& site) {
  site.shell("cmake --install '" HOTSTACK_BUILD_DIR "' --prefix usr");
}

// The first words of the help's indented lines: the commands, or the options.
std::set<std::string> listed_in_help(const Site& site, const Arguments& command, bool options) {
  std::set<std::string> words;
  const std::string help = site.hotstack(command + Arguments{"--help"}).out;
  for (std::string_view lines = help; !lines.empty();) {
    std::string_view line = take_until(lines, '\n');
    // Newer versions of CLI11 give the long names a column of their own.
    const size_t indent = line.find_first_not_of(' ');
    if (indent < 2 || indent > 10 || (line[indent] == '-') != options) continue;
    for (bool more = true; more;) {
      std::string_view names = take_word(line);
      more = names.ends_with(',');
      while (!names.empty()) words.emplace(take_until(names, ','));
    }
  }
  words.erase("hotstack");
  return words;
}

// What bash offers for the last of `words`, one a line.
std::string bash_offers(const Site& site, const Arguments& words) {
  return run(Arguments{"bash", "-c",
                       R"(cd "$0"; . usr/share/bash-completion/completions/hotstack
                          COMP_WORDS=(hotstack "$@") COMP_CWORD=$#; _hotstack; printf '%s\n' "${COMPREPLY[@]}")",
                       site.folder().path()} +
             words)
      .out;
}

// Whether a real zsh lists something like `pattern` when Tab is pressed after `line`.
bool zsh_lists(const Site& site, const std::string& line, const std::string& pattern) {
  const char* script = R"(zmodload zsh/zpty; zpty shell HOME=$0 TERM=vt100 zsh -f -i
      zpty -w shell "fpath=($0/usr/share/zsh/site-functions \$fpath); autoload compinit"
      zpty -w shell 'compinit -u; bindkey "^I" list-choices; print RE""ADY'
      zpty -r -m shell text '*READY*'
      zpty -w -n shell "$1"$'\t'
      zpty -r -m shell text "*$2*")";
  return run({"zsh", "-f", "-c", script, site.folder().path(), line, pattern}).status == 0;
}

TEST(Package, StaticBinaryDebAndRelinkedBinaryAllProfile) {
  REQUIRE_PROGRAM("dpkg-deb");
  const Site site;
  site.build_job("app");
  site.shell("'" HOTSTACK_SOURCE_DIR "/scripts/package' '" HOTSTACK_BUILD_DIR "' dist");
  EXPECT_THAT(site.shell("readelf -ldW dist/hotstack"),
              AllOf(HasSubstr("LOAD"), Not(HasSubstr("INTERP")), Not(HasSubstr("NEEDED"))));
  expect_it_profiles(site, "dist/hotstack");

  site.shell(
      "mkdir root && dpkg --root=root --log=/dev/null --force-not-root --force-bad-path --install "
      "dist/hotstack_*.deb");
  expect_it_profiles(site, "root/usr/bin/hotstack");
  EXPECT_THAT(site.shell("cd root/usr/share && find . -type f"),
              AllOf(HasSubstr("man1/hotstack.1.gz"), HasSubstr("completions/hotstack"),
                    HasSubstr("vendor-completions/_hotstack"), HasSubstr("hotstack/NOTICES.txt")));
  EXPECT_THAT(
      site.folder().read("dist/NOTICES.txt"),
      AllOf(HasSubstr("======== elfutils"), HasSubstr("GNU LESSER GENERAL PUBLIC LICENSE")));

  // The linker lists what it reads, which shows that the user's copy of libdw is the one.
  EXPECT_THAT(site.shell("tar xf dist/hotstack-relink.tar.gz && cd hotstack-relink && mkdir mine "
                         "&& cp $(g++ -print-file-name=libdw.a) mine\n"
                         "./relink -L mine -Wl,--trace"),
              HasSubstr("mine/libdw.a"));
  expect_it_profiles(site, "hotstack-relink/hotstack");
}

TEST(Package, InstalledBinaryProfilesAndItsManualAndCompletionsHaveEveryOption) {
  REQUIRE_PROGRAM("groff");
  const Site site;
  site.build_job("app");
  install(site);
  expect_it_profiles(site, "usr/bin/hotstack");
  const Outcome manual =
      run({"groff", "-man", "-ww", "-Tascii", "-P-cbou", site / "usr/share/man/man1/hotstack.1"});
  EXPECT_EQ(manual.err, "");
  const std::string zsh = site.folder().read("usr/share/zsh/site-functions/_hotstack");
  const std::set<std::string> commands = listed_in_help(site, {}, false);
  ASSERT_THAT(commands, testing::IsSupersetOf({"record", "dump", "doctor"}));
  for (const std::string& command : commands) {
    EXPECT_THAT(bash_offers(site, {""}), HasSubstr(command + "\n"));
    EXPECT_THAT(manual.out, HasSubstr("COMMAND: " + command));
    std::string expected;
    for (const std::string& option : listed_in_help(site, {command}, true)) {
      EXPECT_THAT(manual.out, HasSubstr(option));
      EXPECT_THAT(zsh, HasSubstr("'*" + option));
      expected += option + "\n";
    }
    EXPECT_EQ(run({"env", "LC_ALL=C", "sort"}, bash_offers(site, {command, "-"})).out, expected);
  }
}

TEST(Package, ShellsCompleteValuesAndTakeProcessNamesAsText) {
  REQUIRE_PROGRAM("zsh");
  const Site site;
  install(site);
  site.build_job("app");
  site.shell("cp app/job 'app/zq$(touch hit)'");
  Child job({site / "app/zq$(touch hit)", "idle"});
  job.await();
  EXPECT_EQ(bash_offers(site, {"--state", "r"}), "running\n");
  EXPECT_EQ(bash_offers(site, {"dump", "--state", "=", "w"}), "waiting\n");
  EXPECT_EQ(bash_offers(site, {"report", "us"}), "usr\n");
  EXPECT_THAT(bash_offers(site, {job.id()}), HasSubstr(job.id() + "\n"));
  EXPECT_EQ(bash_offers(site, {"--name", "zq"}), "zq\\$\\(touch\\ hit\\)\n");
  EXPECT_FALSE(read_file(site / "hit"));

  EXPECT_TRUE(zsh_lists(site, "hotstack d", "doctor*dump"));
  EXPECT_TRUE(zsh_lists(site, "hotstack --c", "--cgroup*--container"));
  EXPECT_TRUE(zsh_lists(site, "hotstack dump --state ", "running*waiting"));
}

}  // namespace
}  // namespace hotstack::test
