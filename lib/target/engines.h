// The names of containers, which only their engines know.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hotstack {

struct NamedContainer {
  std::string id;
  std::string name;
  std::string state;  // such as "running" or "exited"

  bool operator==(const NamedContainer&) const = default;
};

struct EngineAnswers {
  std::vector<NamedContainer> containers;
  std::vector<std::string> failures;  // of engines that are installed but could not be asked
};

// Asks Docker and podman for their containers: through the socket that DOCKER_HOST or
// CONTAINER_HOST names or Docker's usual one, else through the programs on PATH. Each gets a few
// seconds.
EngineAnswers ask_engines();

// The body of Docker's GET /containers/json, which podman serves too.
std::optional<std::vector<NamedContainer>> parse_container_list(std::string_view json);

}  // namespace hotstack
