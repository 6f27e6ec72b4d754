#include "reference/reference.h"

#include <CLI/CLI.hpp>

#include "command.h"
#include "console.h"
#include "os/error.h"

namespace hotstack {
namespace {

CommandReference describe_command(const CLI::App& app, Command& command) {
  CommandReference reference{.name = app.get_name(),
                             .summary = app.get_description(),
                             .starts_program = command.program() != nullptr};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group().empty()) continue;
    if (option->get_positional()) {
      reference.operand = option->get_type_name();
      reference.operand_help = option->get_description();
      continue;
    }
    OptionReference& entry = reference.options.emplace_back();
    for (const std::string& name : option->get_snames()) entry.names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) entry.names.push_back("--" + name);
    if (option->get_items_expected_max() > 0) entry.placeholder = option->get_type_name();
    entry.help = option->get_description();
    entry.group = option->get_group();
  }
  return reference;
}

// The build runs this; it is left out of the help.
class PrintReference : public Command {
 public:
  void declare(const Options& options) override {
    options.flag("--man", "The manual page", [this] { write_ = manual_page; });
    options.flag("--bash", "Completion for bash", [this] { write_ = bash_completion; });
    options.flag("--zsh", "Completion for zsh", [this] { write_ = zsh_completion; });
  }

  int run() override {
    if (write_ == nullptr) throw UsageError("reference needs --man, --bash or --zsh");
    const CommandLine line;
    Reference commands;
    for (const CLI::App* app :
         line.app().get_subcommands([](CLI::App* each) { return !each->get_group().empty(); })) {
      commands.push_back(describe_command(*app, *line.find(app->get_name())));
    }
    print(write_(commands));
    return 0;
  }

 private:
  std::string (*write_)(const Reference&) = nullptr;
};

const bool kReferenceAdded = add_command<PrintReference>("reference", "");

}  // namespace
}  // namespace hotstack
