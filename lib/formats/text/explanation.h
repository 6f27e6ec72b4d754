#pragma once

#include <ostream>

#include "analyze/rules/explain.h"
#include "formats/format.h"

namespace hotstack {

void write_explanation_text(const rules::Explanation& explanation, const Screen& screen,
                            std::ostream& out);
void write_explanation_json(const rules::Explanation& explanation, std::ostream& out);

}  // namespace hotstack
