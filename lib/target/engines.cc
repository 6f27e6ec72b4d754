#include "target/engines.h"

#include <fmt/format.h>
#include <rapidjson/document.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "os/fd.h"
#include "os/parse.h"
#include "os/tasks/helper.h"
#include "profile/names.h"
#include "target/container.h"
#include "target/describe.h"

namespace hotstack {
namespace {

struct Engine {
  const char* program;
  const char* variable;
  const char* usual_host;
};
constexpr std::array<Engine, 2> kEngines = {
    {{"docker", "DOCKER_HOST", "unix:///var/run/docker.sock"}, {"podman", "CONTAINER_HOST", ""}}};

constexpr auto kEnginePatience = std::chrono::seconds(5);
constexpr int kNotInstalled = 127;

struct Reply {
  std::optional<std::vector<NamedContainer>> containers;
  std::string failure;  // empty if there is no such engine
  bool hung = false;
};

std::string excerpt(std::string_view text) {
  return plain_text(trim(take_until(text, '\n')).substr(0, 200));
}

// Copies the answer to standard output. Under HTTP/1.0 it comes unchunked, and ends with the
// connection.
int request_container_list(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) throw Error("the path is too long");
  std::ranges::copy(path, address.sun_path);
  const Fd connection(socket(AF_UNIX, SOCK_STREAM, 0));
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    if (errno == ENOENT) return kNotInstalled;
    throw Error(Errno{}.text());
  }
  write_all(connection.get(), "GET /containers/json?all=1 HTTP/1.0\r\nHost: localhost\r\n\r\n");
  const auto response = read_all(connection.get(), size_t{32} << 20);
  if (!response) throw Error(response.error().text());
  write_all(STDOUT_FILENO, *response);
  return 0;
}

Reply reply_from_failure(const HelperOutput& output) {
  if (!output.finished)
    return {.failure = fmt::format("no answer in {} s", kEnginePatience.count()), .hung = true};
  if (output.status == kNotInstalled) return {};
  const std::string_view text = trim(output.bytes);
  return {.failure = text.empty() ? fmt::format("exit status {}", output.status)
                                  : excerpt(text.substr(text.rfind('\n') + 1))};
}

Reply ask_socket(const std::string& path) {
  const HelperOutput output =
      run_helper([&] { return request_container_list(path); }, kEnginePatience, kEnginePatience);
  if (!output.finished || output.status != 0) return reply_from_failure(output);
  std::string_view words = output.bytes;
  take_word(words);
  const size_t body = output.bytes.find("\r\n\r\n");
  if (take_word(words) != "200" || body == std::string::npos)
    return {.failure = fmt::format("it answered '{}'", excerpt(output.bytes))};
  auto containers = parse_container_list(std::string_view(output.bytes).substr(body + 4));
  if (!containers) return {.failure = "its answer is not a list of containers"};
  return {.containers = std::move(containers)};
}

Reply ask_program(const char* program) {
  const auto list = [&] {
    execlp(program, program, "ps", "--all", "--no-trunc", "--format",
           "{{.ID}} {{.Names}} {{.State}}", nullptr);
    return kNotInstalled;
  };
  const HelperOutput output = run_helper(list, kEnginePatience, kEnginePatience);
  if (!output.finished || output.status != 0) return reply_from_failure(output);
  std::vector<NamedContainer> containers;
  for (std::string_view lines = output.bytes; !lines.empty();) {
    std::string_view line = take_until(lines, '\n');
    const std::string_view id = take_word(line);
    if (!is_engine_id(id)) continue;  // a warning
    for (std::string_view names = take_word(line); !names.empty();) {
      containers.push_back(
          {std::string(id), std::string(take_until(names, ',')), std::string(trim(line))});
    }
  }
  return {.containers = std::move(containers)};
}

Reply ask_engine(const Engine& engine) {
  const char* chosen = std::getenv(engine.variable);
  const std::string host = chosen != nullptr && *chosen != '\0' ? chosen : engine.usual_host;
  Reply from_socket;
  if (constexpr std::string_view kScheme = "unix://"; host.starts_with(kScheme)) {
    from_socket = ask_socket(host.substr(kScheme.size()));
    if (!from_socket.failure.empty()) from_socket.failure = host + ": " + from_socket.failure;
    if (from_socket.containers || from_socket.hung) return from_socket;
  }
  // The program also knows contexts, and other ways to connect.
  Reply from_program = ask_program(engine.program);
  return from_program.containers || from_socket.failure.empty() ? from_program : from_socket;
}

std::string json_text(const rapidjson::Value& value) {
  return value.IsString() ? std::string(value.GetString(), value.GetStringLength()) : "";
}

}  // namespace

std::optional<std::vector<NamedContainer>> parse_container_list(std::string_view json) {
  rapidjson::Document list;
  list.Parse<rapidjson::kParseIterativeFlag>(json.data(), json.size());
  if (list.HasParseError() || !list.IsArray()) return std::nullopt;
  std::vector<NamedContainer> containers;
  for (const rapidjson::Value& entry : list.GetArray()) {
    if (!entry.IsObject() || !entry.HasMember("Id") || !entry.HasMember("Names")) continue;
    const std::string id = json_text(entry["Id"]);
    if (!is_engine_id(id) || !entry["Names"].IsArray()) continue;
    const std::string state = entry.HasMember("State") ? json_text(entry["State"]) : "";
    for (const rapidjson::Value& value : entry["Names"].GetArray()) {
      const std::string name = json_text(value);
      if (!name.empty())
        containers.push_back({id, name.substr(name.starts_with('/') ? 1 : 0), state});
    }
  }
  return containers;
}

EngineAnswers ask_engines() {
  EngineAnswers answers;
  for (const Engine& engine : kEngines) {
    const Reply reply = ask_engine(engine);
    if (reply.containers) {
      answers.containers.insert(answers.containers.end(), reply.containers->begin(),
                                reply.containers->end());
    } else if (!reply.failure.empty()) {
      answers.failures.push_back(
          fmt::format("cannot ask {} for names ({})", engine.program, reply.failure));
    }
  }
  return answers;
}

}  // namespace hotstack
