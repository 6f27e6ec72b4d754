#include "analyze/rules/learner.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace hotstack::rules {
namespace {

constexpr size_t kMostConditions = 4;
constexpr size_t kMostRules = 16;
constexpr size_t kFolds = 5;

// Deals the rows out at random, so that each hand gets its share of the bad ones.
std::vector<Rows> deal(const Search& search, Rows rows, size_t count) {
  std::mt19937 random(rows.size());
  std::ranges::shuffle(rows, random);
  std::stable_partition(rows.begin(), rows.end(), [&](uint32_t row) { return search.is_bad(row); });
  std::vector<Rows> hands(count);
  for (size_t i = 0; i < rows.size(); ++i) hands[i % count].push_back(rows[i]);
  for (Rows& hand : hands) std::ranges::sort(hand);
  return hands;
}

Rows without(const Rows& rows, const Rows& part) {
  Rows rest;
  std::ranges::set_difference(rows, part, std::back_inserter(rest));
  return rest;
}

// The bits that it takes to state how many of the covered rows are bad.
double overhead(const Rows& rows) { return 0.5 * std::log2(rows.size() + 1); }

Rule grow(const Search& search, Rows rows) {
  Rule rule;
  while (rule.size() < kMostConditions) {
    const auto found = search.best(rows, Search::Merit::foil_gain);
    if (!found) break;
    rule.push_back(found->condition);
    rows = search.covered({found->condition}, std::move(rows));
  }
  return rule;
}

// Keeps the start of `rule` that does best on rows which it was not grown on.
Rule prune(const Search& search, Rule rule, Rows rows) {
  const Tally whole = search.tally(rows);
  size_t length = 0;
  double most = 0;
  for (size_t i = 0; i < rule.size(); ++i) {
    rows = search.covered({rule[i]}, std::move(rows));
    const double evidence = search.evidence(search.tally(rows), whole);
    if (evidence <= most) continue;
    most = evidence;
    length = i + 1;
  }
  rule.resize(length);
  return rule;
}

std::optional<Condition> worthwhile_condition(const Search& search, const Rows& rows) {
  const auto found = search.best(rows, Search::Merit::evidence);
  if (!found || found->net() <= overhead(rows)) return std::nullopt;
  return found->condition;
}

// A condition that was chosen early, on a part of the rows, is often a little off. This chooses
// each again in the light of the others, and keeps only those that pay for themselves.
Rule revise(const Search& search, Rule rule, const Rows& rows) {
  constexpr int kMostRounds = 4;
  for (int round = 1;; ++round) {
    const Rule before = rule;
    for (size_t i = rule.size(); i-- > 0;) {
      rule.erase(rule.begin() + i);
      const auto better = worthwhile_condition(search, search.covered(rule, rows));
      if (better) rule.insert(rule.begin() + i, *better);
    }
    if (round == kMostRounds) return rule;
    if (rule.size() < kMostConditions) {
      const auto more = worthwhile_condition(search, search.covered(rule, rows));
      if (more) rule.push_back(*more);
    }
    if (rule == before) return rule;
  }
}

bool pays(const Search& search, const Rule& rule, const Rows& rows) {
  return !rule.empty() && surplus(search, rule, rows) > overhead(rows);
}

}  // namespace

double surplus(const Search& search, const Rule& rule, const Rows& rows) {
  const Tally part = search.tally(search.covered(rule, rows));
  return search.evidence(part, search.tally(rows)) - search.cost(rule);
}

std::vector<Rule> learn(const Search& search, const Rows& rows) {
  std::vector<Rule> rules;
  for (Rows left = rows; rules.size() < kMostRules;) {
    const Rows pruning = deal(search, left, 3)[0];
    const Rule grown = grow(search, without(left, pruning));
    const Rule rule = revise(search, prune(search, grown, pruning), left);
    if (!pays(search, rule, left)) break;
    rules.push_back(rule);
    left = search.uncovered({rule}, std::move(left));
  }
  // An early rule was shaped by rows that later ones explain better.
  for (size_t i = 0; i + 1 < rules.size();) {
    Rule rule = std::move(rules[i]);
    rules.erase(rules.begin() + i);
    const Rows own = search.uncovered(rules, rows);
    rule = revise(search, std::move(rule), own);
    if (pays(search, rule, own)) rules.insert(rules.begin() + i++, std::move(rule));
  }
  std::ranges::stable_sort(rules, std::greater(),
                           [&](const Rule& rule) { return surplus(search, rule, rows); });
  return rules;
}

Tally covered_when_held_out(const Search& search, const Rows& rows) {
  Tally covered;
  for (const Rows& held_out : deal(search, rows, kFolds)) {
    const std::vector<Rule> rules = learn(search, without(rows, held_out));
    covered += search.tally(held_out) - search.tally(search.uncovered(rules, held_out));
  }
  return covered;
}

}  // namespace hotstack::rules
