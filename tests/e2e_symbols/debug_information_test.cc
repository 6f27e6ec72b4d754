#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include "e2e_symbols/built_target.h"

namespace hotstack::test {
namespace {

const char* const kWholeChain = "main;outer;middle;leaf";

class StrippedTarget : public BuiltTarget {
 protected:
  void SetUp() override {
    build(
        "gcc -O2 -g -Wl,--build-id $PROGRAMS/chain.c -o app; mkdir kept;"
        "objcopy --only-keep-debug app kept/app.debug; strip app");
    start();
  }
  Arguments with_server(int port) const {
    return {"env", "no_proxy=*", "DEBUGINFOD_CACHE_PATH=" + folder_ / "cache",
            "DEBUGINFOD_URLS=http://127.0.0.1:" + std::to_string(port)};
  }
};

TEST_F(StrippedTarget, TheReportSaysWhatLacksSymbolsAndHowToGetThem) {
  const std::string advice = "no symbols for " + folder_ / "app";
  const Outcome outcome = record();
  EXPECT_THAT(outcome.out, HasSubstr("app+0x"));
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr(advice), HasSubstr("--debug-dir")));
  EXPECT_THAT(record_until(kWholeChain, {"--debug-dir", folder_ / "kept"}).err,
              Not(HasSubstr(advice)));
}

TEST_F(StrippedTarget, ADebugDirThatIsNotThereIsAUsageError) {
  const Outcome outcome = run_hotstack({"--debug-dir", folder_ / "absent", target_->id()});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr(folder_ / "absent"));
}

TEST_F(StrippedTarget, CopiesOfOneBuildAreReadOnceAndKeepTheirPaths) {
  build("mkdir other; cp app other/");
  Child twin({folder_ / "other/app"});
  twin.await();
  const Outcome outcome = record({"-o", folder_ / "saved.json", "-f", "json", twin.id()});
  const std::string saved = folder_.read("saved.json");
  const std::string id =
      shell(folder_, "readelf -n app | sed -n 's/.*Build ID: //p' | tr -d '\\n'");
  // Once as the module of each.
  EXPECT_LT(saved.find(id), saved.rfind(id));
  // The warning lists the files that were read.
  EXPECT_NE(outcome.err.find(folder_ / "app") == std::string::npos,
            outcome.err.find(folder_ / "other/app") == std::string::npos)
      << outcome.err;
}

TEST_F(StrippedTarget, IsNamedByARealDebuginfod) {
  REQUIRE_ROOT();
  REQUIRE_PROGRAM("debuginfod");
  // debuginfod listens on every interface, so it gets a network that has only loopback.
  constexpr int kPort = 8002;
  Child server(
      {"unshare", "--net", "sh", "-c",
       "ip link set lo up && echo ready && exec env -u DEBUGINFOD_URLS debuginfod -c 1 -p " +
           std::to_string(kPort) + " -d " + folder_ / "index" + " -F " + folder_ / "kept"});
  server.await();
  const Arguments beside_it = Arguments{"nsenter", "--net", "-t", server.id()} + with_server(kPort);
  Outcome outcome;
  EXPECT_TRUE(eventually([&] {
    build("rm -rf cache");  // it remembers a miss from before the server had read its folder
    outcome = record({"--debuginfod"}, beside_it);
    return Folded(outcome.out).count(kWholeChain) > 0;
  })) << outcome.out
      << outcome.err;
  EXPECT_EQ(outcome.err, "");
}

TEST_F(StrippedTarget, ASilentServerIsAskedOnlyOnRequestAfterSamplingAndNotForEver) {
  REQUIRE_PROGRAM("debuginfod-find");
  const Fd listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  ASSERT_EQ(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
  ASSERT_EQ(::listen(listener.get(), 8), 0);
  getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size);
  const Arguments environment = with_server(ntohs(address.sin_port));
  const auto asked = [&] {
    pollfd waiting{listener.get(), POLLIN, 0};
    return poll(&waiting, 1, 0) > 0;
  };
  record({}, environment);
  EXPECT_FALSE(asked());

  const Instant began = Clock::now();
  Child profiler(environment + Arguments{kHotstack, "-d", "1", "-f", "folded", "--debuginfod",
                                         "--debuginfod-timeout", "2", target_->id()});
  EXPECT_TRUE(eventually(asked));
  EXPECT_GE(Clock::now() - began, std::chrono::seconds(1));
  const Outcome outcome = profiler.finish();
  EXPECT_THAT(outcome.out, HasSubstr("app+0x"));
  EXPECT_THAT(outcome.err, HasSubstr("raise --debuginfod-timeout"));
}

TEST_F(StrippedTarget, DebuginfodWithoutAServerSaysSo) {
  EXPECT_THAT(record({"--debuginfod"}, {"env", "-u", "DEBUGINFOD_URLS"}).err,
              HasSubstr("DEBUGINFOD_URLS is not set"));
}

}  // namespace
}  // namespace hotstack::test
