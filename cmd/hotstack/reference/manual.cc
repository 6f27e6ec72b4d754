#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "reference/reference.h"

namespace hotstack {
namespace {

constexpr std::string_view kManualDescription = R"(.SH DESCRIPTION
.B hotstack
samples the stacks of running processes, their sleeping threads included, and shows where they
spend their time or are stuck.
The target needs no preparation, and may be in a container.
Without a command,
.B record
is meant.
)";

constexpr std::string_view kManualEnd = R"(.SH EXIT STATUS
.TP
.B 0
There is a result, perhaps with warnings.
.TP
.B 1
No stack could be had, or a file could not be read or written.
For
.BR doctor :
something would stop a profile.
.TP
.B 2
Wrong usage.
.PP
With \fB\-\-\fR \fICMD\fR the status is that of \fICMD\fR, or 128 plus its signal.
.SH ENVIRONMENT
.TP
.BR DOCKER_HOST ", " CONTAINER_HOST
Where Docker and podman are asked for the names of containers.
.TP
.B NO_COLOR
Turns colour off.
.SH EXAMPLES
.EX
hotstack 1234
hotstack \-\-container web \-\-hottest
hotstack \-o build.folded \-\- make \-j8
hotstack doctor 1234
.EE
.SH SEE ALSO
.BR perf (1),
.BR ptrace (2)
)";

// One line of text that roff prints as it is.
std::string roff(std::string_view text) {
  std::string escaped = text.starts_with('.') || text.starts_with('\'') ? "\\&" : "";
  for (const char c : text) {
    switch (c) {
      case '\\':
        escaped += "\\e";
        break;
      case '-':
        escaped += "\\-";
        break;
      case '|':
        escaped += "|\\:";
        break;  // a long list of choices may break here
      case '\n':
        escaped += ' ';
        break;
      default:
        escaped += c;
    }
  }
  return escaped;
}

std::string manual_entry(const OptionReference& option) {
  std::string text =
      fmt::format(".TP\n\\fB{}\\fR", roff(fmt::format("{}", fmt::join(option.names, ", "))));
  if (!option.placeholder.empty()) text += fmt::format(" \\fI{}\\fR", roff(option.placeholder));
  return fmt::format("{}\n{}\n", text, roff(option.help));
}

std::string manual_synopsis(const Reference& commands) {
  std::string text = ".SH SYNOPSIS\n.nf\n";
  for (const CommandReference& command : commands) {
    const bool optional = &command == &commands.front();
    const std::string start = fmt::format("\\fBhotstack\\fR {}\\fB{}\\fR{} [\\fIOPTION\\fR...]",
                                          optional ? "[" : "", command.name, optional ? "]" : "");
    text += start +
            (command.operand.empty() ? "\n" : fmt::format(" [\\fI{}\\fR...]\n", command.operand));
    if (command.starts_program) text += start + " \\fB\\-\\-\\fR \\fICMD\\fR...\n";
  }
  return text + ".fi\n";
}

}  // namespace

std::string manual_page(const Reference& commands) {
  std::string page =
      ".TH HOTSTACK 1 \"\" \"hotstack " HOTSTACK_VERSION
      "\" \"User Commands\"\n.nh\n.ad l\n"
      ".SH NAME\nhotstack \\- show where running programs spend their time, or are stuck\n";
  page += manual_synopsis(commands);
  page += kManualDescription;
  // A group of options that an earlier command has in the very same form is only referred to.
  std::map<std::string, std::string> first_with;
  for (const CommandReference& command : commands) {
    page += fmt::format(".SH \"COMMAND: {}\"\n{}.\n", command.name, roff(command.summary));
    if (!command.operand.empty())
      page += fmt::format(".TP\n.I {}\n{}\n", command.operand, roff(command.operand_help));
    std::vector<std::string> groups;
    std::map<std::string, std::string> entries;
    for (const OptionReference& option : command.options) {
      if (!entries.contains(option.group)) groups.push_back(option.group);
      entries[option.group] += manual_entry(option);
    }
    for (const std::string& group : groups) {
      const auto [first, is_new] = first_with.emplace(entries[group], command.name);
      page +=
          fmt::format(".SS {}\n{}", roff(group),
                      is_new ? entries[group] : fmt::format("As for \\fB{}\\fR.\n", first->second));
    }
  }
  return page += kManualEnd;
}

}  // namespace hotstack
