#pragma once

#include "formats/text/page.h"

namespace hotstack {

// What language runtimes told of their threads: a paragraph for each activity, such as holding
// the GIL, with the threads that were found at it. It tells of the threads that have samples in
// `shown`, a view of `profile`, and its shares are of all their time.
void print_notes(const Profile& profile, const Profile& shown, TextPage& page);

}  // namespace hotstack
