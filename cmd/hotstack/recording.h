#pragma once

#include <string>
#include <vector>

#include "options/output_options.h"
#include "profile/views/view.h"
#include "record/front/recorder.h"
#include "target/selection.h"
#include "via.h"

namespace hotstack {

// What `record` and `dump` both do: select, sample until a limit or a signal, and write.
struct Recording {
  Selection selection;
  RecordOptions options;
  View view;
  Outputs outputs;
  Via via;

  // Returns the exit status.
  int run();
};

// The recorder's profile, with `warnings` and the failures among its warnings.
Profile profile_of(const Recorder& recorder, const std::vector<std::string>& warnings);
// Throws, with the reasons, if no stack at all could be had.
void require_stacks(const Recorder& recorder, const Profile& profile);

}  // namespace hotstack
