#include "engines.h"

namespace hotstack::test {
namespace {

TEST(Podman, ContainerIsFoundByNameThroughTheProgramAndThroughDockersApi) {
  REQUIRE_PODMAN();
  Site site;
  site.build_image();
  Podman podman(site);
  const auto web = podman.start("web");
  podman.call({"create", "--network=none", "--name", "spare", "localhost/job", site.job_path()});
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
  EXPECT_THAT(refused.err, AllOf(HasSubstr("another user: uid 1000"),
                                 HasSubstr("--cap-add SYS_PTRACE"), HasSubstr("kubectl debug"),
                                 HasSubstr("exec --privileged --user 0 " + id + " /hotstack 1")));
  EXPECT_THAT(podman.call({"exec", "--privileged", "--user", "0", id, "/hotstack", "-n", "10", "-f",
                           "folded", "1"}),
              HasSubstr(kJobStack));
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
