#include "target/container.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "target/by_cgroup.h"
#include "target/engines.h"

namespace hotstack {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

const std::string kId = "3f9c2a1b77de" + std::string(52, 'a');
const std::string kOtherId(64, '5');

TEST(ContainerId, IsFoundInTheCgroupPathsOfEveryEngine) {
  const std::string pod = "kubepods-burstable-pod0b9e4c1a_7f52_4d0e_9a53_1c2d3e4f5a6b.slice";
  for (const std::string& line : {
           "4:memory:/docker/" + kId,
           "0::/system.slice/docker-" + kId + ".scope",
           "0::/system.slice/docker-" + kId + ".scope/init.scope",
           "0::/../docker-" + kId + ".scope",
           "3:cpu,cpuacct:/default/" + kId,
           "0::/system.slice/nerdctl-" + kId + ".scope",
           "5:pids:/kubepods/besteffort/pod0b9e4c1a-7f52-4d0e-9a53-1c2d3e4f5a6b/" + kId,
           fmt::format("0::/kubepods.slice/kubepods-burstable.slice/{}/cri-containerd-{}.scope",
                       pod, kId),
           fmt::format("0::/system.slice/containerd.service/{}:cri-containerd:{}", pod, kId),
           fmt::format("0::/kubepods.slice/{}/crio-{}.scope/container", pod, kId),
           "8:pids:/libpod_parent/libpod-" + kId,
           fmt::format("8:pids:/libpod_parent/{}/libpod-{}", kOtherId, kId),
           "0::/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-" + kId +
               ".scope/container",
           "0::/system.slice/web.service/libpod-payload-" + kId,
       }) {
    const auto ids = containers_in_cgroups("9:name=systemd:/\n" + line + "\n");
    ASSERT_FALSE(ids.empty()) << line;
    EXPECT_EQ(ids.back(), kId) << line;
  }
  EXPECT_THAT(containers_in_cgroups("0::/system.slice/runc-web.scope"), ElementsAre("web"));
  EXPECT_THAT(containers_in_cgroups("0::/lxc.payload.db/init.scope"), ElementsAre("db"));
  EXPECT_THAT(containers_in_cgroups("0::/docker/" + kOtherId + "/docker/" + kId),
              ElementsAre(kOtherId, kId));
}

TEST(ContainerId, OfProxmoxIsItsNumberAndNotThatOfACgroupWithin) {
  for (const char* text : {"0::/lxc/101/ns", "0::/lxc/101/ns/system.slice/nginx.service",
                           "0::/lxc/101/ns/.lxc", "4:memory:/lxc/101", "0::/lxc.payload/101"}) {
    EXPECT_THAT(containers_in_cgroups(text), ElementsAre("101")) << text;
  }
  EXPECT_THAT(containers_in_cgroups("0::/lxc/101/ns/system.slice/docker-" + kId + ".scope"),
              ElementsAre("101", kId));
  EXPECT_THAT(containers_in_cgroups("0::/lxc.monitor/101"), IsEmpty());
}

TEST(SlurmJob, IsKnownByItsSluidOnlyWhereItsCgroupIs) {
  const std::string scope = "0::/system.slice/n1_slurmstepd.scope/";
  EXPECT_EQ(sluid_in_cgroups(scope + "sEKNKTV3WPV500/step_0/user/task_0\n"), "sEKNKTV3WPV500");
  EXPECT_EQ(sluid_in_cgroups(scope + "job_4711/step_0/user/task_0\n"), "");
  EXPECT_EQ(sluid_in_cgroups(scope + "system\n"), "");
}

TEST(ContainerId, IsNotSeenInMonitorsServicesOrDamagedText) {
  for (const std::string& text :
       {"0::/machine.slice/libpod-conmon-" + kId + ".scope",
        "0::/kubepods.slice/crio-conmon-" + kId + ".scope", "0::/docker/" + kId.substr(1),
        std::string("0::/system.slice/docker.service"), std::string(":::\n/\n"), kId}) {
    EXPECT_THAT(containers_in_cgroups(text), IsEmpty()) << text;
  }
}

TEST(ContainerId, OfPlainRuncIsTheCgroupThatItsStarterLacks) {
  const char* starter = "2:memory:/jobs\n1:cpu:/\n0::/\n";
  EXPECT_EQ(bare_container_name("2:memory:/jobs/web\n1:cpu:/web\n0::/\n", starter), "web");
  EXPECT_EQ(bare_container_name("0::/user.slice/web/init.scope", "0::/user.slice/session-1.scope"),
            "web");
  EXPECT_EQ(bare_container_name(starter, starter), "");
  EXPECT_EQ(bare_container_name("0::/system.slice/private.service", "0::/init.scope"), "");
}

TEST(ContainerId, IsFoundInTheSourceOfAMountButNotInALayersName) {
  const std::string mounts =
      "1 0 0:9 / / rw - overlay overlay rw,upperdir=/var/lib/docker/overlay2/" + kOtherId +
      "/diff\n" + "2 1 8:1 /var/lib/docker/containers/" + kId +
      "/hostname /etc/hostname rw - ext4 /dev/sda1 rw\n";
  EXPECT_EQ(container_in_mounts(mounts, "/etc/hostname"), kId);
  EXPECT_EQ(container_in_mounts(mounts, "/"), "");
}

TEST(ContainerList, GivesEveryNameAndPassesOverWhatIsMalformed) {
  const auto list = parse_container_list(
      R"([7, {"Id": "short", "Names": ["/x"]}, {"Id": ")" + kOtherId + R"(", "Names": null},
      {"Id": ")" +
      kId + R"(", "Names": ["/web", 3, "/proxy/web"], "State": "paused", "Labels": {"Id": "x"}}])");
  ASSERT_TRUE(list);
  EXPECT_THAT(*list, ElementsAre(NamedContainer{kId, "web", "paused"},
                                 NamedContainer{kId, "proxy/web", "paused"}));
  for (const std::string& bad :
       {std::string(), std::string(R"({"message": "no"})"), std::string(1 << 20, '[')}) {
    EXPECT_FALSE(parse_container_list(bad));
  }
}

}  // namespace
}  // namespace hotstack
