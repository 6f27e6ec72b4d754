#pragma once

#include <ostream>

#include "profile/views/view.h"

namespace hotstack {

// The samples as JSON for the page's scripts; web/model.js describes it. `shown` is `whole` under
// `view`.
void write_page_data(const Profile& whole, const Profile& shown, const View& view,
                     std::ostream& out);

}  // namespace hotstack
