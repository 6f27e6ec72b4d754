#include "runtimes/go/go.h"

#include "runtimes/go/go_table.h"

namespace hotstack {
namespace {

std::unique_ptr<LanguageTable> find_go_table(const ElfFile& file) {
  auto table = GoTable::find(file);
  return table ? std::make_unique<GoTable>(*table) : nullptr;
}

}  // namespace

const Language kGo{.name = "Go",
                   .find_table = find_go_table,
                   .step = step_by_go_table,
                   .spawning = {.function = "syscall.forkExec"}};

}  // namespace hotstack
