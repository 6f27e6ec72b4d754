#include "options/view_options.h"

#include <fmt/format.h>

#include "options/values.h"
#include "os/error.h"
#include "os/parse.h"

namespace hotstack {

void add_view_options(const Options& options, View& view) {
  const Options group = options.group("View");
  const auto add_to = [](std::vector<Pattern>& patterns) {
    return [&patterns](const std::string& expression) { patterns.emplace_back(expression); };
  };
  group.choice("--state", {"running", "waiting", "all"},
               "Keep the samples in this state (default: all)", [&view](const std::string& state) {
                 view.state = state == "running"   ? StateFilter::running
                              : state == "waiting" ? StateFilter::waiting
                                                   : StateFilter::all;
               });
  group.flag("--cpu", "Short for --state running", [&view] {
    if (view.state == StateFilter::waiting) {
      throw UsageError("--cpu means --state running; give either it or --state waiting");
    }
    view.state = StateFilter::running;
  });
  group.flag("-t,--threads", "Split by thread: the thread becomes the root frame", view.by_thread);
  group.values("--thread", "REGEX", "Keep the threads with this name or id", add_to(view.threads));
  group.values("--include", "REGEX", "Keep the stacks with such a frame", add_to(view.include));
  group.values("--exclude", "REGEX", "Drop the stacks with such a frame", add_to(view.exclude));
  group.flag("--lines", "Group by source line", view.lines);
  group.flag("--no-inline", "Leave out inlined frames", [&view] { view.inlined = false; });
  group.flag("--kernel", "Add kernel frames", view.kernel);
  group.values("--prune", "PREFIX", "End classes and merged trees at the first such function",
               [&view](const std::string& prefix) { view.prune.push_back(not_empty(prefix)); });
  group.value("--top", "N", "Show this many stacks in the text; 0 shows all",
              [&view](const std::string& number) {
                view.top = parse_integer<size_t>(number);
                if (!view.top) throw UsageError(fmt::format("'{}' is not a count, as 10", number));
              });
  group.flag("--tasks", "Show goroutines and other tasks in the place of their threads",
             view.tasks);
  group.flag("--reverse", "Merge stacks from the leaf up", view.reverse);
}

}  // namespace hotstack
