#include "command.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <utility>

#include "console.h"
#include "os/error.h"
#include "os/parse.h"
#include "os/verbose.h"

namespace hotstack {
namespace {

constexpr std::string_view kDefaultCommand = "record";
constexpr const char* kVersionLine = "hotstack " HOTSTACK_VERSION;

std::vector<CommandEntry>& command_entries() {
  static std::vector<CommandEntry> entries;
  return entries;
}

// The help lists the commands by how often they are needed, whatever the order of linking.
auto place_in_help(const CommandEntry& entry) {
  constexpr std::array<std::string_view, 4> kFirst = {"record", "dump", "top", "report"};
  return std::pair(std::ranges::find(kFirst, entry.name) - kFirst.begin(), entry.name);
}

void refuse_misspelt_command(std::string_view word) {
  for (const CommandEntry& entry : command_entries()) {
    if (entry.summary.empty() || word.starts_with('-') || !is_typo_of(word, entry.name)) continue;
    throw UsageError(
        fmt::format("there is no command '{0}'; use {1}, or --name {0} for processes of that name",
                    word, entry.name));
  }
}

CLI::Option* add_argument(CLI::App& app, const std::string& names, const std::string& help,
                          Options::Setter set) {
  const std::string name = names.substr(names.rfind(',') + 1);
  const auto set_each = [name, set = std::move(set)](const CLI::results_t& arguments) {
    try {
      for (const std::string& argument : arguments) set(argument);
    } catch (const UsageError& error) {
      if (!name.starts_with('-')) throw;
      throw UsageError(fmt::format("{}: {}", name, error.what()));
    }
    return true;
  };
  return app.add_option(names, set_each, help);
}

// Leaves out CLI11's notes on types and counts, which speak of its own model.
class PlainHelp : public CLI::Formatter {
 public:
  // `alternative` may stand in the place of the operands.
  explicit PlainHelp(std::string alternative = "") : alternative_(std::move(alternative)) {
    label("SUBCOMMAND", "COMMAND");
    label("Positionals", "Arguments");
  }

 private:
  std::string make_option_opts(const CLI::Option* option) const override {
    if (option->get_positional()) return "";
    return option->get_items_expected_max() == 0 ? "" : " " + option->get_type_name();
  }
  std::string make_option_usage(const CLI::Option* option) const override {
    return "[" + option->get_type_name() + "..." + alternative_ + "]";
  }

  std::string alternative_;
};

}  // namespace

void Options::flag(const std::string& names, const std::string& help,
                   std::function<void()> set) const {
  app_->add_flag_callback(names, std::move(set), help)->group(group_);
}

void Options::flag(const std::string& names, const std::string& help, bool& value) const {
  flag(names, help, [&value] { value = true; });
}

void Options::value(const std::string& names, const std::string& placeholder,
                    const std::string& help, Setter set) const {
  add_argument(*app_, names, help, std::move(set))
      ->type_name(placeholder)
      ->group(group_)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

void Options::needs(const std::string& option, const std::string& other) const {
  app_->get_option(option)->needs(app_->get_option(other));
}

void Options::choice(const std::string& names, const std::vector<std::string>& choices,
                     const std::string& help, Setter set) const {
  value(names, fmt::format("{}", fmt::join(choices, "|")), help,
        [choices, set = std::move(set)](const std::string& word) {
          if (std::ranges::find(choices, word) == choices.end()) {
            throw UsageError(fmt::format("'{}' is not one of {}", word, fmt::join(choices, ", ")));
          }
          set(word);
        });
}

void Options::values(const std::string& names, const std::string& placeholder,
                     const std::string& help, Setter add) const {
  add_argument(*app_, names, help, std::move(add))
      ->type_name(placeholder)
      ->group(group_)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void Options::list(const std::string& names, const std::string& placeholder,
                   const std::string& help, Setter add) const {
  // CLI11 takes a count near its own greatest to mean one at a time.
  constexpr int kMostArguments = 1 << 24;
  add_argument(*app_, names, help, std::move(add))
      ->type_name(placeholder + "...")
      ->group(group_)
      ->expected(1, kMostArguments)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void Options::operands(const std::string& placeholder, const std::string& help, Setter add) const {
  // CLI11 splits an operand such as [a,b] if the option allows extra arguments. One that expects
  // very many takes them all as they are.
  add_argument(*app_, placeholder, help, std::move(add))
      ->type_name(placeholder)
      ->expected(CLI::detail::expected_max_vector_size - 1, CLI::detail::expected_max_vector_size)
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void Options::footer(const std::string& text) const { app_->footer(text); }

bool is_command(std::string_view word) {
  return std::ranges::count(command_entries(), word, &CommandEntry::name) > 0;
}

bool add_command(const CommandEntry& entry) {
  command_entries().push_back(entry);
  return true;
}

CommandLine::CommandLine()
    : app_(std::make_unique<CLI::App>(
          "Shows where running programs spend their time, or are stuck.", "hotstack")) {
  app_->formatter(std::make_shared<PlainHelp>());
  app_->set_help_flag("-h,--help", "Print this help");
  app_->set_version_flag("--version", kVersionLine, "Print the version");
  app_->require_subcommand(0, 1);
  std::vector<CommandEntry> entries = command_entries();
  std::ranges::sort(entries, {}, place_in_help);
  for (const CommandEntry& entry : entries) {
    CLI::App* command = app_->add_subcommand(std::string(entry.name), std::string(entry.summary));
    command->group(entry.summary.empty() ? "" : "Commands");
    command->set_version_flag("--version", kVersionLine, "Print the version");
    Options(*command, "Options")
        .flag("-v,--verbose", "Say which files, runtimes and methods were tried",
              [] { verbose_sink() = complain; });
    Command& made = *commands_.emplace_back(entry.name, entry.make()).second;
    made.declare({*command, "Options"});
    if (made.program() != nullptr) command->formatter(std::make_shared<PlainHelp>(" | -- CMD..."));
  }
  // Set last, or the commands would inherit it.
  app_->footer(
      "record is the default command:\n"
      "  hotstack 1234              sample process 1234 for 5 seconds\n"
      "  hotstack -- make -j8       start a program and sample it until it ends\n"
      "hotstack COMMAND --help lists the options of a command.");
}

CommandLine::~CommandLine() = default;

Command* CommandLine::find(std::string_view name) const {
  for (const auto& [known, command] : commands_) {
    if (known == name) return command.get();
  }
  return nullptr;
}

void CommandLine::refuse_unknown_option(const std::string& name, bool has_pid) const {
  const std::vector<std::string> unknown = app_->remaining(true);
  Command* command = find(name);
  if (command == nullptr || unknown.empty() || !unknown[0].starts_with('-')) return;
  const std::string& option = unknown[0];
  if (option == "--")
    throw UsageError(fmt::format("{} starts no program; probe, record and watch do", name));
  const CLI::App* record = app_->get_subcommand(std::string(kDefaultCommand));
  std::string hint;
  if (command->program() != nullptr && !option.starts_with("--") && !has_pid)
    hint = "put -- before a program to start, or ";
  std::vector<std::string> owners;
  for (const CLI::App* other : std::as_const(*app_).get_subcommands({})) {
    if (!other->get_group().empty() && other->get_option_no_throw(option) != nullptr)
      owners.push_back(other->get_name());
  }
  if (!owners.empty() && hint.empty())
    hint = fmt::format("it belongs to {}; ", fmt::join(owners, ", "));
  for (const CLI::Option* own : std::as_const(*app_->get_subcommand(name)).get_options()) {
    for (const std::string& meant : own->get_lnames()) {
      if (owners.empty() && is_typo_of(option, "--" + meant))
        hint = fmt::format("use --{}, or ", meant);
    }
  }
  if (!command->unlike_record().empty() && record->get_option_no_throw(option) != nullptr) {
    hint = command->unlike_record();
  }
  throw UsageError(
      fmt::format("{0} has no option {1}; {2}see hotstack {0} --help", name, option, hint));
}

int CommandLine::run(std::vector<std::string> arguments) {
  if (arguments.empty()) {
    throw UsageError("say what to sample: hotstack PID, or hotstack -- CMD; see hotstack --help");
  }
  if (arguments[0] == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  const bool general =
      arguments[0] == "-h" || arguments[0] == "--help" || arguments[0] == "--version";
  if (!general && find(arguments[0]) == nullptr) {
    refuse_misspelt_command(arguments[0]);
    arguments.emplace(arguments.begin(), kDefaultCommand);
  }
  const std::string name = arguments[0];
  Command* command = find(name);
  const auto dashes = std::ranges::find(arguments, "--");
  if (command != nullptr && command->program() != nullptr && dashes != arguments.end()) {
    command->program()->assign(dashes + 1, arguments.end());
    if (command->program()->empty()) throw UsageError("-- needs a program to start after it");
    arguments.erase(dashes, arguments.end());
  }

  const bool has_pid = arguments.size() > 1 && parse_integer<pid_t>(arguments[1]);
  std::ranges::reverse(arguments);  // as CLI11 takes them
  try {
    app_->parse(arguments);
  } catch (const UsageError& error) {
    // The value of an unknown option is taken for an operand, and found wrong first.
    const bool about_option = std::string_view(error.what()).starts_with('-');
    if (!about_option) refuse_unknown_option(name, has_pid);
    throw;
  } catch (const CLI::CallForHelp&) {
    print(app_->help());
    return 0;
  } catch (const CLI::CallForVersion&) {
    print(fmt::format("{}\n", kVersionLine));
    return 0;
  } catch (const CLI::ArgumentMismatch& error) {
    const std::string_view text = error.what();
    throw UsageError(
        fmt::format("{} {}; see hotstack {} --help", text.substr(0, text.find_first_of(": ")),
                    text.ends_with("missing") ? "needs a value" : "takes no such value", name));
  } catch (const CLI::ParseError& error) {
    refuse_unknown_option(name, has_pid);
    throw UsageError(fmt::format("{}; see hotstack {} --help", error.what(), name));
  }
  if (command == nullptr) throw UsageError("name a command; see hotstack --help");
  return command->run();
}

}  // namespace hotstack
