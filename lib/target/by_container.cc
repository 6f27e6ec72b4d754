#include "target/by_container.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "os/proc/cgroup.h"
#include "profile/names.h"
#include "target/access.h"
#include "target/container.h"
#include "target/describe.h"
#include "target/engines.h"

namespace hotstack {
namespace {

using Containers = std::map<std::string, Residents>;

Containers group_by_container(const Residents& residents) {
  Containers containers;
  for (const Resident& resident : residents) {
    const auto dir = ProcDir::open(resident.pid);
    if (!dir) continue;
    for (const std::string& id : containers_of(*dir)) containers[id].push_back(resident);
  }
  return containers;
}

// A runc container that shares our pid namespace shows as nothing but a cgroup of its name.
Residents find_in_bare_cgroup(const Residents& among, const std::string& name) {
  Residents members;
  const std::string ours = read_file("/proc/self/cgroup").value_or("");
  std::ranges::copy_if(among, std::back_inserter(members), [&](const Resident& resident) {
    return bare_container_name(read_cgroup_text(resident.pid), ours) == name;
  });
  return members;
}

// Each as "3f9c2a1b77de (web)", or with no name "3f9c2a1b77de (running nginx)".
std::string list_containers(const std::set<std::string>& ids, const Containers& containers,
                            const EngineAnswers& engines) {
  std::vector<std::string> labels;
  for (const std::string& id : ids) {
    const auto named = std::ranges::find(engines.containers, id, &NamedContainer::id);
    const std::string note = named != engines.containers.end()
                                 ? named->name
                                 : "running " + containers.at(id).front().status.name;
    labels.push_back(plain_text(fmt::format("{} ({})", short_container_id(id), note)));
  }
  return list_some(labels);
}

[[noreturn]] void fail_out_of_sight(const std::string& query, const NamedContainer& container) {
  if (container.state.empty() || container.state == "running" ||
      container.state.starts_with("Up")) {
    throw Error(
        fmt::format("container '{}' ({}) has no process that hotstack can see; run hotstack on the "
                    "engine's machine, in its pid namespace{}",
                    query, short_container_id(container.id), hidepid_note()));
  }
  throw Error(fmt::format("container '{}' is not running: its state is {}", query,
                          plain_text(container.state)));
}

[[noreturn]] void fail_unknown_container(const std::string& query, const Containers& containers,
                                         const EngineAnswers& engines) {
  std::set<std::string> all;
  for (const auto& [id, members] : containers) all.insert(id);
  std::string text = fmt::format("no container has the name or id '{}'; ", query);
  text += all.empty() ? "none is running"
                      : "the candidates are " + list_containers(all, containers, engines);
  text += hidepid_note();
  for (const std::string& failure : engines.failures) text += "; " + failure;
  throw Error(text);
}

}  // namespace

Residents find_in_container(const Residents& among, const std::string& query) {
  const Containers containers = group_by_container(among);
  if (const auto whole = containers.find(query); whole != containers.end()) return whole->second;
  std::set<std::string> fitting;
  for (const auto& [id, members] : containers) {
    if (id.starts_with(query)) fitting.insert(id);
  }
  // Nobody names a container after the short id of another, so an engine that hangs is no obstacle.
  if (fitting.size() == 1 && is_engine_id(*fitting.begin()) && query.size() >= 12)
    return containers.at(*fitting.begin());

  const EngineAnswers engines = ask_engines();
  std::set<std::string> named;
  const NamedContainer* out_of_sight = nullptr;
  for (const NamedContainer& container : engines.containers) {
    if (container.name != query && !(fitting.empty() && container.id.starts_with(query))) continue;
    if (containers.contains(container.id)) {
      named.insert(container.id);
    } else {
      out_of_sight = &container;
    }
  }
  if (named.empty() && out_of_sight != nullptr) fail_out_of_sight(query, *out_of_sight);
  if (!named.empty()) {
    fitting = std::move(named);
  } else if (Residents members = find_in_bare_cgroup(among, query); !members.empty()) {
    return members;
  }
  if (fitting.empty()) fail_unknown_container(query, containers, engines);
  if (fitting.size() > 1) {
    throw Error(fmt::format("the container '{}' is ambiguous; the candidates are {}", query,
                            list_containers(fitting, containers, engines)));
  }
  return containers.at(*fitting.begin());
}

std::optional<pid_t> find_inner_id(const Residents& members, pid_t inner) {
  // The container's own pid namespace is the outermost that its members are in.
  size_t depth = SIZE_MAX;
  for (const Resident& member : members)
    depth = std::min(depth, member.status.namespace_ids.size());
  const auto is_it = [&](const ProcStatus& status) {
    return depth > 0 && status.namespace_ids.size() >= depth &&
           status.namespace_ids[depth - 1] == inner;
  };
  for (const Resident& member : members) {
    if (is_it(member.status)) return member.pid;
  }
  for (const Resident& member : members) {
    const auto dir = ProcDir::open(member.pid);
    if (!dir || member.status.threads <= 1) continue;
    for (const pid_t thread : dir->list_ids("task").value_or({})) {
      const auto status = dir->thread_status(thread);
      if (status && is_it(*status)) return thread;
    }
  }
  return std::nullopt;
}

std::string list_members(const Residents& members) {
  std::vector<std::string> labels;
  for (const auto& [pid, status] : members) {
    labels.push_back(label_process(status.own_id(pid), status.name));
  }
  return list_some(labels);
}

std::string suggest_container(const Residents& among, pid_t inner) {
  std::vector<std::string> commands;
  for (const auto& [id, members] : group_by_container(among)) {
    const auto outer = find_inner_id(members, inner);
    if (!outer || *outer == inner) continue;
    const auto dir = ProcDir::open(*outer);
    commands.push_back(
        plain_text(fmt::format("--container {} {} ({})", shell_word(short_container_id(id)), inner,
                               dir ? dir->status().value_or({}).name : "")));
  }
  if (commands.empty()) return "";
  return fmt::format("; {} a process with that id: try {}",
                     commands.size() == 1 ? "a container has" : "several containers have",
                     list_some(commands));
}

}  // namespace hotstack
