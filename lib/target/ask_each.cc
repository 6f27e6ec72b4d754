#include "target/ask_each.h"

#include <unistd.h>

#include "os/parse.h"
#include "os/tasks/helper.h"

namespace hotstack {

std::vector<std::optional<std::string>> ask_each(
    std::span<const pid_t> pids, const std::function<std::string(const ProcDir&)>& question) {
  std::vector<std::optional<std::string>> answers;
  const Instant deadline =
      Clock::now() + std::chrono::seconds(5) + std::chrono::milliseconds(pids.size());
  while (answers.size() < pids.size() && Clock::now() < deadline) {
    const auto ask_the_rest = [&] {
      for (const pid_t pid : pids.subspan(answers.size())) {
        const auto dir = ProcDir::open(pid);
        const auto live = dir ? dir->through_live_thread() : dir.error();
        write_all(STDOUT_FILENO, (live ? question(*live) : "") + '\n');
      }
      return 0;
    };
    const HelperOutput output =
        run_helper(ask_the_rest, std::chrono::milliseconds(500), deadline - Clock::now());
    for (std::string_view lines = output.bytes; lines.find('\n') != std::string_view::npos;) {
      answers.emplace_back(take_until(lines, '\n'));
    }
    answers.emplace_back();
  }
  answers.resize(pids.size());
  return answers;
}

}  // namespace hotstack
