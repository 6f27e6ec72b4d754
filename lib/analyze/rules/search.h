#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "analyze/rules/table.h"

namespace hotstack::rules {

struct Tally {
  uint32_t bad = 0;
  uint32_t good = 0;

  bool operator==(const Tally&) const = default;
  uint32_t all() const { return bad + good; }
  Tally operator-(Tally part) const { return {bad - part.bad, good - part.good}; }
  Tally& operator+=(Tally more) { return *this = {bad + more.bad, good + more.good}; }
};

// A table with a label for each row: counts rows, weighs counts, and finds single conditions.
// Weights are in bits, so that what a condition explains can be set against what it takes to
// single it out among all that were tried.
class Search {
 public:
  enum class Merit {
    foil_gain,  // favours the purity that more conditions can build on
    evidence,
  };
  struct Found {
    Condition condition;
    double merit = 0;
    double cost = 0;

    double net() const { return merit - cost; }
  };

  // `bad` holds 0 or 1 for each row. Both must outlive this.
  Search(const Table& table, std::span<const uint8_t> bad);

  bool is_bad(uint32_t row) const { return bad_[row] != 0; }
  Tally tally(const Rows& rows) const;
  Rows covered(const Rule& rule, Rows rows) const;
  Rows uncovered(const std::vector<Rule>& rules, Rows rows) const;

  // How unlikely it is that a random `part` of `whole` holds just that many bad rows; 0 unless it
  // holds more than its share.
  double evidence(Tally part, Tally whole) const;
  // The chance that it holds that many or more: Fisher's exact test, one-sided.
  double chance(Tally part, Tally whole) const;
  double cost(const Rule& rule) const;

  // Nothing if no condition raises the share of bad rows.
  std::optional<Found> best(const Rows& rows, Merit merit) const;
  std::optional<Found> best_on(uint32_t attribute, const Rows& rows, Merit merit) const;

 private:
  double surprise(Tally part, Tally whole) const;
  double cost_of(uint32_t attribute) const;

  const Table& table_;
  std::span<const uint8_t> bad_;
  std::vector<double> log_factorials_;
  mutable std::vector<uint32_t> counts_;  // good and bad rows by code; kept to spare allocations
};

}  // namespace hotstack::rules
