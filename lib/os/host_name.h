#pragma once

#include <sys/utsname.h>

#include <string>

namespace hotstack {

inline std::string own_host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

}  // namespace hotstack
