// What grew and what shrank from one profile to another.
#pragma once

#include "formats/format.h"

namespace hotstack {

void write_text_diff(const Comparison& comparison, const View& view, const Screen& screen,
                     std::ostream& out);
void write_svg_diff(const Comparison& comparison, const View& view, const Screen& screen,
                    std::ostream& out);
// The flame graph above the text.
void write_html_diff(const Comparison& comparison, const View& view, const Screen& screen,
                     std::ostream& out);

}  // namespace hotstack
