#include "runtimes/go/go.h"

#include <fmt/format.h>

#include "runtimes/go/go_table.h"

namespace hotstack {
namespace {

std::unique_ptr<LanguageTable> find_go_table(const ElfFile& file) {
  auto table = GoTable::find(file);
  return table ? std::make_unique<GoTable>(*table) : nullptr;
}

void classify_go(Frame& frame, std::string_view /*module*/) {
  const std::string& name = frame.function;
  if (!frame.file.ends_with(".go") && !(frame.file.ends_with(".s") && name.find('.') != name.npos))
    return;
  const std::string_view top = std::string_view(name).substr(0, name.find_first_of("./"));
  const bool is_standard = frame.file.find(fmt::format("/src/{}/", top)) != std::string::npos ||
                           (top != "main" && frame.file.starts_with(fmt::format("{}/", top)) &&
                            frame.file.find('@') == name.npos);
  if (top == "runtime" || top == "internal" || top == "syscall") {
    frame.collected = true;
    frame.role = name == "runtime.gcBgMarkWorker" || name.starts_with("runtime.gcDrain")
                     ? FrameRole::collector
                 : name == "runtime.schedule" ? FrameRole::scheduler
                                              : FrameRole::runtime;
  } else if (is_standard) {
    frame.role = FrameRole::library;
  } else if (frame.file.find('@') != name.npos) {
    frame.role = FrameRole::package;
  }
}

}  // namespace

const Language kGo{.name = "Go",
                   .find_table = find_go_table,
                   .step = step_by_go_table,
                   .classify = classify_go,
                   .spawning = {.function = "syscall.forkExec"}};

}  // namespace hotstack
