#include "symbolize/jit/perf_map_home.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "os/keyed_text.h"
#include "os/parse.h"

namespace hotstack {

PerfMapHome::PerfMapHome(const ProcDir& process, pid_t tid) {
  const std::string text = process.read("status").value_or("");
  const auto status = parse_status(text);
  const auto stat = parse_stat(process.read("stat").value_or(""));
  auto root = process.open_file(fmt::format("task/{}/root", tid), O_PATH | O_DIRECTORY);
  if (!status || !stat || !root) return;

  root_ = std::make_shared<const RootDir>(std::move(*root));
  path_ = fmt::format("/tmp/perf-{}.map",
                      status->inner_id() != 0 ? status->inner_id() : status->process);
  for (std::string_view ids = line_after(text, "Uid:");
       const auto id = parse_integer<uid_t>(take_word(ids));) {
    owners_.push_back(*id);
  }
  const Nanos booted =
      read_clock(CLOCK_REALTIME).value_or(Nanos{}) - read_clock(CLOCK_BOOTTIME).value_or(Nanos{});
  started_ = booted + std::chrono::milliseconds(stat->start_ticks * 1000 / sysconf(_SC_CLK_TCK));
}

PerfMapHome::Opened PerfMapHome::open() const {
  // Some filesystems keep whole seconds.
  constexpr auto kSlack = std::chrono::seconds(2);
  if (!root_) return {};
  auto file = root_->open_regular(path_);
  struct stat info {};
  if (!file && file.error().refused()) return {.refusal = path_ + " cannot be read by this user"};
  if (!file || fstat(file->get(), &info) != 0) return {};
  // Anyone can write to /tmp, and nobody removes old maps, though in a container ids repeat.
  if (std::ranges::count(owners_, info.st_uid) == 0) {
    return {.refusal = path_ + " belongs to another user"};
  }
  if (info.st_mtim.tv_sec < std::chrono::floor<std::chrono::seconds>(started_ - kSlack).count()) {
    return {.refusal = path_ + " is older than the process"};
  }
  return {std::make_shared<const Fd>(std::move(*file))};
}

}  // namespace hotstack
