#pragma once

#include <sys/types.h>

#include <functional>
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

  bool operator==(const State&) const = default;
};

// Gives that many bytes, or fewer.
using ReadBytes = std::function<std::string(Address, size_t)>;

// The states in each interpreter's list, newest first: up to `most` of each, and no further than
// that of thread `until`. The lists may change meanwhile, so a state is checked at each use.
std::vector<State> list_states(const Layout& layout, const ReadBytes& read, size_t most,
                               pid_t until = 0);

}  // namespace hotstack::python
