#pragma once

#include <optional>
#include <ostream>

#include "analyze/analyze.h"
#include "formats/format.h"
#include "heap/growth.h"

namespace hotstack::heap {

// All that `hotstack heap` has learned. Its output is a pure function of this.
struct Outcome {
  Report report;
  std::optional<Growth> growth;
  Allocations allocations;
};

// The stacks of the findings are in the profile of the allocations.
Diagnosis diagnose(const Outcome& outcome);

void write_text(const Outcome& outcome, const Screen& screen, std::ostream& out);
void write_json(const Outcome& outcome, std::ostream& out);

// `48 bytes`, `1.2 KiB`.
std::string bytes_words(uint64_t bytes);
// `1,000 blocks`.
std::string blocks_words(uint64_t blocks);
// `40`, `1,032-1,272`.
std::string sizes_words(const Group& group);

}  // namespace hotstack::heap
