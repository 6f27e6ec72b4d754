// Learns rules in the manner of RIPPER (Cohen, 1995): grow one on two thirds of the rows, prune it
// on the rest, set aside what it covers, and go on while a rule saves more bits than it costs.
#pragma once

#include <vector>

#include "analyze/rules/search.h"

namespace hotstack::rules {

// Rules that cover bad rows among `rows`, the one with the most evidence first. The same rows give
// the same rules.
std::vector<Rule> learn(const Search& search, const Rows& rows);

// The rows that were covered by rules learned without them, in a five-fold cross-validation.
Tally covered_when_held_out(const Search& search, const Rows& rows);

// The bits that `rule` explains among `rows`, less its cost. With b left, the chance that random
// labels give any rule as good is about 2^-b.
double surplus(const Search& search, const Rule& rule, const Rows& rows);

}  // namespace hotstack::rules
