#include "analyze/rules/attributes.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>

#include "analyze/words.h"
#include "os/parse.h"
#include "profile/ranks.h"

namespace hotstack::rules {
namespace {

using Number = std::optional<uint64_t>;
using Text = std::optional<std::string_view>;

constexpr uint32_t kNotRecorded = UINT32_MAX;

// `5.4` of `5.4.0-91-generic`.
std::string_view kernel_series(std::string_view release) {
  const size_t dot = release.find('.');
  return dot == release.npos ? release
                             : release.substr(0, release.find_first_not_of("0123456789", dot + 1));
}

// What stays of a file's name from version to version: `libc` of libc-2.31.so and of libc.so.6.
std::string_view library_name(std::string_view path) {
  std::string_view name = base_name(path);
  name = name.substr(0, name.find(".so"));
  const size_t dash = name.find_last_not_of("0123456789.");
  return dash != name.npos && dash > 0 && name[dash] == '-' ? name.substr(0, dash) : name;
}

std::string version_words(const Module& module) {
  if (module.build_id.empty()) return module.path;
  return fmt::format("{} (build {:.12})", base_name(module.path), module.build_id);
}

Number cgroup_limit(const Process& process, Resource resource) {
  if (process.facts.usage.empty() && !process.facts.setup.known()) return std::nullopt;
  uint64_t least = kUnlimited;
  for (const Limit& limit : process.facts.limits) {
    if (limit.resource == resource && !limit.cgroup.empty()) least = std::min(least, limit.most);
  }
  return least;
}

// Free memory and space drift, and so tell any two moments apart, as the exact size of its memory
// does any two hosts. Values within an eighth of each other count as one.
void join_close_values(Attribute& attribute) {
  for (const uint64_t number : std::exchange(attribute.numbers, {})) {
    if (attribute.floors.empty() ||
        number - attribute.floors.back() > attribute.floors.back() / 8) {
      attribute.floors.push_back(number);
      attribute.numbers.push_back(number);
    }
    attribute.numbers.back() = number;
  }
}

enum class Kind : uint8_t { setting, measurement };

// Of attributes that select the same processes the earlier one is told, so those that could be a
// cause come before those that only say where it is.
class TableMaker {
 public:
  TableMaker(const Profile& profile, std::span<const uint32_t> processes) : profile_(profile) {
    for (const uint32_t index : processes) rows_.push_back(&profile.processes[index]);
    for (const Module& module : profile.modules) versions_.push_back(version_words(module));
  }

  Table make() && {
    add_limits();
    add_program();
    add_libraries();
    add_environment();
    add_machine();
    add_place();
    return std::move(table_);
  }

 private:
  void keep(Attribute attribute) {
    if (attribute.values() < 2) return;
    std::ranges::replace(attribute.codes, kNotRecorded, attribute.missing());
    table_.push_back(std::move(attribute));
  }

  // Empty text stands for a value that was not recorded.
  void add_text(std::string name, const std::function<std::string_view(const Process&)>& text_of) {
    Attribute attribute{.name = std::move(name)};
    std::unordered_map<std::string_view, uint32_t> codes = {{"", kNotRecorded}};
    for (const Process* process : rows_) {
      const auto [known, fresh] = codes.try_emplace(text_of(*process), attribute.values());
      if (fresh) attribute.texts.emplace_back(known->first);
      attribute.codes.push_back(known->second);
    }
    keep(std::move(attribute));
  }

  void add_number(std::string name, Unit unit,
                  const std::function<Number(const Process&)>& number_of,
                  Kind kind = Kind::setting) {
    Attribute attribute{.name = std::move(name), .unit = unit};
    std::vector<uint64_t>& numbers = attribute.numbers;
    std::vector<Number> found;
    for (const Process* process : rows_) {
      const Number& number = found.emplace_back(number_of(*process));
      if (number && (numbers.empty() || numbers.back() != *number)) numbers.push_back(*number);
    }
    std::ranges::sort(numbers);
    numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
    if (kind == Kind::measurement) join_close_values(attribute);
    for (const Number& number : found) {
      attribute.codes.push_back(
          number ? std::ranges::lower_bound(numbers, *number) - numbers.begin() : kNotRecorded);
    }
    keep(std::move(attribute));
  }

  // `value` counts where `witness` shows that it was read.
  template <class Value, class Witness>
  void add_figure(const char* name, Unit unit, Value Setup::*value, Witness Setup::*witness) {
    const auto number_of = [=](const Process& process) {
      const Setup& setup = process.facts.setup;
      return setup.*witness == Witness{} ? Number() : Number(setup.*value);
    };
    add_number(name, unit, number_of, unit == Unit::bytes ? Kind::measurement : Kind::setting);
  }

  void add_limits() {
    const auto add_own = [&](const char* name, Unit unit, int64_t Rlimits::*member) {
      add_number(name, unit, [member](const Process& process) {
        const int64_t limit = process.facts.setup.rlimits.*member;
        return process.facts.setup.known() ? Number(limit < 0 ? kUnlimited : limit) : Number();
      });
    };
    add_own("open-files limit", Unit::count, &Rlimits::open_files);
    add_own("process limit", Unit::count, &Rlimits::processes);
    add_own("stack limit", Unit::bytes, &Rlimits::stack);
    add_own("data limit", Unit::bytes, &Rlimits::data);
    add_own("address-space limit", Unit::bytes, &Rlimits::address_space);
    add_own("locked-memory limit", Unit::bytes, &Rlimits::locked_memory);
    add_own("file-size limit", Unit::bytes, &Rlimits::file_size);
    add_own("CPU-time limit", Unit::seconds, &Rlimits::cpu_time);
    const auto add_shared = [&](const char* name, Unit unit, Resource resource) {
      add_number(name, unit, [=](const Process& p) { return cgroup_limit(p, resource); });
    };
    add_shared("cgroup memory limit", Unit::bytes, Resource::memory);
    add_shared("cgroup thread limit", Unit::count, Resource::threads);
    add_shared("cgroup CPU quota", Unit::millicpus, Resource::cpu);
  }

  template <class Matches>
  Text version_of(const Process& process, const Matches& matches) const {
    for (const ModuleId id : process.facts.setup.modules) {
      if (id != ModuleId::none && matches(id)) return versions_[index_of(id)];
    }
    return std::nullopt;
  }

  void add_program() {
    add_text("executable", [](const Process& p) -> std::string_view { return p.executable; });
    add_text("executable version", [&](const Process& process) {
      const auto is_program = [&](ModuleId id) {
        return profile_.modules[id].path == process.executable;
      };
      return version_of(process, is_program).value_or("");
    });
  }

  void add_libraries() {
    // Code that is compiled on the fly gives each process libraries of its own.
    constexpr size_t kMostLibraries = 400;
    struct Library {
      size_t users = 0;
      std::set<std::string_view> versions;
    };
    std::map<std::string_view, Library> libraries;
    std::vector<Library*> library_of;
    for (const Module& module : profile_.modules) {
      library_of.push_back(&libraries[library_name(module.path)]);
    }
    std::vector<bool> seen(profile_.modules.size());
    size_t listed = 0;
    for (const Process* process : rows_) {
      listed += process->facts.setup.modules.empty() ? 0 : 1;
      for (const ModuleId id : process->facts.setup.modules) {
        if (id == ModuleId::none || profile_.modules[id].path == process->executable) continue;
        Library& library = *library_of[index_of(id)];
        ++library.users;
        if (!seen[index_of(id)]) library.versions.insert(versions_[index_of(id)]);
        seen[index_of(id)] = true;
      }
    }
    std::vector<std::pair<std::string_view, const Library*>> varied;
    for (const auto& [name, library] : libraries) {
      if (library.versions.size() > 1 || (library.users > 0 && library.users != listed)) {
        varied.emplace_back(name, &library);
      }
    }
    std::ranges::stable_sort(varied, std::greater(), [](auto& one) { return one.second->users; });
    varied.resize(std::min(varied.size(), kMostLibraries));
    for (const auto& one : varied) {
      const auto is_it = [&](ModuleId id) { return library_of[index_of(id)] == one.second; };
      add_text(std::string(one.first), [&](const Process& process) {
        const bool known = !process.facts.setup.modules.empty();
        return version_of(process, is_it).value_or(known ? "not loaded" : "");
      });
    }
  }

  void add_environment() {
    constexpr size_t kMostVariables = 64;
    std::set<std::string_view> names;
    for (const Process* process : rows_) {
      for (const Variable& variable : process->facts.environment) {
        if (!is_rank_variable(variable.name) && names.size() < kMostVariables)
          names.insert(variable.name);
      }
    }
    for (const std::string_view name : names) {
      add_text(fmt::format("${}", name), [name](const Process& process) -> std::string_view {
        const std::vector<Variable>& environment = process.facts.environment;
        const auto found = std::ranges::find(environment, name, &Variable::name);
        if (found == environment.end()) return process.facts.setup.known() ? "unset" : "";
        return found->value.empty() ? std::string_view("empty") : found->value;
      });
    }
  }

  void add_machine() {
    add_text("kernel", [](const Process& p) { return kernel_series(p.facts.setup.kernel); });
    const auto add = [&](const char* name, std::string Setup::*member) {
      add_text(name, [=](const Process& p) -> std::string_view { return p.facts.setup.*member; });
    };
    add("kernel release", &Setup::kernel);
    add("distribution", &Setup::system);
    add("CPU", &Setup::cpu);
    add_figure("CPUs", Unit::count, &Setup::cpus, &Setup::cpus);
    add_figure("allowed CPUs", Unit::count, &Setup::allowed_cpus, &Setup::allowed_cpus);
    add_figure("memory", Unit::bytes, &Setup::memory, &Setup::memory);
    add_figure("available memory", Unit::bytes, &Setup::available_memory, &Setup::memory);
    add_figure("free temporary space", Unit::bytes, &Setup::temp_free, &Setup::temp_size);
  }

  void add_place() {
    std::map<uint32_t, std::string> users;
    add_text("user", [&](const Process& process) -> std::string_view {
      const Setup& setup = process.facts.setup;
      if (!setup.known()) return "";
      return users.try_emplace(setup.user, std::to_string(setup.user)).first->second;
    });
    add_text("in a container", [](const Process& p) -> std::string_view {
      return p.host.empty() ? "" : p.container.empty() ? "no" : "yes";
    });
    add_text("container", [](const Process& p) -> std::string_view { return p.container; });
    add_text("host", [](const Process& p) -> std::string_view { return p.host; });
  }

  const Profile& profile_;
  std::vector<const Process*> rows_;
  std::vector<std::string> versions_;  // by module
  Table table_;
};

}  // namespace

Table attributes_of(const Profile& profile, std::span<const uint32_t> processes) {
  return TableMaker(profile, processes).make();
}

std::string number_words(uint64_t number, Unit unit) {
  if (number == kUnlimited) return "unlimited";
  if (unit == Unit::bytes) return size_words(number);
  if (unit == Unit::millicpus) return fmt::format("{:g}", number / 1000.0);
  return fmt::format("{}{}", number, unit == Unit::seconds ? " s" : "");
}

}  // namespace hotstack::rules
