#include "engines.h"

namespace hotstack::test {
namespace {

TEST(Podman, ContainerIsFoundByNameThroughTheProgramAndThroughDockersApi) {
  REQUIRE_PODMAN();
  Site site;
  site.build_image();
  Podman podman(site);
  const auto web = podman.start("web");
  podman.call(Arguments{"create", "--network=none", "--name", "spare"} + podman.job());
  const auto check = [&] {
    EXPECT_THAT(site.selected({"--container", "web"}), ElementsAre(web.pid));
    EXPECT_THAT(site.hotstack({"doctor", "--container", "spare"}).err,
                HasSubstr("'spare' is not running"));
    EXPECT_THAT(site.hotstack({"doctor", "--container", "wbe"}).err,
                HasSubstr(web.id.substr(0, 12) + " (web)"));
  };
  check();
  EXPECT_THAT(site.stacks({"--container", "web"}), HasSubstr(kJobStack));
  podman.serve_as_docker();
  check();
}

TEST(Podman, StaticBinaryIsRefusedWithTheFixAndThenWorksPrivileged) {
  REQUIRE_PODMAN();
  Site site;
  site.build_image();
  Podman podman(site);
  const auto web = podman.start("web", "spin", {"--user", "1000:1000"});
  podman.call({"cp", kStaticBinary, "web:/hotstack"});

  const Outcome refused =
      run(podman.command({"exec", "--user", "0", "web", "/hotstack", "-n", "10", "1"}));
  EXPECT_EQ(refused.status, 1);
  const std::string id = web.id.substr(0, 12);
  EXPECT_THAT(refused.err,
              AllOf(HasSubstr("another user: uid 1000"),
                    HasSubstr("podman exec --privileged --user 0 " + id + " /hotstack -n 10 1")));
  EXPECT_THAT(podman.call({"exec", "--privileged", "--user", "0", id, "/hotstack", "-n", "10", "-f",
                           "folded", "1"}),
              HasSubstr(kJobStack));
}

// As `kubectl debug --target`: the target's pids, but another root and only CAP_SYS_PTRACE added.
TEST(Podman, SidecarThatSharesOnlyThePidsGetsFullNames) {
  REQUIRE_PODMAN();
  Site site;
  site.build_image();
  site.shell(std::string("install -D '") + kStaticBinary + "' sidecar/hotstack");
  Podman podman(site);
  podman.start("web", "spin", {"--user", "1000:1000"});
  EXPECT_THAT(podman.call({"run", "--network=none", "--cgroups=no-conmon",
                           "--cgroup-parent=/" + site.unique("podman"), "--pid=container:web",
                           "--cap-add=SYS_PTRACE", "--rootfs", site / "sidecar", "/hotstack", "-n",
                           "10", "-f", "folded", "--name", "job"}),
              AllOf(HasSubstr(kJobStack), HasSubstr("await_input")));
}

TEST(Podman, RootlessContainerIsProfiledByItsOwnerAndByRoot) {
  REQUIRE_PODMAN();
  Site site;
  site.build_image();
  Podman podman(site, User::ordinary);
  const auto web = podman.start("web");
  EXPECT_THAT(site.stacks({"--container", "web"}, User::ordinary), HasSubstr(kJobStack));
  EXPECT_THAT(site.stacks({"--container", web.id.substr(0, 12), "1"}), HasSubstr(kJobStack));
}

}  // namespace
}  // namespace hotstack::test
