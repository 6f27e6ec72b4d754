#include "via.h"

#include <fmt/format.h>
#include <unistd.h>

#include <sstream>

#include "formats/gzip.h"
#include "formats/json/json.h"
#include "hosts/host_list.h"
#include "options/values.h"
#include "os/parse.h"
#include "target/selection.h"

namespace hotstack {
namespace {

constexpr Nanos kViaTimeout = std::chrono::seconds(60);

std::optional<LetterWriter>& asker() {
  static std::optional<LetterWriter> writer;
  return writer;
}

// Its operand is the asking hotstack's arguments. In hexadecimal they arrive the same whether the
// launcher hands them to a shell, as ssh does, or not.
class AnswerCommand : public Command {
 public:
  void declare(const Options& options) override {
    options.operands("REQUEST", "Made by --via",
                     [this](const std::string& hex) { request_ = hex; });
  }

  // A failure is an answer too. A status other than 0 would make srun and mpirun end the others.
  int run() override {
    const std::optional<std::string> request = bytes_of_hex(request_);
    if (!request || request->empty() || asker()) throw UsageError("only --via runs this command");
    std::vector<std::string> arguments;
    for (std::string_view rest = *request; !rest.empty();) {
      arguments.emplace_back(take_until(rest, '\0'));
    }
    LetterWriter& writer = asker().emplace(STDOUT_FILENO);
    writer.send(LetterKind::hello, own_hello());
    try {
      CommandLine().run(std::move(arguments));
    } catch (const NoSuchRank& error) {
      writer.send(LetterKind::no_rank, error.what());
    } catch (const std::exception& error) {
      writer.send(LetterKind::failure, error.what());
    }
    return 0;
  }

 private:
  std::string request_;
};

const bool kAnswerAdded = add_command<AnswerCommand>("answer", "");

}  // namespace

void Via::declare(const Options& options) {
  const Options group = options.group("Hosts");
  group.values("--via", "LAUNCHER",
               "Run on each host that this reaches, as 'pdsh -w n[1-4]', and merge",
               [this](const std::string& launcher) {
                 if (trim(launcher).empty()) throw UsageError("the launcher is empty");
                 plan_.launchers.push_back(launcher);
               });
  group.value("--hosts", "LIST", "The hosts that must answer; each in turn is the {} of --via",
              [this](const std::string& list) { plan_.hosts = expand_hosts(list); });
  group.value("--via-program", "FILE", "hotstack on those hosts (default: the same path as here)",
              [this](const std::string& path) { program_ = path; });
  group.value("--via-timeout", "TIME", "How long hosts may be silent, beyond -d (default: 60)",
              [this](const std::string& text) { timeout_ = parse_positive_duration(text); });
}

bool Via::asks() const {
  if (plan_.launchers.empty() && (!plan_.hosts.empty() || !program_.empty() || timeout_)) {
    throw UsageError("--hosts, --via-program and --via-timeout need --via, as --via 'ssh {}'");
  }
  return !plan_.launchers.empty() && !answers();
}

GatherPlan Via::plan(Nanos sampling_time) const {
  const Result<ProcDir> self = ProcDir::open(getpid());
  const std::string words = self ? self->read("cmdline").value_or("") : "";
  if (words.empty()) throw Error("--via needs /proc, to read hotstack's own arguments");
  const std::string program = program_.empty() ? self->read_link("exe").value_or("") : program_;
  if (!is_plain_word(program)) {
    throw UsageError(
        fmt::format("launchers differ on how to quote '{}'; give --via-program a path without "
                    "special characters",
                    program));
  }
  GatherPlan plan = plan_;
  plan.command = {program, "answer", hex_of_bytes(words.substr(words.find('\0') + 1))};
  plan.patience = sampling_time + timeout_.value_or(kViaTimeout);
  return plan;
}

bool Via::answers() { return asker().has_value(); }

void Via::send(Profile profile) {
  // The ranks that this host lacks may be on another.
  std::erase_if(profile.warnings, [](const std::string& warning) {
    return warning.starts_with(missing_ranks_warning({}));
  });
  std::ostringstream packed;
  write_gzipped(packed, [&](std::ostream& out) { write_json(profile, {}, {}, out); });
  asker()->send(LetterKind::profile, packed.str());
}

}  // namespace hotstack
