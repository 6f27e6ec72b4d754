// What the frames of a thread or task hold: their variables, and the `with` blocks that they are
// in.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtimes/python/frames.h"
#include "runtimes/python/objects.h"

namespace hotstack::python {

// Innermost first. None if they are changing.
std::vector<Call> calls_now(Objects& objects, std::span<const State> states, size_t most);
// The thread of the state that has `value` as its `member`, or none.
std::vector<uint64_t> thread_with(Objects& objects, const StatesByThread& states,
                                  Address State::*member, Address value);

// Whether it is a call of `function`, of any class, in a file whose path ends in `file`.
bool is_call_of(Objects& objects, const Call& call, std::string_view file,
                std::string_view function);
bool is_call_in(Objects& objects, const Call& call, std::string_view file);
// Whether its code uses a global or an attribute of that name.
bool uses_name(Objects& objects, const Call& call, std::string_view name);

// Where the slots of its variables begin.
Address first_variable(const Layout& layout, const Call& call);
Address self_of(Objects& objects, const Call& call);
// The first few dozen.
std::vector<Address> variables_of(Objects& objects, const Call& call);
// The room of its stack of values. A running frame does not tell how much of that is in use.
std::vector<Address> operands_of(Objects& objects, const Call& call);
// The top of that stack, in a suspended frame.
Address awaited_by(Objects& objects, const Call& call);

// Of a coroutine or a generator. Nothing if it runs, or has ended.
std::optional<Call> suspended_call(Objects& objects, Address generator);
bool is_running(Objects& objects, Address coroutine);

// That of a Condition, or of one of `multiprocessing`'s wrappers; else the object itself.
Address lock_within(Objects& objects, Address object);
// Whether its code calls an `acquire`, and has the lock in a variable or an attribute that it uses.
bool may_acquire(Objects& objects, const Call& call, Address lock);
// The objects whose `with` or `async with` block it is in.
std::vector<Address> entered_by(Objects& objects, const Call& call);
// The locks that `calls` have entered, also through a Condition or a `@contextmanager`, without
// those that they may have let go since.
std::vector<Address> locks_held_by(Objects& objects, std::span<const Call> calls);

// `books_lock`, `Account.lock (0x7f10)`, or else `unnamed` with the address. `calls`, innermost
// first, wait for it.
std::string name_of_lock(Objects& objects, std::span<const Call> calls, Address lock,
                         std::string_view unnamed);

}  // namespace hotstack::python
