#pragma once

#include <ostream>
#include <vector>

#include "analyze/analyze.h"
#include "profile/views/view.h"

namespace hotstack {

// What the page has of the text report, in its words: verdict, findings, warnings, notes and waits.
// All is markup, so that it shows where scripts do not run. `shown` is `whole` under `view`.
void write_page_report(const Profile& whole, const Profile& shown, const View& view,
                       const Diagnosis& diagnosis, std::ostream& out);

}  // namespace hotstack
