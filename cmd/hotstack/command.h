#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace CLI {
class App;
}

namespace hotstack {

// Declares the options of one command. It stands before CLI11, which takes many seconds to compile
// in each file that includes it. `names` reads "-o,--output".
class Options {
 public:
  // Receives one argument. A UsageError from it is reported with the option's name.
  using Setter = std::function<void(const std::string&)>;

  Options(CLI::App& app, std::string group) : app_(&app), group_(std::move(group)) {}

  // The same command, under another heading of its help.
  Options group(std::string heading) const { return {*app_, std::move(heading)}; }

  void flag(const std::string& names, const std::string& help, std::function<void()> set) const;
  void flag(const std::string& names, const std::string& help, bool& value) const;
  // Given twice, the last one counts.
  void value(const std::string& names, const std::string& placeholder, const std::string& help,
             Setter set) const;
  // As value(), for one of `choices`. The placeholder lists them as a|b|c.
  void choice(const std::string& names, const std::vector<std::string>& choices,
              const std::string& help, Setter set) const;
  // May be repeated; `add` is called for each.
  void values(const std::string& names, const std::string& placeholder, const std::string& help,
              Setter add) const;
  // As values(), but it takes all the arguments up to the next option, as a shell's * gives them.
  void list(const std::string& names, const std::string& placeholder, const std::string& help,
            Setter add) const;
  // The arguments that belong to no option; `add` is called for each.
  void operands(const std::string& placeholder, const std::string& help, Setter add) const;
  // Refuses `option` without `other`. Both have been declared.
  void needs(const std::string& option, const std::string& other) const;
  // Text to end the command's help, such as examples.
  void footer(const std::string& text) const;

 private:
  CLI::App* app_;
  std::string group_;
};

// One command of hotstack. Constructing it and declaring its options must do nothing else: that
// happens for every command on every run.
class Command {
 public:
  virtual ~Command() = default;

  virtual void declare(const Options& options) = 0;
  // Where the words after `--` go, for a command that starts a program. Otherwise they are
  // operands.
  virtual std::vector<std::string>* program() { return nullptr; }
  // What to tell someone who gives it an option that only `record` has. It ends in ", or ".
  virtual std::string_view unlike_record() const { return ""; }
  // Returns the exit status, or throws Error.
  virtual int run() = 0;
};

struct CommandEntry {
  std::string_view name;
  std::string_view summary;  // empty: the command is left out of the help
  std::unique_ptr<Command> (*make)();
};

// Each command's file adds it to the program:
//   const bool kDumpAdded = add_command<Dump>("dump", "Print every thread's stack once");
bool add_command(const CommandEntry& entry);
bool is_command(std::string_view word);

template <class T>
bool add_command(std::string_view name, std::string_view summary) {
  return add_command({name, summary, [] { return std::unique_ptr<Command>(new T); }});
}

// Every command with its options, for parsing and for generating the manual and the completions.
class CommandLine {
 public:
  CommandLine();
  ~CommandLine();

  CLI::App& app() const { return *app_; }
  Command* find(std::string_view name) const;
  // Parses the arguments after the program's name and runs the command. Returns the exit status.
  int run(std::vector<std::string> arguments);

 private:
  // Throws if the parse of the command `name` left one over.
  void refuse_unknown_option(const std::string& name, bool has_pid) const;

  std::vector<std::pair<std::string_view, std::unique_ptr<Command>>> commands_;
  std::unique_ptr<CLI::App> app_;
};

}  // namespace hotstack
