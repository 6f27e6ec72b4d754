// How a ProfileBuilder puts the values of variables to their frames.
#include <algorithm>

#include "record/front/profile_builder.h"

namespace hotstack {
namespace {

// A language's own table, or its runtime, may tell of other inlined calls than DWARF does.
const message::ScopeValues* scope_of_frame(const std::vector<message::ScopeValues>& scopes,
                                           const std::vector<Frame>& frames, size_t index) {
  if (scopes.size() == frames.size()) return &scopes[index];
  const std::string& function = frames[index].function;
  if (std::ranges::count(scopes, function, &message::ScopeValues::function) == 1)
    return &*std::ranges::find(scopes, function, &message::ScopeValues::function);
  return nullptr;
}

}  // namespace

std::vector<FrameValues> ProfileBuilder::frames_with(
    const std::vector<message::PlaceValues>& places) {
  std::vector<FrameValues> found;
  for (const message::PlaceValues& values : places) {
    const Place& place = places_.at(first_place_ + values.place);
    for (size_t i = 0; i < place.frames.size(); ++i) {
      Frame frame = place.frames[i];
      frame.module = place.module;
      const message::ScopeValues* scope = scope_of_frame(values.scopes, place.frames, i);
      found.push_back({raw_.frames.intern(frame), frame.function,
                       scope != nullptr ? scope->lack : values.lack,
                       scope != nullptr ? scope->variables : std::vector<NamedValue>()});
    }
  }
  return found;
}

void ProfileBuilder::add(const message::ValuesSeen& seen) {
  if (!processes_.contains(seen.process)) return;
  std::vector<StackValues>& stacks = raw_.processes[processes_.at(seen.process)].values;
  std::erase_if(stacks, [&](const StackValues& earlier) {
    return earlier.tid == seen.tid && earlier.task == seen.task;
  });
  stacks.push_back({seen.tid, seen.task, frames_with(seen.places)});
}

}  // namespace hotstack
