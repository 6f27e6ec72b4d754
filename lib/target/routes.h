// Commands that run hotstack again, on the same targets and with the same options, but with more
// rights. Each runs as it stands; a trailing "  # comment" says where.
#pragma once

#include <string>
#include <vector>

#include "target/access.h"

namespace hotstack {

class Routes {
 public:
  // `target` has the pid 0 if none is named.
  Routes(const OwnAccess& own, const TargetAccess& target);

  std::string as_user(uint32_t uid, uint32_t gid) const;
  // The least that brings all of `capabilities`, a mask. Seccomp, AppArmor and SELinux stay.
  std::string with_capabilities(uint64_t capabilities) const;
  // As root, and outside the container or service that confines hotstack.
  std::string unconfined() const;
  // Starting hotstack's container anew with these options of its engine. It is only a pattern.
  std::string restarted_with(const std::string& options) const;
  // An ephemeral container in the pod, with one of kubectl's profiles. It is only a pattern.
  std::string in_pod(const std::string& profile) const;

  // hotstack with other arguments, and the target's pid.
  std::string here(const std::string& arguments) const;
  const std::string& command() const { return command_; }

 private:
  std::string exec(const std::string& options) const;

  const OwnAccess& own_;
  const std::string pid_;
  const std::string arguments_;
  const std::string command_;
  // hotstack's container is not the target's, and may well end with hotstack.
  const bool sidecar_;
  const std::string container_;  // the target's
};

// "run `COMMAND` COMMENT".
std::string in_a_sentence(const std::string& route);

}  // namespace hotstack
