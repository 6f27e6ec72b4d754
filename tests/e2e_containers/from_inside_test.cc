#include <fmt/format.h>

#include "engines.h"

namespace hotstack::test {
namespace {

const Arguments kInsideProfile = {"/shared/hotstack", "-n", "10", "-f", "folded", "1"};

// Its containers have the static binary in /shared.
struct InsideSite : Site {
  explicit InsideSite(Libc libc = Libc::glibc) {
    build_image(libc);
    shell(fmt::format("install -D '{}' shared/hotstack", kStaticBinary));
  }
};

TEST(FromInside, StaticBinaryNeedsNothingOfAMuslImage) {
  REQUIRE_RUNC();
  REQUIRE_PROGRAM("musl-gcc");
  const InsideSite site(Libc::musl);
  const RuncContainer job(site, {.uid = 1000});
  const Outcome outcome = run(job.exec(kInsideProfile, {"--cap", "CAP_SYS_PTRACE"}));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr(kJobStack));
  EXPECT_THAT(
      run(job.exec({"/shared/hotstack", "doctor", "--hottest"}, {"--cap", "CAP_SYS_PTRACE"})).out,
      HasSubstr("job  pid 1\nAccess is granted."));
}

TEST(FromInside, DoctorNamesEveryCauseAndARefusalTheOneThatDecides) {
  REQUIRE_RUNC();
  const InsideSite site;
  const RuncContainer job(
      site,
      {.mode = "undumpable",
       .uid = 1000,
       .seccomp =
           R"({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["ptrace", "process_vm_readv"], "action": "SCMP_ACT_ERRNO"}]})"});
  const auto causes = AllOf(HasSubstr("another user"), HasSubstr("not dumpable"),
                            HasSubstr("lacks CAP_SYS_PTRACE"), HasSubstr("--cap-add SYS_PTRACE"),
                            HasSubstr("seccomp filter on hotstack forbids ptrace"),
                            HasSubstr("seccomp=unconfined"));
  const Outcome profile = run(job.exec(kInsideProfile, {"--user", "0"}));
  EXPECT_EQ(profile.status, 1);
  EXPECT_EQ(profile.out, "");
  EXPECT_THAT(profile.err, AllOf(HasSubstr("is refused: a seccomp filter"),
                                 HasSubstr("fix: sudo hotstack -n 10 -f folded 1 --container ")));
  const Outcome doctor = run(job.exec({"/shared/hotstack", "doctor", "1"}, {"--user", "0"}));
  EXPECT_EQ(doctor.status, 1);
  EXPECT_THAT(doctor.out, causes);
}

class UnderSeccomp : public testing::TestWithParam<const char*> {};

TEST_P(UnderSeccomp, SleepingThreadsAreStillShownAndTheFilterIsNamed) {
  REQUIRE_RUNC();
  const InsideSite site;
  const RuncContainer job(
      site,
      {.capabilities = R"("CAP_SYS_PTRACE")",
       .seccomp = fmt::format(
           R"({{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{{"names": ["ptrace", "process_vm_readv", "perf_event_open"], {}}}]}})",
           GetParam())});
  const Outcome outcome = run(job.exec(kInsideProfile));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("await_input"));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("seccomp filter on hotstack forbids ptrace"),
                                 HasSubstr("\n  fix: "), Not(HasSubstr("\\x0a"))));
}

INSTANTIATE_TEST_SUITE_P(FromInside, UnderSeccomp,
                         testing::Values(R"("action": "SCMP_ACT_ERRNO")",
                                         R"("action": "SCMP_ACT_ERRNO", "errnoRet": 38)",
                                         R"("action": "SCMP_ACT_KILL_PROCESS")"));

}  // namespace
}  // namespace hotstack::test
