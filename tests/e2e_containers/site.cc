#include "site.h"

#include <fmt/format.h>

#include "os/parse.h"
#include "support/compiled.h"

namespace hotstack::test {

Arguments as_user(User user, const Arguments& command) {
  if (user == User::root) return command;
  return Arguments{find_program("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups",
                   "--pdeathsig=keep"} +
         command;
}

Site::Site()
    : environment_{{"PATH", folder_ / "bin"},
                   {"HOME", folder_ / "home"},
                   {"DOCKER_HOST", "unix://" + folder_ / "docker.sock"}} {
  shell("chmod 755 . && mkdir bin && cp '" HOTSTACK_BUILD_DIR
        "/hotstack' . && chmod 755 hotstack bin");
}

std::string Site::unique(const std::string& word) const {
  return word + "-" + folder_.path().substr(folder_.path().size() - 6);
}

std::string Site::shell(const std::string& commands) const {
  return test::shell(folder_, "umask 022\n" + commands);
}

Arguments Site::isolated(const Arguments& command) const {
  Arguments start = {find_program("env"), "-i"};
  for (const auto& [variable, value] : environment_)
    start.push_back(fmt::format("{}={}", variable, value));
  return start + command;
}

Arguments Site::hotstack_command(const Arguments& arguments) const {
  return isolated(Arguments{folder_ / "hotstack"} + arguments);
}

Outcome Site::hotstack(const Arguments& arguments, User user) const {
  return run(as_user(user, hotstack_command(arguments)));
}

std::string Site::stacks(const Arguments& selection, User user) const {
  const Outcome outcome = hotstack(Arguments{"-n", "10", "-f", "folded"} + selection, user);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

std::vector<pid_t> Site::selected(const Arguments& selection) const {
  const Outcome outcome = hotstack(Arguments{"doctor"} + selection);
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  return pids_in_checkup(outcome.out);
}

std::string Site::build_job(const std::string& folder, const std::string& prefix,
                            const std::string& compiler) const {
  shell(fmt::format(
      "mkdir -p '{0}' && cd '{0}'\n"
      "{1} -O1 -shared -fPIC -DLIBRARY={2}_spin \"$PROGRAMS/contained.c\" -o libjob.so\n"
      "{1} -O1 -pthread -DPROGRAM={2}_loop \"$PROGRAMS/contained.c\" -o job -L. -ljob "
      "-Wl,-rpath,'$ORIGIN'",
      folder, compiler, prefix));
  return folder_ / (folder + "/job");
}

void Site::build_image(Libc libc) const {
  const std::string job =
      build_job("image" + folder_ / "app", "job", libc == Libc::musl ? "musl-gcc" : "gcc");
  shell("mkdir image/proc image/dev");
  if (libc == Libc::musl) {
    shell("cp --parents /lib/ld-musl-*.so.1 image");
  } else {
    shell("cp --parents $(ldd " + job + " | grep -v libjob | grep -o '/[^ ]*') image");
  }
}

std::vector<pid_t> pids_in_checkup(const std::string& text) {
  std::vector<pid_t> pids;
  for (std::string_view lines = text; !lines.empty();) {
    std::string_view line = take_until(lines, '\n');
    const size_t place = line.find("  pid ");
    if (place == std::string_view::npos) continue;
    line.remove_prefix(place + 6);
    pids.push_back(parse_integer<pid_t>(take_word(line)).value_or(0));
  }
  return pids;
}

pid_t reader_thread(pid_t job) {
  std::vector<pid_t> threads = threads_of(job);
  std::erase(threads, job);
  return threads.at(0);
}

}  // namespace hotstack::test
