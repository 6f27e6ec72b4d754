#include <fmt/format.h>

#include "engines.h"
#include "os/proc/proc_text.h"

namespace hotstack::test {
namespace {

// As long as "job", so that the decoy differs from it in names alone, and has its build-id.
constexpr const char* kDecoy = "xyz";

// The host has the decoy at the very paths where containers have the job.
struct DecoySite : Site {
  DecoySite() {
    build_image();
    build_job("app", kDecoy);
  }
};

// Root with the right to trace but not to use map_files, which leaves only paths to go by.
Outcome without_map_files(const Site& site, const Arguments& arguments) {
  return run(Arguments{"setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"} +
             site.hotstack_command(arguments));
}

// Profiles with and without map_files. The job's own names or none are right; the decoy's never
// are.
void expect_no_decoy(const Site& site, const RuncContainer& job) {
  EXPECT_THAT(site.stacks({job.id()}), HasSubstr(kJobStack));
  const Outcome outcome = without_map_files(site, {"-n", "10", "-f", "folded", job.id()});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("main;job_loop;work;"), Not(HasSubstr(kDecoy))));
}

TEST(FromHost, MappedFilesGiveTheNamesThoughTheHostHasOthersAtTheSamePaths) {
  REQUIRE_RUNC();
  const DecoySite site;
  const RuncContainer job(site);
  EXPECT_THAT(site.stacks({job.id()}),
              AllOf(HasSubstr(kJobStack), HasSubstr("await_input"), Not(HasSubstr("[truncated]"))));
  EXPECT_THAT(without_map_files(site, {"-n", "10", "-f", "folded", job.id()}).out,
              HasSubstr(kJobStack));
}

TEST(FromHost, TwoBuildsWithOneBuildIdKeepTheirOwnNames) {
  REQUIRE_RUNC();
  const Site site;
  site.build_image();
  const RuncContainer job(site, {.mode = "idle"});
  Child twin({site.build_job("app", kDecoy), "idle"});
  twin.await();
  EXPECT_THAT(site.stacks({job.id(), twin.id()}),
              AllOf(HasSubstr(kJobStack), HasSubstr("xyz_loop;work;xyz_spin")));
}

TEST(FromHost, MuslInItsOwnUserNamespaceHasFullNames) {
  REQUIRE_RUNC();
  REQUIRE_PROGRAM("musl-gcc");
  const Site site;
  site.build_image(Libc::musl);
  const RuncContainer job(site, {.own_users = true, .uid = 1000});
  EXPECT_THAT(site.stacks({job.id()}), AllOf(HasSubstr(kJobStack), HasSubstr("await_input")));
}

TEST(FromHost, FilesUpgradedOrDeletedSinceTheStartNeverGiveAWrongName) {
  REQUIRE_RUNC();
  const DecoySite site;
  const RuncContainer job(site);
  const std::string inside = job.file(site / "app");
  site.shell(fmt::format("rm {0}/* && cp app/* {0}", inside));
  expect_no_decoy(site, job);
  EXPECT_THAT(without_map_files(site, {"-n", "10", "-f", "folded", job.id()}).err,
              AllOf(HasSubstr("libjob.so"), HasSubstr("CAP_SYS_ADMIN")));
  EXPECT_THAT(without_map_files(site, {"doctor", job.id()}).out,
              HasSubstr("libjob.so: its file is deleted, replaced"));
  site.shell(fmt::format("rm {}/*", inside));
  expect_no_decoy(site, job);
}

TEST(FromHost, APipeOrALinkInAModulesPlaceNeitherBlocksNorMisleads) {
  REQUIRE_RUNC();
  const DecoySite site;
  const RuncContainer job(site);
  const std::string library = job.file(site / "app/libjob.so");
  site.shell(fmt::format("rm {0} && mkfifo {0}", library));
  expect_no_decoy(site, job);
  site.shell(
      fmt::format("cp app/libjob.so {1} && rm {0} && ln -s {1} {0}", library, site / "decoy.so"));
  expect_no_decoy(site, job);
}

TEST(FromHost, DebugFileIsFoundThroughLinksThatResolveInsideTheContainer) {
  REQUIRE_RUNC();
  const Site site;
  site.build_image();
  // The link is absolute, and on the host it leads to a pipe.
  site.shell(fmt::format(R"(mkfifo kept.debug && cd image{0}
      objcopy --only-keep-debug app/libjob.so kept.debug && strip app/libjob.so
      id=$(readelf -n app/libjob.so | sed -n 's/.*Build ID: //p')
      folder={0}/image/usr/lib/debug/.build-id/$(echo $id | cut -c1-2)
      mkdir -p $folder && ln -s {0}/kept.debug $folder/$(echo $id | cut -c3-).debug)",
                         site.folder().path()));
  const RuncContainer job(site);
  EXPECT_THAT(site.stacks({job.id()}), HasSubstr(kJobStack));
  EXPECT_THAT(site.hotstack({"doctor", job.id()}).out, Not(HasSubstr("libjob.so")));
}

TEST(FromHost, ReportsShowBothIdsOfProcessesAndThreads) {
  REQUIRE_RUNC();
  const Site site;
  site.build_image();
  const RuncContainer job(site);
  const pid_t reader = reader_thread(job.pid());
  const pid_t inner = parse_status(*read_file(fmt::format("/proc/{}/status", reader)))->inner_id();
  for (const Arguments& command : {Arguments{"-n", "10", "-t"}, Arguments{"dump"}}) {
    EXPECT_THAT(
        site.hotstack(command + Arguments{job.id()}).out,
        AllOf(HasSubstr(fmt::format("pid {} (1 in container {}", job.pid(), job.name())),
              testing::ContainsRegex(fmt::format("{}[^\n]*[^0-9]{}[^0-9]", reader, inner))));
  }
  EXPECT_THAT(site.stacks({"--container", job.name(), std::to_string(inner)}),
              AllOf(HasSubstr("await_input"), Not(HasSubstr("job_spin"))));
}

TEST(FromHost, OrdinaryUserProfilesTheirRootlessContainerAndIsToldWhyNotRoots) {
  REQUIRE_RUNC();
  const DecoySite site;
  const RuncContainer roots(site, {.name = site.unique("roots"), .mode = "idle"});
  const RuncContainer own(site, {.started_by = User::ordinary});
  EXPECT_THAT(site.stacks({own.id()}, User::ordinary), HasSubstr(kJobStack));
  const Outcome refused = site.hotstack({"--container", roots.name()}, User::ordinary);
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err,
              testing::ContainsRegex("fix: sudo [^ ]*hotstack --container " + roots.name()));
}

// As under rootless podman, with an image that sets USER. The test stands in for newuidmap.
TEST(FromHost, OrdinaryUserProfilesTheirProcessThatRunsUnderASubordinateId) {
  REQUIRE_ROOT();
  const Site site;
  const std::string program = site.build_job("app");
  site.shell("chown -R 201000:201000 app && chmod 700 app");
  Child job(
      as_user(User::ordinary,
              {"unshare", "--user", "sh", "-c",
               "echo unmapped; read _; exec setpriv --reuid=1000 --regid=1000 --clear-groups $0",
               program}));
  job.await("unmapped");
  for (const char* map : {"/uid_map", "/gid_map"}) {
    ASSERT_EQ(write_all(Fd::open("/proc/" + job.id() + map, O_WRONLY)->get(),
                        "0 65534 1\n1 200001 65535\n")
                  .code,
              0);
  }
  job.send("\n");
  job.await();
  EXPECT_THAT(site.stacks({job.id()}, User::ordinary),
              AllOf(HasSubstr(kJobStack), HasSubstr("await_input")));
  const Outcome doctor = site.hotstack({"doctor", job.id()}, User::ordinary);
  EXPECT_THAT(doctor.out, AllOf(HasSubstr("Access is granted."), Not(HasSubstr("libjob.so"))));
}

}  // namespace
}  // namespace hotstack::test
