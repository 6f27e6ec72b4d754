#include "hosts/gather.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "analyze/words.h"
#include "formats/read/json_reader.h"
#include "hosts/host_list.h"
#include "profile/merge.h"

namespace hotstack {
namespace {

constexpr size_t kMostAtOnce = 128;
constexpr std::string_view kHostSlot = "{}";

std::string with_host(std::string launcher, const std::string& host) {
  for (size_t at = 0; (at = launcher.find(kHostSlot)) != std::string::npos;) {
    launcher.replace(at, kHostSlot.size(), host);
  }
  return launcher;
}

// `node7` for `node7.example.org`; an address stays whole.
std::string short_host(const std::string& name) {
  const bool address = name.find_first_not_of("0123456789.") == std::string::npos;
  return address ? name : name.substr(0, name.find('.'));
}

}  // namespace

Gatherer::Gatherer(GatherPlan plan) : plan_(std::move(plan)) {
  for (const std::string& launcher : plan_.launchers) {
    if (launcher.find(kHostSlot) != std::string::npos) {
      if (plan_.hosts.empty()) throw UsageError("--via has {}: give the hosts for it with --hosts");
      for (const std::string& host : plan_.hosts) {
        waiting_.push_back({with_host(launcher, host), host, {host}});
      }
    } else if (plan_.hosts.empty() || plan_.launchers.size() == 1) {
      waiting_.push_back(
          {launcher, "", plan_.hosts.empty() ? hosts_named_in(launcher) : plan_.hosts});
    } else {
      throw UsageError("with --hosts, give one --via, or put {} for the host into each");
    }
  }
}

void Gatherer::start_more() {
  for (; !waiting_.empty() && running_.size() < kMostAtOnce; waiting_.pop_front()) {
    Query& query = waiting_.front();
    try {
      query.launch = std::make_unique<Launch>(query.launcher, plan_.command);
    } catch (const Error&) {
      // The descriptors or processes that are lacking come free as other launchers end.
      if (running_.empty()) throw;
      return;
    }
    running_.push_back(std::move(query));
  }
}

void Gatherer::pump(int also) {
  start_more();
  std::vector<pollfd> watched = {{also, POLLIN, 0}};
  for (const Query& query : running_) {
    for (const pollfd& stream : query.launch->watched()) watched.push_back(stream);
  }
  poll(watched.data(), watched.size(), 20);
  for (Query& query : running_) {
    query.launch->pump();
    if (query.launch->status()) {
      settle(query);
    } else if (query.silence.empty() &&
               Clock::now() - query.launch->last_heard() > plan_.patience) {
      query.silence = fmt::format("within {} (--via-timeout)", duration_words(plan_.patience));
      query.launch->stop();
    }
  }
  std::erase_if(running_, [](const Query& query) { return query.launch->status().has_value(); });
}

void Gatherer::interrupt() {
  for (Query& query : running_) {
    if (query.silence.empty()) query.silence = "before the interrupt";
    query.launch->stop();
  }
  for (const Query& query : std::exchange(waiting_, {})) {
    note(query.host.empty() ? query.launcher : query.host, "not asked before the interrupt");
  }
}

void Gatherer::settle(Query& query) {
  const std::string how =
      query.silence.empty()
          ? fmt::format("before the launcher ended with status {}", *query.launch->status())
          : query.silence;
  report_missing(query, how);
  for (auto& [sender, answer] : query.launch->answers()) {
    const auto known = std::ranges::find_first_of(answer.names, query.expected);
    const std::string name = !query.host.empty()           ? query.host
                             : known != answer.names.end() ? *known
                             : answer.names.empty()        ? "an unknown host"
                                                           : answer.names[0];
    if (answer.damaged) {
      note(name, "a part of the answer was lost on the way; the launcher must pass on all output");
    } else if (!answer.kind) {
      note(name, "hotstack started, but gave no whole answer " + how);
    } else {
      accept(name, answer);
    }
  }
}

// The hosts from which not even a hello came, and what the launcher has to say.
void Gatherer::report_missing(const Query& query, const std::string& how) {
  const std::map<uint64_t, Answer>& answers = query.launch->answers();
  std::set<std::string> heard;
  std::set<std::string_view> distinct;
  bool all_whole = true;
  for (const auto& [sender, answer] : answers) {
    for (const std::string& name : answer.names) heard.insert(short_host(name));
    distinct.insert(answer.identity);
    all_whole = all_whole && answer.kind;
  }
  std::vector<std::string> unheard;
  std::ranges::copy_if(query.expected, std::back_inserter(unheard),
                       [&](const std::string& host) { return !heard.contains(short_host(host)); });
  const size_t lacking = query.expected.size() - std::min(query.expected.size(), distinct.size());
  const std::deque<std::string>& remarks = query.launch->remarks();
  const bool ended_well = query.silence.empty() && query.launch->status() == 0;

  std::string text;
  if (lacking > 0 && !unheard.empty()) {
    // A host may call itself by a name that the launcher was not given.
    text = fmt::format("{} from {}{} {}", kNoAnswer,
                       unheard.size() > lacking ? fmt::format("{} of ", lacking) : "",
                       list_words(unheard, SIZE_MAX), how);
  } else if (answers.empty()) {
    text = fmt::format("{} through `{}` {}", kNoAnswer, query.launcher, how);
  } else if (!ended_well && query.expected.empty() && all_whole) {
    text = fmt::format("{} answered through `{}` {}; any other is missing",
                       counted(distinct.size(), "host"), query.launcher, how);
  } else if (!remarks.empty() && (query.expected.empty() || !all_whole)) {
    // pdsh and clush tell of a host that failed, and still end with status 0.
    text = fmt::format("`{}` remarked", query.launcher);
  } else {
    return;
  }
  const bool not_found = (query.launch->status() == 127 && remarks.empty()) ||
                         std::ranges::any_of(remarks, [&](auto& line) {
                           return line.find(plan_.command[0]) != std::string::npos;
                         });
  if (!remarks.empty()) text += fmt::format(":\n  {}", fmt::join(remarks, "\n  "));
  if (not_found) text += "\n  if hotstack is not at that path there, name it with --via-program";
  failures_.push_back(std::move(text));
}

void Gatherer::accept(const std::string& name, Answer& answer) {
  ++answered_;
  if (answer.kind == LetterKind::no_rank) {
    without_rank_[name] = answer.bytes;
  } else if (answer.kind != LetterKind::profile) {
    note(name, answer.bytes);
  } else if (identities_.insert(answer.identity).second) {
    answers_.emplace(name, std::move(answer));
  } else {
    note(name, "several hotstacks saw the same processes, and one counts; start one a host");
  }
}

void Gatherer::note(const std::string& host, const std::string& text) {
  std::vector<std::string>& hosts = notes_[text];
  if (hosts.empty() || hosts.back() != host) hosts.push_back(host);
}

Profile Gatherer::finish() && {
  std::optional<Profile> merged;
  std::map<std::string, size_t> uses;  // of each host's own name
  for (const auto& [name, answer] : answers_) ++uses[answer.names.empty() ? "" : answer.names[0]];
  std::map<std::string, size_t> renamed;
  std::map<std::string, std::vector<std::string>> troubles = std::exchange(notes_, {});
  for (auto& [name, answer] : answers_) {
    try {
      Input input = Input::of_bytes("the profile", std::move(answer.bytes));
      Profile profile = read_json(input);
      for (const std::string& warning : std::exchange(profile.warnings, {})) note(name, warning);
      // Hosts of one name would have their pids taken for each other's.
      if (!answer.names.empty() && uses[answer.names[0]] > 1) {
        const size_t number = ++renamed[name];
        const std::string host = number == 1 ? name : fmt::format("{}#{}", name, number);
        for (Process& process : profile.processes) process.host = host;
      }
      merge_into(merged, std::move(profile));
    } catch (const Error& error) {
      troubles[error.what()].push_back(name);
    }
  }
  if (!merged) {
    merged.emplace();
    for (const auto& [host, why] : without_rank_) troubles[why].push_back(host);
  }
  std::vector<std::string>& warnings = merged->warnings;
  warnings.insert(warnings.end(), failures_.begin(), failures_.end());
  // Every host that failed is named, but not each of those that share a warning.
  for (auto* notes : {&troubles, &notes_}) {
    for (auto& [text, hosts] : *notes) {
      std::ranges::sort(hosts);
      warnings.push_back(
          fmt::format("{}: {}", list_words(hosts, notes == &troubles ? SIZE_MAX : 3), text));
    }
  }
  return std::move(*merged);
}

}  // namespace hotstack
