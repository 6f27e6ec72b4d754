// What the bad processes of a profile have in common. docs/explain.md states the method.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analyze/rules/labels.h"
#include "analyze/rules/search.h"

namespace hotstack::rules {

// A condition in words, which quote the targets and so may hold any bytes.
struct Statement {
  std::string attribute;
  Test test = Test::equal;
  std::string value;
  std::optional<uint64_t> number;  // exact, where `value` is rounded

  // `open-files limit ≤ 1024`.
  std::string words() const;
};

struct StatedCondition {
  Statement statement;
  std::vector<Statement> alike;  // in its place, each would select the very same processes
};

struct StatedRule {
  std::vector<StatedCondition> conditions;
  Tally covered;
  std::vector<std::string> hosts;  // of the bad processes that it covers
};

// One kind of trouble against the good processes.
struct Account {
  enum class Verdict : uint8_t { rules, no_rule, too_few };

  std::string label;
  Tally rows;
  Verdict verdict = Verdict::no_rule;
  std::vector<StatedRule> rules;
  uint32_t unexplained = 0;  // bad processes that no rule covers
  // Unless they are too few: the rows that rules learned without them got wrong, and the chance
  // that guesses which ignore the attributes would do as well.
  uint32_t held_out_errors = 0;
  double chance = 1;
  // If they are too few: what holds for all the bad processes and for no other.
  std::vector<Statement> distinctions;

  uint32_t majority_errors() const { return std::min(rows.bad, rows.good); }
};

struct Explanation {
  Tally rows;
  size_t repeats = 0;
  size_t bystanders = 0;
  size_t without_setup = 0;
  std::vector<std::string> attributes;  // those in which the processes differ
  std::vector<Account> accounts;        // the commonest trouble first
};

// `given` has an entry for each process.
Explanation explain(const Profile& profile, std::span<const Given> given);

}  // namespace hotstack::rules
