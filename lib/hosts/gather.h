// Runs one hotstack on each host through a site's launcher, and merges what comes back.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "hosts/launch.h"
#include "profile/profile.h"

namespace hotstack {

// How a warning about silent hosts begins.
inline constexpr std::string_view kNoAnswer = "no answer";

struct GatherPlan {
  std::vector<std::string> launchers;  // shell text; one with `{}` is run once for each host
  std::vector<std::string> hosts;
  std::vector<std::string> command;  // plain words, to follow each launcher
  Nanos patience{};                  // a launcher is ended after so long without an answer's line
};

class Gatherer {
 public:
  // Throws UsageError if `hosts` and `launchers` do not fit together.
  explicit Gatherer(GatherPlan plan);

  // Waits a moment for output or for `also` to be readable, and gets on with the work.
  void pump(int also);
  // Does without the hosts that have yet to answer.
  void interrupt();
  bool finished() const { return running_.empty() && waiting_.empty(); }
  size_t answered() const { return answered_; }

  // The merged profile. Its warnings name the hosts that failed, and why.
  Profile finish() &&;

 private:
  struct Query {
    std::string launcher;
    std::string host;                   // if it is for that one alone
    std::vector<std::string> expected;  // where that is known
    std::unique_ptr<Launch> launch;
    std::string silence;  // how it was given up, if it was
  };

  void start_more();
  void settle(Query& query);
  void report_missing(const Query& query, const std::string& how);
  void accept(const std::string& name, Answer& answer);
  void note(const std::string& host, const std::string& text);

  GatherPlan plan_;
  std::deque<Query> waiting_;
  std::deque<Query> running_;
  size_t answered_ = 0;
  std::set<std::string> identities_;
  std::multimap<std::string, Answer> answers_;  // with a profile, by host, for a stable order
  std::map<std::string, std::vector<std::string>> notes_;  // each with the hosts that it is true of
  std::vector<std::string> failures_;
  std::map<std::string, std::string> without_rank_;  // why, by host
};

}  // namespace hotstack
