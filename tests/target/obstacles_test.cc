// Yama, AppArmor and SELinux cannot be switched on for a test, so their side is written out here.
#include "target/obstacles.h"

#include <gmock/gmock.h>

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

TEST_F(Obstacles, InDockerOnUbuntuBothTheCapabilityAndAppArmorAreNamed) {
  own = {.credentials = credentials_of("0", kDockersCapabilities, kDockersCapabilities),
         .ptrace_scope = 1,
         .apparmor = "docker-default (enforce)",
         .in_container = true,
         .container = "web"};
  target.credentials = own.credentials;
  target.security_label = own.apparmor;
  EXPECT_THAT(found(), AllOf(HasSubstr("--cap-add SYS_PTRACE"),
                             HasSubstr("docker exec --privileged --user 0 web hotstack 42"),
                             HasSubstr("kubectl debug"), HasSubstr("profile docker-default"),
                             HasSubstr("apparmor=unconfined"), Not(HasSubstr("another user"))));
  own.apparmor = "docker-default (complain)";
  EXPECT_THAT(found(), Not(HasSubstr("AppArmor")));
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
              AllOf(HasSubstr("g?[2J?db (pid 7)"), HasSubstr("--container 'a'\\''; reboot' 42")));
}

TEST(Hidepid, IsThatOfTheTopmostMount) {
  const std::string hiding =
      "2 1 0:5 / /proc rw - proc proc rw,gid=4,hidepid=invisible,subset=pid\n";
  EXPECT_EQ(parse_hidepid(hiding), "invisible");
  EXPECT_EQ(parse_hidepid(hiding + "3 2 0:6 / /proc rw - proc proc rw\n"), "");
}

}  // namespace
}  // namespace hotstack
