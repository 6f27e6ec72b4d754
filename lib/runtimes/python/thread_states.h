#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runtimes/python/layout.h"

namespace hotstack::python {

// A PyThreadState. A thread has one for each interpreter that it has entered.
struct State {
  Address address;
  Address interpreter;
  Address gil;
  pid_t tid = 0;  // as the process knows it
  Address ident;  // its pthread_t, by which Python knows it

  bool operator==(const State&) const = default;
};

// By the id that the process knows.
using StatesByThread = std::map<pid_t, std::vector<State>>;

// Whether `bytes`, read at its address, are still that state.
bool is_current(const Layout& layout, const State& state, std::string_view bytes);

// Gives that many bytes, or fewer.
using ReadBytes = std::function<std::string(Address, size_t)>;

// The states in each interpreter's list, newest first: up to `most` of each, and no further than
// that of thread `until`. The lists may change meanwhile, so a state is checked at each use.
std::vector<State> list_states(const Layout& layout, const ReadBytes& read, size_t most,
                               pid_t until = 0);

}  // namespace hotstack::python
