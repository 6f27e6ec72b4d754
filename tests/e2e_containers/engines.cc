#include "engines.h"

#include <fmt/format.h>

#include <csignal>

#include "os/parse.h"
#include "os/proc/cgroup.h"

namespace hotstack::test {
namespace {

pid_t pid_in(const std::string& text) { return parse_integer<pid_t>(trim(text)).value_or(0); }

std::string runc_config(const Site& site, const RuncOptions& options) {
  const bool rootless = options.started_by == User::ordinary;
  std::string namespaces =
      R"({"type": "mount"}, {"type": "ipc"}, {"type": "uts"}, {"type": "network"})";
  std::string extras;
  if (options.own_pids) namespaces += R"(, {"type": "pid"})";
  if (options.own_users || rootless) {
    namespaces += R"(, {"type": "user"})";
    extras += fmt::format(R"(, "uidMappings": {0}, "gidMappings": {0})",
                          rootless ? R"([{"containerID": 0, "hostID": 65534, "size": 1}])"
                                   : R"([{"containerID": 0, "hostID": 200000, "size": 65536}])");
  }
  if (!options.cgroup.empty()) extras += fmt::format(R"(, "cgroupsPath": "{}")", options.cgroup);
  if (!options.seccomp.empty()) extras += R"(, "seccomp": )" + options.seccomp;
  return fmt::format(R"({{
    "ociVersion": "1.0.2",
    "process": {{"user": {{"uid": {0}, "gid": {0}}}, "args": ["{1}", "{2}"], "cwd": "/",
                 "capabilities": {{"bounding": [{3}], "permitted": [{3}], "effective": [{3}]}}}},
    "root": {{"path": "{4}"}},
    "mounts": [{{"destination": "/proc", "type": "proc", "source": "proc"}},
               {{"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}},
               {{"destination": "/shared", "type": "bind", "source": "{5}", "options": ["bind"]}}],
    "linux": {{"namespaces": [{6}]{7}}}}})",
                     options.uid, site.job_path(), options.mode, options.capabilities,
                     rootless ? site / "image" : "root", site / "shared", namespaces, extras);
}

}  // namespace

RuncContainer::RuncContainer(const Site& site, RuncOptions options)
    : site_(site), options_(std::move(options)) {
  if (options_.name.empty()) options_.name = site.unique("job");
  bundle_ = site / options_.name;
  site.shell(fmt::format(
      "mkdir -p shared image/shared {0} && cd {0} && mkdir upper work root state", bundle_));
  site.folder().write(options_.name + "/config.json", runc_config(site, options_));
  Arguments command =
      runc({"run", "--bundle", bundle_, "--pid-file", bundle_ + "/pid", options_.name});
  if (options_.started_by == User::ordinary) {
    site.shell("chown -R 65534:65534 " + bundle_);
  } else {
    // The mount is in a namespace of its own, and goes with it.
    command =
        Arguments{
            "unshare",
            "--mount",
            "sh",
            "-c",
            R"(mount -t overlay -o "lowerdir=$0/../image,upperdir=$0/upper,workdir=$0/work" overlay "$0/root" && exec "$@")",
            bundle_} +
        command;
  }
  runner_.emplace(command);
  runner_->await();
  eventually([&] { return (pid_ = pid_in(read_file(bundle_ + "/pid").value_or(""))) != 0; });
}

RuncContainer::~RuncContainer() {
  try {
    runner_->close_input();
    runner_->finish();
    run(runc({"delete", "--force", options_.name}));
    // runc removes the container's cgroup, but not those that it made above it.
    const auto ours = parse_cgroups(read_file("/proc/self/cgroup").value_or(""));
    for (std::string path = options_.cgroup; path.find('/') != std::string::npos;) {
      path.erase(path.rfind('/'));
      for (const CgroupMembership& membership : ours) {
        std::string_view controllers = membership.controllers;
        const auto folder = cgroup_folder({membership}, take_until(controllers, ','));
        if (!folder) continue;
        for (const char* step : {"/", "/../"})
          rmdir(fmt::format("{}{}{}", *folder, step, path).c_str());
      }
    }
  } catch (const Error& error) {
    ADD_FAILURE() << error.what();
  }
}

Arguments RuncContainer::runc(const Arguments& arguments) const {
  return as_user(
      options_.started_by,
      site_.isolated(Arguments{find_program("runc"), "--root", bundle_ + "/state"} + arguments));
}

Arguments RuncContainer::exec(const Arguments& command, const Arguments& flags) const {
  return runc(Arguments{"exec"} + flags + Arguments{options_.name} + command);
}

Podman::Podman(Site& site, User user) : site_(site), user_(user) {
  const std::string home = site / "home";
  site.shell(
      "mkdir -p home/run home/tmp home/networks && ln -s \"$(command -v podman)\" \"$(command -v "
      "runc)\" bin");
  site.set("XDG_RUNTIME_DIR", home + "/run");
  site.set("TMPDIR", home + "/tmp");
  site.set(
      "CONTAINERS_STORAGE_CONF",
      site.folder().write(
          "home/storage.conf",
          fmt::format(
              "[storage]\ndriver = \"{1}\"\ngraphroot = \"{0}/storage\"\nrootless_storage_path = "
              "\"{0}/storage\"\nrunroot = \"{0}/run/storage\"\n",
              home, user == User::root ? "overlay" : "vfs")));
  site.set(
      "CONTAINERS_CONF",
      site.folder().write(
          "home/containers.conf",
          fmt::format("[containers]\ndefault_ulimits = [\"nofile=1024:1024\", "
                      "\"nproc=4096:4096\"]\nlog_driver = \"k8s-file\"\n"
                      "[engine]\nruntime = \"runc\"\ncgroup_manager = \"cgroupfs\"\nevents_logger "
                      "= \"none\"\nlock_type = \"file\"\ntmp_dir = \"{0}/run/libpod\"\n"
                      "[network]\nnetwork_config_dir = \"{0}/networks\"\n",
                      home)));

  if (user == User::ordinary) site.shell("chown -R 65534:65534 home image");
}

Podman::~Podman() {
  try {
    run(command({"rm", "--all", "--force", "--time", "0"}));
    children_.clear();
    // Rootless podman keeps its namespaces alive in a process of their own.
    for (const char* file : {"home/run/libpod/pause.pid", "home/run/libpod/tmp/pause.pid"}) {
      if (const pid_t pause = pid_in(read_file(site_ / file).value_or(""))) kill(pause, SIGKILL);
    }
    // Each container's monitor runs podman once more, which would make the storage anew.
    eventually([&] { return run({"pgrep", "-f", site_ / "home/storage"}).status != 0; });
    run({"umount", site_ / "home/storage/overlay"});
    for (const CgroupMount& mount : cgroup_mounts())
      rmdir((mount.folder + "/" + site_.unique("podman")).c_str());
  } catch (const Error& error) {
    ADD_FAILURE() << error.what();
  }
}

Arguments Podman::command(const Arguments& arguments) const {
  return as_user(user_,
                 site_.isolated(Arguments{find_program("env"), "-C", "/", find_program("podman")} +
                                arguments));
}

std::string Podman::call(const Arguments& arguments) const {
  const Outcome outcome = run(command(arguments));
  if (outcome.status != 0) throw Error("podman failed: " + outcome.err);
  return std::string(trim(outcome.out));
}

// Importing an image would write to a cache whose place cannot be chosen.
Arguments Podman::job(const std::string& mode) const {
  return {"--rootfs", site_ / (user_ == User::root ? "image:O" : "image"), site_.job_path(), mode};
}

Podman::Container Podman::start(const std::string& name, const std::string& mode,
                                const Arguments& flags) {
  Arguments arguments = {"run", "--interactive", "--pull=never", "--network=none", "--name", name};
  if (user_ == User::root)
    arguments =
        arguments + Arguments{"--cgroups=no-conmon", "--cgroup-parent=/" + site_.unique("podman")};
  children_.push_back(std::make_unique<Child>(command(arguments + flags + job(mode))));
  children_.back()->await();
  const std::string answer = call({"inspect", "--format", "{{.Id}} {{.State.Pid}}", name});
  const pid_t pid = pid_in(answer.substr(64));
  await_settled(pid);  // it is no descendant of podman's
  return {answer.substr(0, 64), pid};
}

void Podman::serve_as_docker() {
  children_.push_back(std::make_unique<Child>(
      command({"system", "service", "--time=0", "unix://" + site_ / "docker.sock"})));
  eventually([&] { return access((site_ / "docker.sock").c_str(), F_OK) == 0; });
  site_.shell("rm bin/podman");
}

}  // namespace hotstack::test
