// Both sides are written out here. tests/e2e_docker runs the advice under real Docker and AppArmor.
#include "target/obstacles.h"

#include <gmock/gmock.h>

#include "target/refusal.h"

namespace hotstack {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Credentials credentials_of(const std::string& id, const std::string& capabilities,
                           const std::string& bounding = "000001ffffffffff") {
  const std::string ids = id + "\t" + id + "\t" + id + "\t" + id + "\n";
  return parse_credentials("Uid:\t" + ids + "Gid:\t" + ids + "CapPrm:\t" + capabilities +
                           "\nCapEff:\t" + capabilities + "\nCapBnd:\t" + bounding + "\n")
      .value_or(Credentials{});
}

const char* const kDockersCapabilities = "00000000a80425fb";

// At first, a user and a process of their own.
struct Obstacles : testing::Test {
  OwnAccess own{.credentials = credentials_of("1000", "0")};
  TargetAccess target{.pid = 42, .credentials = credentials_of("1000", "0")};

  std::string found(Access access = Access::refused) const {
    return list_obstacles(find_obstacles(own, target, access));
  }
  void become_root() { own.credentials = credentials_of("0", "000001ffffffffff"); }
};

TEST_F(Obstacles, YamaIsNamedOnlyAtTheLevelsThatApply) {
  own.ptrace_scope = 1;
  EXPECT_THAT(found(), AllOf(HasSubstr("ptrace_scope is 1"),
                             HasSubstr("sudo sysctl kernel.yama.ptrace_scope=0"),
                             HasSubstr("hotstack -- COMMAND")));
  EXPECT_EQ(found(Access::granted), "");  // the target has called PR_SET_PTRACER
  target.descendant = true;
  EXPECT_THAT(found(), Not(HasSubstr("Yama")));
  own.ptrace_scope = 2;
  EXPECT_THAT(found(), HasSubstr("ptrace_scope is 2"));
  become_root();
  EXPECT_THAT(found(), Not(HasSubstr("Yama")));
  own.ptrace_scope = 3;
  EXPECT_THAT(found(), AllOf(HasSubstr("ptrace_scope is 3"), HasSubstr("reboot"),
                             Not(HasSubstr("CAP_SYS_PTRACE"))));
}

// After a plain `docker exec`, with Ubuntu's settings.
struct InDocker : Obstacles {
  InDocker() {
    own = {.program = "/hotstack",
           .arguments = "dump 42",
           .credentials = credentials_of("0", kDockersCapabilities, kDockersCapabilities),
           .ptrace_scope = 1,
           .filters_perf = true,
           .apparmor = "docker-default (enforce)",
           .in_container = true,
           .container = "web"};
    target.credentials = own.credentials;
    target.security_label = own.apparmor;
  }
  std::string refusal() const { return explain_refusal(own, target); }
};

const char* const kFromHost = "fix: sudo hotstack dump 42 --container web  # on the host\n";

TEST_F(InDocker, ARefusalHasOneCommandAndDoctorTheRest) {
  EXPECT_EQ(
      refusal(),
      "access to 42 is refused: Yama's ptrace_scope is 1, which lets hotstack trace only what "
      "it started\n"
      "  fix: docker exec --privileged --user 0 web /hotstack dump 42\n"
      "  every cause, and other fixes: /hotstack doctor 42");
  EXPECT_THAT(found(), AllOf(HasSubstr("--cap-add SYS_PTRACE"), Not(HasSubstr("AppArmor"))));
}

TEST_F(InDocker, AProfileThatForbidsTracingIsTheCauseWhateverElseIsInTheWay) {
  own.apparmor_forbids = true;
  EXPECT_THAT(refusal(), AllOf(HasSubstr("docker-default, which forbids"), HasSubstr(kFromHost)));
}

TEST_F(InDocker, RootIsEnoughWhereTheContainerHasTheCapability) {
  own.credentials = credentials_of("999", "0", "00000000a80c25fb");
  own.has_sudo = true;
  EXPECT_THAT(refusal(), HasSubstr("fix: docker exec --user 0 web /hotstack dump 42\n"));
  EXPECT_THAT(found(), Not(HasSubstr("--cap-add")));
}

TEST_F(InDocker, ASidecarIsToldOfTheTargetsContainerWhichRunsOn) {
  own.container = "beside";
  target.container = "web";
  EXPECT_THAT(refusal(), HasSubstr(kFromHost));
  target.security_label = "unconfined";
  EXPECT_THAT(found(),
              AllOf(HasSubstr("--pid container:web --cap-add SYS_PTRACE --security-opt apparmor="),
                    Not(HasSubstr("beside")), Not(HasSubstr("next starts"))));
  own.sees_hosts_pids = true;
  EXPECT_THAT(refusal(), HasSubstr("fix: sudo hotstack dump 42  # on the host\n"));
}

TEST_F(InDocker, APodIsNotToldOfDocker) {
  own.in_pod = true;
  EXPECT_THAT(refusal(), HasSubstr("fix: kubectl debug"));
  EXPECT_THAT(found(), Not(HasSubstr("docker")));
}

TEST_F(InDocker, PerfEventsNeedTheHostOnlyUnderTheFilter) {
  EXPECT_EQ(perf_fix(own, target), "sudo hotstack dump 42 --container web  # on the host");
  own.filters_perf = false;
  EXPECT_EQ(perf_fix(own, target), "docker exec --privileged --user 0 web /hotstack dump 42");
}

TEST_F(Obstacles, ASettingThatLiftsNothingElseIsFollowedByTheNextFix) {
  own.ptrace_scope = 3;
  target.credentials = credentials_of("33", "0");
  EXPECT_THAT(explain_refusal(own, target),
              AllOf(HasSubstr("then reboot\n  also, it belongs to another user"),
                    HasSubstr("fix: sudo hotstack 42\n")));
}

TEST_F(Obstacles, ThoseToACommandAreKnownBeforeItStarts) {
  own.ptrace_scope = 1;
  EXPECT_EQ(list_obstacles(find_obstacles_to_command(own)), "");
  own.ptrace_scope = 2;
  EXPECT_THAT(list_obstacles(find_obstacles_to_command(own)),
              HasSubstr("fix: sudo sysctl kernel.yama.ptrace_scope=1"));
}

TEST_F(Obstacles, TheTargetsAppArmorProfileIsNamedWhenNothingElseExplainsIt) {
  become_root();
  target.security_label = "/usr/sbin/mysqld (enforce)";
  EXPECT_THAT(found(), AllOf(HasSubstr("profile /usr/sbin/mysqld"), HasSubstr("tracedby")));
}

TEST_F(Obstacles, SelinuxIsNamedForItsBooleanOrAConfinedDomain) {
  become_root();
  own.selinux = "unconfined_u:unconfined_r:unconfined_t:s0-s0:c0.c1023";
  EXPECT_THAT(found(), AllOf(Not(HasSubstr("SELinux")), HasSubstr("security module")));
  own.selinux_denies_ptrace = true;
  EXPECT_THAT(found(), HasSubstr("sudo setsebool deny_ptrace off"));
  own.selinux_denies_ptrace = false;
  own.selinux = "system_u:system_r:container_t:s0:c1,c2";
  own.in_container = true;
  EXPECT_THAT(found(), HasSubstr("label=disable"));
}

TEST_F(Obstacles, BecomingTheOtherUserIsOfferedOnlyWhereThatIsEnough) {
  target.credentials = credentials_of("33", "0");
  EXPECT_THAT(found(), HasSubstr("sudo -u '#33' -g '#33' hotstack 42"));
  target.dumpable = false;
  EXPECT_THAT(found(), AllOf(HasSubstr("another user"), HasSubstr("not dumpable"),
                             Not(HasSubstr("sudo -u"))));
}

TEST_F(Obstacles, GroupsCapabilitiesAndFileModesCountToo) {
  target.credentials->gids[1] = 5;
  EXPECT_THAT(found(), HasSubstr("another group: gid 5"));
  target.credentials = credentials_of("1000", "400");
  EXPECT_THAT(found(), HasSubstr("holds capabilities"));
  own.credentials = credentials_of("33", "80000");
  EXPECT_THAT(found(),
              AllOf(HasSubstr("CAP_DAC_READ_SEARCH"), Not(HasSubstr("lacks CAP_SYS_PTRACE"))));
}

TEST_F(Obstacles, NamesThatOthersChoseStayText) {
  target.tracer = 7;
  target.tracer_name = "g\x1b[2J\ndb";
  own.in_container = true;
  own.container = "a'; reboot";
  own.ptrace_scope = 1;
  EXPECT_THAT(found(),
              AllOf(HasSubstr("g?[2J?db (pid 7)"), HasSubstr("42 --container 'a'\\''; reboot'")));
}

TEST(Hidepid, IsThatOfTheTopmostMount) {
  const std::string hiding =
      "2 1 0:5 / /proc rw - proc proc rw,gid=4,hidepid=invisible,subset=pid\n";
  EXPECT_EQ(parse_hidepid(hiding), "invisible");
  EXPECT_EQ(parse_hidepid(hiding + "3 2 0:6 / /proc rw - proc proc rw\n"), "");
}

}  // namespace
}  // namespace hotstack
