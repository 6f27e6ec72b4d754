#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "values/frame_values.h"
#include "values/text.h"
#include "walk/events.h"
#include "walk/file_namer.h"

namespace hotstack {

// Its functions run on the namer's thread, and own all that they use.
struct ValueOptions {
  size_t most_frames = values::kMostFrames;  // from the innermost
  // Whether the thread has not run since its snapshot. What is read meanwhile is then of a moment
  // at which it had that stack. Without this, such a value is marked as read later.
  std::function<bool()> stands_still;
  // It comes after the places' names. It never comes if the namer's thread gets stuck on the way.
  std::function<void(std::vector<message::PlaceValues>)> done;
};

// All that the namer's thread needs to read the values of one stack.
struct ValueRequest {
  struct Step {
    bool shown = false;
    message::PlaceValues values;    // as far as they are known
    std::optional<FilePlace> code;  // if debug information may tell more
    values::MachineFrame frame;
  };

  std::vector<Step> steps;  // innermost first
  values::StackCopy copy;
  values::StackMemory::PageReader read_pages;
  ValueOptions options;
};

// On the namer's thread.
void answer_values(ValueRequest request, FileNamer& files);

// About the bytes that they take.
size_t size_of_values(const message::PlaceValues& place);

}  // namespace hotstack
