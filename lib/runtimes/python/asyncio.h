#pragma once

#include <map>
#include <vector>

#include "runtimes/python/objects.h"
#include "runtimes/runtime.h"

namespace hotstack::python {

// The tasks of `asyncio`, each with the chain of coroutines that it awaits.
class Asyncio {
 public:
  void call_roll(const Layout& layout, RuntimeHost& host, TaskRoll& roll);

 private:
  std::vector<Address> list_tasks(Objects& objects);

  ImportedModule tasks_module_{"asyncio.tasks"};
  // A task that the program has named has no number. Ours are far from asyncio's own.
  std::map<Address, uint64_t> given_ids_;
  uint64_t last_given_ = 1'000'000'000;
};

}  // namespace hotstack::python
