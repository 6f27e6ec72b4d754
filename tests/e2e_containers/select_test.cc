#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <thread>

#include "engines.h"
#include "os/proc/cgroup.h"
#include "os/proc/proc_dir.h"

namespace hotstack::test {
namespace {

// The error of a selection that must fail.
std::string selection_error(const Site& site, const Arguments& selection) {
  const Outcome outcome = site.hotstack(Arguments{"doctor"} + selection);
  EXPECT_EQ(outcome.status, 1) << outcome.out;
  EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
  return outcome.err;
}

// Runs a script as pid 1 of a pid namespace, where only its own processes can be selected.
// `start PROGRAM MODE` returns once the job is ready.
Outcome among_own_processes(const Site& site, const std::string& script) {
  const std::string start =
      "cd " + site.folder().path() + R"(; mkfifo input output; exec 3<>input 4<>output
    start() { "$@" <&3 >&4 & read -r _ <&4; }
  )";
  return run(
      {"unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "bash", "-c", start + script});
}

// A made-up id that no other test has.
std::string engine_id(const Site& site, const std::string& start) {
  return fmt::format("{}{:016x}{:0>64}", start, std::hash<std::string>()(site.folder().path()), "")
      .substr(0, 64);
}

// Answers one request at the site's DOCKER_HOST; with no response, it never answers.
class MockDocker {
 public:
  MockDocker(const Site& site, std::string response)
      : listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_un address{.sun_family = AF_UNIX};
    (site / "docker.sock").copy(address.sun_path, sizeof address.sun_path - 1);
    unlink(address.sun_path);
    EXPECT_EQ(bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
    ::listen(listener_.get(), 1);
    if (response.empty()) return;
    server_ = std::jthread([this, response = std::move(response)] {
      const Fd connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      std::string request(4096, '\0');
      if (read(connection.get(), request.data(), request.size()) > 0)
        write_all(connection.get(), response);
    });
  }
  ~MockDocker() { shutdown(listener_.get(), SHUT_RDWR); }

 private:
  Fd listener_;
  std::jthread server_;
};

TEST(SelectContainer, RuncByNameOrPrefixGivesAllItsProcessesAndItsOwnPidsGiveOne) {
  REQUIRE_RUNC();
  const Site site;
  site.build_image();
  const std::string stem = site.unique("web");
  const RuncContainer web(site, {.name = stem + "-one", .mode = "idle"});
  const RuncContainer other(site, {.name = stem + "-two", .mode = "idle"});
  Child visitor(web.exec({site.job_path(), "spin"}));
  visitor.await();

  const std::vector<pid_t> all = site.selected({"--container", web.name()});
  ASSERT_THAT(all, UnorderedElementsAre(web.pid(), testing::Ne(other.pid())));
  EXPECT_THAT(site.selected({"--container", stem + "-t"}), ElementsAre(other.pid()));
  EXPECT_THAT(site.selected({"--container", web.name(), "1"}), ElementsAre(web.pid()));
  EXPECT_EQ(site.selected({"--container", web.name(), "--name", "job"}), all);
  EXPECT_THAT(site.selected({"--container", web.name(), "--hottest"}),
              ElementsAre(all[0] + all[1] - web.pid()));

  EXPECT_THAT(selection_error(site, {"--container", stem}),
              AllOf(HasSubstr("ambiguous"), HasSubstr(web.name()), HasSubstr(other.name())));
  EXPECT_THAT(selection_error(site, {"--container", "nonesuch"}),
              AllOf(HasSubstr("'nonesuch'"), HasSubstr(web.name() + " (running job)")));
  EXPECT_THAT(selection_error(site, {"--container", other.name(), "999"}),
              HasSubstr("999; it has 1 (job)"));
  EXPECT_THAT(selection_error(site, {"--container", other.name(), "--name", "x"}),
              HasSubstr("in that container is named 'x'; there is job"));
}

TEST(SelectContainer, RuncThatSharesOurPidsIsFoundByItsCgroup) {
  REQUIRE_RUNC();
  const Site site;
  site.build_image();
  const RuncContainer job(site, {.mode = "idle", .own_pids = false});
  EXPECT_THAT(site.selected({"--container", job.name()}), ElementsAre(job.pid()));
}

TEST(SelectContainer, PidThatExistsOnlyInsideSaysWhichContainerHasIt) {
  REQUIRE_PROGRAM("busybox");
  REQUIRE_RUNC();
  const Site site;
  site.build_image();
  const RuncContainer job(site, {.mode = "idle"});
  // A pid that has just been freed is the last that the host will give out again.
  Child gone({"true"});
  gone.finish();
  const pid_t inner = gone.pid();
  site.shell("cp " + find_program("busybox") + " shared");
  Child visitor(job.exec({"/shared/busybox", "sh", "-c",
                          fmt::format("echo {} >/proc/sys/kernel/ns_last_pid; {} idle; exit",
                                      inner - 1, site.job_path())},
                         {"--cap", "CAP_SYS_ADMIN"}));
  visitor.await();
  EXPECT_THAT(selection_error(site, {std::to_string(inner)}),
              AllOf(HasSubstr("no such process"),
                    HasSubstr(fmt::format("--container {} {} (job)", job.name(), inner))));
}

TEST(SelectContainer, KubernetesCgroupsGiveTheContainerByIdAndThePodByPath) {
  REQUIRE_RUNC();
  const Site site;
  site.build_image();
  const std::string pod = site.unique("kubepods") + "/" + site.unique("pod");
  const std::string first = engine_id(site, "a1");
  const std::string second = engine_id(site, "b2");
  const RuncContainer a(
      site, {.name = "a", .mode = "idle", .cgroup = pod + "/cri-containerd-" + first + ".scope"});
  const RuncContainer b(site, {.name = "b", .mode = "idle", .cgroup = pod + "/crio-" + second});
  EXPECT_THAT(site.selected({"--container", first}), ElementsAre(a.pid()));
  EXPECT_THAT(site.selected({"--container", second.substr(0, 8)}), ElementsAre(b.pid()));

  const auto memberships = parse_cgroups(*ProcDir::open(a.pid())->read("cgroup"));
  const std::string folder =
      cgroup_folder(memberships, "pids").value_or(cgroup_folder(memberships, "").value_or(""));
  EXPECT_THAT(site.selected({"--cgroup", folder}), ElementsAre(a.pid()));
  EXPECT_THAT(site.selected({"--cgroup", memberships.front().path}), ElementsAre(a.pid()));
  EXPECT_THAT(site.selected({"--cgroup", folder + "/.."}), UnorderedElementsAre(a.pid(), b.pid()));
  EXPECT_THAT(site.selected({"--cgroup", site.unique("pod")}),
              UnorderedElementsAre(a.pid(), b.pid()));
  EXPECT_THAT(selection_error(site, {"--cgroup", pod.substr(0, pod.size() - 1)}),
              HasSubstr("no process is in the cgroup"));
}

TEST(SelectContainer, DockerNameComesBeforeAnIdPrefixAndABrokenEngineIsNamed) {
  REQUIRE_RUNC();
  const Site site;
  site.build_image();
  const std::string named = engine_id(site, "77");
  const std::string lookalike = engine_id(site, "db");
  const RuncContainer db(site, {.name = "db", .mode = "idle", .cgroup = named});
  const RuncContainer other(
      site, {.name = "other", .mode = "idle", .cgroup = "docker-" + lookalike + ".scope"});
  const auto answer = [](const std::string& id, const char* state) {
    return fmt::format(
        "HTTP/1.0 200 OK\r\n\r\n[{{\"Id\":\"{}\",\"Names\":[\"/db\"],\"State\":\"{}\"}}]", id,
        state);
  };
  const auto error_with = [&](const std::string& response, const std::string& query) {
    const MockDocker docker(site, response);
    return selection_error(site, {"--container", query});
  };
  {
    const MockDocker docker(site, answer(named, "running"));
    EXPECT_THAT(site.selected({"--container", "db"}), ElementsAre(db.pid()));
  }
  EXPECT_THAT(error_with(answer(engine_id(site, "99"), "exited"), "db"),
              HasSubstr("is not running: its state is exited"));
  EXPECT_THAT(error_with(answer(engine_id(site, "99"), "running"), "db"),
              HasSubstr("no process that hotstack can see"));
  EXPECT_THAT(error_with("HTTP/1.0 500 Oops\x1b[2J\r\n\r\n", "web"), HasSubstr("500 Oops?[2J"));
  EXPECT_THAT(error_with("HTTP/1.0 200 OK\r\n\r\n[{", "web"),
              HasSubstr("not a list of containers"));
  EXPECT_THAT(error_with("", "web"), HasSubstr("docker.sock: no answer in 5 s"));

  // With no socket, the program is asked.
  site.folder().write("bin/docker",
                      "#!/bin/sh\necho 'a warning' >&2\necho " + named + " alias,web running\n");
  site.shell("rm docker.sock && chmod +x bin/docker");
  EXPECT_THAT(site.selected({"--container", "web"}), ElementsAre(db.pid()));
}

TEST(SelectProcess, NameFindsEveryProcessOfThatNameButNeverHotstack) {
  REQUIRE_ROOT();
  const Site site;
  site.build_job("app");
  const Outcome outcome = among_own_processes(site, R"(
    cp app/job app/a-rather-long-name-one; cp app/job app/a-rather-long-name-two; ln -s job app/alias
    start app/a-rather-long-name-one idle; one=$!
    start app/a-rather-long-name-two idle
    start app/a-rather-long-name-one idle; again=$!
    start app/alias idle; alias=$!
    pids() { ./hotstack doctor "$@" | sed -n 's/.*  pid //p' | xargs; }
    [[ $(pids --name a-rather-long-name-one) == "$one $again" ]] && echo long
    [[ $(pids --name alias) == "$alias" ]] && echo alias
    [[ $(pids --name job) == "$alias" ]] && echo file
    ./hotstack doctor --name hotstack
    ./hotstack doctor --name ALIA)");
  EXPECT_EQ(outcome.out, "long\nalias\nfile\n");
  EXPECT_EQ(outcome.err,
            "hotstack: no process is named 'hotstack'\nhotstack: no process is named 'ALIA'; there "
            "is alias\n");
}

TEST(SelectProcess, HottestIsTheOneBusyNowOfAllOrOfThoseSelected) {
  REQUIRE_ROOT();
  const Site site;
  site.build_job("app");
  const Outcome outcome = among_own_processes(site, R"(
    start app/job spin; former=$!
    until (($(cut -d' ' -f14 /proc/$former/stat) > 50)); do sleep 0.05; done
    kill -STOP $former
    start app/job idle; idle=$!
    start app/job spin; busy=$!
    pids() { ./hotstack doctor "$@" | sed -n 's/.*  pid //p' | xargs; }
    [[ $(pids --hottest) == "$busy" ]] && echo all
    [[ $(pids --hottest --children 1) == "$busy" ]] && echo children
    [[ $(pids --hottest $idle $former) == "$former" ]] && echo idle)");
  EXPECT_EQ(outcome.out, "all\nchildren\nidle\n");
  EXPECT_THAT(outcome.err, HasSubstr("none of the 2 processes is using CPU now"));
}

TEST(SelectProcess, BadValuesAreUsageErrors) {
  const Site site;
  for (const Arguments& bad : std::vector<Arguments>{{"0"},
                                                     {"-p", "1,x"},
                                                     {"-p", ""},
                                                     {"99999999999"},
                                                     {"--name", ""},
                                                     {"--container"},
                                                     {"--children"}}) {
    const Outcome outcome = site.hotstack(Arguments{"doctor"} + bad);
    EXPECT_EQ(outcome.status, 2) << bad[0];
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
  }
  EXPECT_THAT(site.hotstack({"doctor", "nginx"}).err, HasSubstr("--name nginx"));
}

}  // namespace
}  // namespace hotstack::test
