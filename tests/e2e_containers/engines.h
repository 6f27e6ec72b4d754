// Real containers, which live as long as these objects.
#pragma once

#include <memory>
#include <optional>

#include "site.h"

#define REQUIRE_RUNC() \
  REQUIRE_ROOT();      \
  REQUIRE_PROGRAM("runc")
#define REQUIRE_PODMAN() \
  REQUIRE_RUNC();        \
  REQUIRE_PROGRAM("podman")

namespace hotstack::test {

struct RuncOptions {
  std::string name;  // a unique one if empty
  std::string mode = "spin";
  std::string cgroup;  // below ours; by default the name
  bool own_pids = true;
  bool own_users = false;
  User started_by = User::root;  // the ordinary user's has its own users, and no overlay or cgroup
  uid_t uid = 0;
  std::string capabilities;  // as items of a JSON list
  std::string seccomp;       // a JSON object
};

// The job in the site's image, on overlayfs. The site's folder `shared` is its /shared.
class RuncContainer {
 public:
  explicit RuncContainer(const Site& site, RuncOptions options = {});
  ~RuncContainer();

  const std::string& name() const { return options_.name; }
  pid_t pid() const { return pid_; }
  std::string id() const { return std::to_string(pid_); }
  // The path on the host of a file in the container.
  std::string file(const std::string& path) const { return "/proc/" + id() + "/root" + path; }
  // The command that runs `command` in the container. `flags` go to `runc exec`.
  Arguments exec(const Arguments& command, const Arguments& flags = {}) const;

 private:
  Arguments runc(const Arguments& arguments) const;

  const Site& site_;
  RuncOptions options_;
  std::string bundle_;
  std::optional<Child> runner_;
  pid_t pid_ = 0;
};

// podman with storage of its own, on the site's PATH.
class Podman {
 public:
  explicit Podman(Site& site, User user = User::root);
  ~Podman();

  struct Container {
    std::string id;
    pid_t pid = 0;
  };
  // Runs the job in the site's image.
  Container start(const std::string& name, const std::string& mode = "spin",
                  const Arguments& flags = {});
  // The last arguments of `podman run` or `podman create`, for the job.
  Arguments job(const std::string& mode = "spin") const;
  // Runs podman, which must succeed.
  std::string call(const Arguments& arguments) const;
  Arguments command(const Arguments& arguments) const;
  // Serves Docker's API at the site's DOCKER_HOST, and takes podman off the site's PATH.
  void serve_as_docker();

 private:
  Site& site_;
  User user_;
  std::vector<std::unique_ptr<Child>> children_;
};

}  // namespace hotstack::test
