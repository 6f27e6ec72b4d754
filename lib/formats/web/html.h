#pragma once

#include "formats/format.h"

namespace hotstack {

// One page that needs nothing else: findings, timeline, flame graph and table of functions.
void write_html(const Profile& profile, const View& view, const Screen& screen, std::ostream& out);

// The start of a page, up to its body. The page may load nothing.
void write_html_head(std::string_view title, std::ostream& out);

}  // namespace hotstack
