#include "analyze/rules/explain.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analyze/rules/attributes.h"
#include "analyze/rules/learner.h"

namespace hotstack::rules {
namespace {

// With fewer on either side, holding one out leaves nothing to learn from.
constexpr uint32_t kFewest = 3;
constexpr size_t kMostLabels = 8;
constexpr double kMostChance = 0.01;

Statement state(const Table& table, const Condition& condition) {
  const Attribute& attribute = table[condition.attribute];
  if (attribute.unit == Unit::text) {
    return {attribute.name, condition.test, attribute.texts[condition.code]};
  }
  const bool from_floor = condition.test == Test::at_least && !attribute.floors.empty();
  const uint64_t number = (from_floor ? attribute.floors : attribute.numbers)[condition.code];
  Statement statement{attribute.name, condition.test, number_words(number, attribute.unit)};
  if (number == kUnlimited) {
    statement.test = Test::equal;
  } else {
    statement.number = number;
  }
  return statement;
}

// For each attribute but `except` that can, the condition that selects just `chosen` from `rows`.
std::vector<Statement> separators(const Table& table, const Rows& rows, const Rows& chosen,
                                  std::optional<uint32_t> except) {
  if (table.empty()) return {};
  std::vector<uint8_t> marks(table[0].codes.size());
  for (const uint32_t row : chosen) marks[row] = 1;
  const Search search(table, marks);
  std::vector<Statement> statements;
  for (uint32_t attribute = 0; attribute < table.size(); ++attribute) {
    const auto found = search.best_on(attribute, rows, Search::Merit::evidence);
    if (found && attribute != except && search.covered({found->condition}, rows) == chosen) {
      statements.push_back(state(table, found->condition));
    }
  }
  return statements;
}

class Explainer {
 public:
  Explainer(const Profile& profile, const Labels& labels)
      : profile_(profile), labels_(labels), table_(attributes_of(profile, labels.processes)) {
    for (uint32_t row = 0; row < labels.troubles.size(); ++row) {
      (labels.troubles[row].empty() ? good_ : by_trouble_[labels.troubles[row]]).push_back(row);
    }
  }

  const Table& table() const { return table_; }
  uint32_t good() const { return good_.size(); }

  // Troubles that have no rule each may still have one together.
  std::vector<Account> accounts() const {
    std::vector<std::pair<std::string_view, Rows>> troubles(by_trouble_.begin(), by_trouble_.end());
    std::ranges::stable_sort(troubles, std::greater(), [](auto& one) { return one.second.size(); });
    std::vector<Account> accounts;
    Rows pooled;
    size_t kinds = 0;
    for (const auto& [label, rows] : troubles) {
      if (accounts.size() < kMostLabels &&
          accounts.emplace_back(account(label, rows)).verdict == Account::Verdict::rules) {
        continue;
      }
      pooled.insert(pooled.end(), rows.begin(), rows.end());
      ++kinds;
    }
    if ((kinds > 1 || troubles.size() > kMostLabels) && pooled.size() < labels_.processes.size()) {
      accounts.push_back(
          account(kinds == troubles.size() ? "any trouble" : "other trouble", pooled));
    }
    return accounts;
  }

 private:
  Account account(std::string_view label, const Rows& bad) const {
    std::vector<uint8_t> marks(labels_.processes.size());
    for (const uint32_t row : bad) marks[row] = 1;
    // Another trouble may have the same cause, so it is the comparison only for want of good rows.
    Rows rows;
    for (uint32_t row = 0; row < marks.size(); ++row) {
      if (marks[row] != 0 || labels_.troubles[row].empty() || good() < kFewest) rows.push_back(row);
    }
    const Search search(table_, marks);
    Account account{.label = std::string(label), .rows = search.tally(rows)};
    account.unexplained = account.rows.bad;
    if (account.majority_errors() < kFewest) {
      account.verdict = Account::Verdict::too_few;
      Rows chosen = bad;
      std::ranges::sort(chosen);
      account.distinctions = separators(table_, rows, chosen, std::nullopt);
      return account;
    }

    const Tally held_out = covered_when_held_out(search, rows);
    account.held_out_errors = held_out.good + account.rows.bad - held_out.bad;
    account.chance = search.chance(held_out, account.rows);
    // Each label is another try at luck.
    const double most =
        kMostChance / static_cast<double>(std::min(by_trouble_.size(), kMostLabels));
    if (account.chance > most) return account;
    // A pattern that chance has put into the whole sample is in the held-out rows too.
    const std::vector<Rule> rules = learn(search, rows);
    if (rules.empty() || surplus(search, rules[0], rows) < -std::log2(most)) return account;

    account.verdict = Account::Verdict::rules;
    for (const Rule& rule : rules) account.rules.push_back(state_rule(search, rule, rows));
    account.unexplained = search.tally(search.uncovered(rules, rows)).bad;
    return account;
  }

  StatedRule state_rule(const Search& search, Rule rule, const Rows& rows) const {
    std::ranges::sort(rule, {}, &Condition::attribute);
    const Rows covered = search.covered(rule, rows);
    StatedRule stated{.covered = search.tally(covered)};
    for (size_t i = 0; i < rule.size(); ++i) {
      Rule others = rule;
      others.erase(others.begin() + i);
      stated.conditions.push_back(
          {state(table_, rule[i]),
           separators(table_, search.covered(others, rows), covered, rule[i].attribute)});
    }
    std::set<std::string_view> hosts;
    for (const uint32_t row : covered) {
      const std::string& host = profile_.processes[labels_.processes[row]].host;
      if (search.is_bad(row) && !host.empty()) hosts.insert(host);
    }
    stated.hosts.assign(hosts.begin(), hosts.end());
    return stated;
  }

  const Profile& profile_;
  const Labels& labels_;
  const Table table_;
  Rows good_;
  std::map<std::string_view, Rows> by_trouble_;
};

}  // namespace

std::string Statement::words() const {
  constexpr std::string_view kSigns[] = {"=", "≠", "≤", "≥"};
  return fmt::format("{} {} {}", attribute, kSigns[static_cast<size_t>(test)], value);
}

Explanation explain(const Profile& profile, std::span<const Given> given) {
  const Labels labels = label_processes(profile, given);
  const Explainer explainer(profile, labels);
  const auto count = static_cast<uint32_t>(labels.processes.size());
  Explanation explanation{.rows = {count - explainer.good(), explainer.good()},
                          .repeats = labels.repeats,
                          .bystanders = labels.bystanders,
                          .accounts = explainer.accounts()};
  for (const uint32_t index : labels.processes) {
    if (!profile.processes[index].facts.setup.known()) ++explanation.without_setup;
  }
  for (const Attribute& one : explainer.table()) explanation.attributes.push_back(one.name);
  return explanation;
}

}  // namespace hotstack::rules
