#include "analyze/rules/search.h"

#include <algorithm>
#include <cmath>

namespace hotstack::rules {
namespace {

// With more values than this, a number's equality with another is chance.
constexpr uint32_t kFewValues = 16;

bool is_enriched(Tally part, Tally whole) {
  return uint64_t{part.bad} * whole.all() > uint64_t{whole.bad} * part.all();
}

double foil_gain(Tally part, Tally whole) {
  const auto share = [](Tally tally) { return static_cast<double>(tally.bad) / tally.all(); };
  return part.bad * std::log2(share(part) / share(whole));
}

}  // namespace

Search::Search(const Table& table, std::span<const uint8_t> bad) : table_(table), bad_(bad) {
  log_factorials_.push_back(0);
  for (size_t n = 1; n <= bad.size(); ++n) {
    log_factorials_.push_back(log_factorials_.back() + std::log2(n));
  }
}

Tally Search::tally(const Rows& rows) const {
  uint32_t bad = 0;
  for (const uint32_t row : rows) bad += bad_[row];
  return {bad, static_cast<uint32_t>(rows.size()) - bad};
}

Rows Search::covered(const Rule& rule, Rows rows) const {
  for (const Condition& condition : rule) {
    std::erase_if(rows, [&](uint32_t row) { return !condition.holds(table_, row); });
  }
  return rows;
}

Rows Search::uncovered(const std::vector<Rule>& rules, Rows rows) const {
  for (const Rule& rule : rules) {
    std::erase_if(rows, [&](uint32_t row) {
      return std::ranges::all_of(rule, [&](const Condition& c) { return c.holds(table_, row); });
    });
  }
  return rows;
}

double Search::surprise(Tally part, Tally whole) const {
  const auto orders = [&](Tally t) {
    return log_factorials_[t.all()] - log_factorials_[t.bad] - log_factorials_[t.good];
  };
  return orders(whole) - orders(part) - orders(whole - part);
}

double Search::evidence(Tally part, Tally whole) const {
  return is_enriched(part, whole) ? surprise(part, whole) : 0;
}

double Search::chance(Tally part, Tally whole) const {
  double sum = 0;
  for (;; part = {part.bad + 1, part.good - 1}) {
    sum += std::exp2(-surprise(part, whole));
    if (part.good == 0 || part.bad == whole.bad) return std::min(sum, 1.0);
  }
}

double Search::cost_of(uint32_t attribute) const {
  const uint32_t values = table_[attribute].values();
  const double tests = values <= 2 ? 2 : 2.0 * values;
  return std::log2(static_cast<double>(table_.size()) * tests);
}

double Search::cost(const Rule& rule) const {
  double bits = 0;
  for (const Condition& condition : rule) bits += cost_of(condition.attribute);
  return bits;
}

std::optional<Search::Found> Search::best_on(uint32_t attribute, const Rows& rows,
                                             Merit merit) const {
  const Attribute& column = table_[attribute];
  const uint32_t values = column.values();
  counts_.assign(2 * (size_t{values} + 1), 0);
  for (const uint32_t row : rows) ++counts_[2 * column.codes[row] + bad_[row]];
  const auto at = [&](uint32_t code) { return Tally{counts_[2 * code + 1], counts_[2 * code]}; };
  // A crash can be the reason that nothing was recorded, so rows without a value are no evidence.
  Tally whole;
  for (uint32_t code = 0; code < values; ++code) whole += at(code);

  std::optional<Found> best;
  const auto consider = [&](Test test, uint32_t code, Tally part) {
    if (!is_enriched(part, whole)) return;
    const double bits = merit == Merit::evidence ? surprise(part, whole) : foil_gain(part, whole);
    if (!best || bits > best->merit + 1e-9) best = {{attribute, test, code}, bits};
  };
  if (column.unit != Unit::text) {
    Tally below;
    for (uint32_t code = 0; code < values; below += at(code++)) {
      if (at(code).bad == 0) continue;
      consider(Test::at_least, code, whole - below);
      consider(Test::at_most, code, Tally(below) += at(code));
    }
  }
  if (column.unit == Unit::text || (values <= kFewValues && column.floors.empty())) {
    for (uint32_t code = 0; code < values; ++code) consider(Test::equal, code, at(code));
  }
  if (column.unit == Unit::text) {
    for (uint32_t code = 0; code < values; ++code) consider(Test::unequal, code, whole - at(code));
  }
  if (best) best->cost = cost_of(attribute);
  return best;
}

std::optional<Search::Found> Search::best(const Rows& rows, Merit merit) const {
  const Tally whole = tally(rows);
  std::optional<Found> best;
  for (uint32_t attribute = 0; attribute < table_.size() && whole.bad > 0 && whole.good > 0;
       ++attribute) {
    const auto found = best_on(attribute, rows, merit);
    if (found && (!best || found->net() > best->net() + 1e-9)) best = found;
  }
  return best;
}

}  // namespace hotstack::rules
