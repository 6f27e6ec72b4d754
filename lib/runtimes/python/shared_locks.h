// The locks of `multiprocessing`. Each process has an object of its own for one, which tells only
// whether that process holds it.
#pragma once

#include <optional>
#include <span>

#include "runtimes/python/frames.h"
#include "runtimes/python/objects.h"
#include "runtimes/runtime.h"

namespace hotstack::python {

inline constexpr std::string_view kSemLockType = "_multiprocessing.SemLock";

// `calls`, innermost first, sleep on `semlock`. Nothing for a semaphore that counts.
std::optional<RuntimeWait> wait_for_shared_lock(Objects& objects, const StatesByThread& states,
                                                std::span<const Call> calls, Address semlock);

// Those that are held, of the ones that the process's threads have entered or keep in variables.
void tell_shared_locks(Objects& objects, const StatesByThread& states, TaskRoll& roll);

}  // namespace hotstack::python
