#pragma once

#include <functional>
#include <optional>

#include "runtimes/hotspot/jvm.h"

namespace hotstack::hotspot {

// Notes in a wait the java.lang.Thread that holds its lock, if it can.
using NoteHolder = std::function<void(const Object& thread, RuntimeWait& wait)>;

// The wait of a java.lang.Thread in LockSupport.park, by the object that it gave as its blocker.
std::optional<RuntimeWait> wait_of_parked(Jvm& jvm, const Object& thread, bool timed,
                                          const NoteHolder& note_holder, Evidence& evidence);

}  // namespace hotstack::hotspot
