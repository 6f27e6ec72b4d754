// The merged tree, for a terminal, Graphviz and the page.
#pragma once

#include "formats/format.h"

namespace hotstack {

void write_tree(const Profile& profile, const View& view, const Screen& screen, std::ostream& out);
void write_dot(const Profile& profile, const View& view, const Screen& screen, std::ostream& out);
// A section of the HTML page, for a profile of several processes.
void write_page_tree(const Profile& profile, const View& view, bool open, std::ostream& out);

}  // namespace hotstack
