#include "os/proc/proc_text.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "os/keyed_text.h"
#include "os/parse.h"

namespace hotstack {
namespace {

constexpr uint64_t kIgnoredByDefault =
    1 << (SIGCHLD - 1) | 1 << (SIGCONT - 1) | 1 << (SIGURG - 1) | 1 << (SIGWINCH - 1);

Nanos from_clock_ticks(uint64_t ticks) {
  static const uint64_t tick = 1'000'000'000 / sysconf(_SC_CLK_TCK);
  return Nanos(std::min<uint64_t>(ticks, INT64_MAX / 4 / tick) * tick);
}

std::optional<uint64_t> parse_hex(std::string_view text) {
  return parse_integer<uint64_t>(text, 16);
}

// `status` writes a newline in a name as \n and a backslash as \\.
std::string unescape_name(std::string_view text) {
  std::string name;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool escape = text[i] == '\\' && i + 1 < text.size();
    if (escape) ++i;
    name += escape && text[i] == 'n' ? '\n' : text[i];
  }
  return name;
}

std::optional<Mapping> parse_mapping(std::string_view line) {
  std::string_view range = take_word(line);
  const std::string_view permissions = take_word(line);
  const auto offset = parse_hex(take_word(line));
  std::string_view device = take_word(line);
  const auto inode = parse_integer<uint64_t>(take_word(line));
  const auto start = parse_hex(take_until(range, '-'));
  const auto end = parse_hex(range);
  const auto high = parse_integer<uint32_t>(take_until(device, ':'), 16);
  const auto low = parse_integer<uint32_t>(device, 16);
  if (!start || !end || *start >= *end || permissions.size() != 4 || !offset || !high || !low ||
      !inode) {
    return std::nullopt;
  }
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  const bool deleted = strip_deleted(line);

  std::string path(line);
  for (size_t at = 0; (at = path.find("\\012", at)) != std::string::npos;)
    path.replace(at, 4, "\n");
  return Mapping{.range = {{*start}, {*end}},
                 .readable = permissions[0] == 'r',
                 .executable = permissions[2] == 'x',
                 .offset = *offset,
                 .device = makedev(*high, *low),
                 .inode = *inode,
                 .path = std::move(path),
                 .deleted = deleted};
}

}  // namespace

bool strip_deleted(std::string_view& path) {
  constexpr std::string_view kDeleted = " (deleted)";
  if (!path.ends_with(kDeleted)) return false;
  path.remove_suffix(kDeleted.size());
  return true;
}

std::optional<ProcStat> parse_stat(std::string_view text) {
  // The name may hold anything, parentheses too, so the fields start after the last one.
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (close == std::string_view::npos || open > close) return std::nullopt;
  std::string_view rest = text.substr(close + 1);
  std::array<std::string_view, 41> fields;  // numbered as in proc(5)
  for (size_t i = 3; i < fields.size(); ++i) fields[i] = take_word(rest);
  if (fields[39].empty()) return std::nullopt;

  const auto number = [&](size_t i) { return parse_integer<uint64_t>(fields[i]).value_or(0); };
  return ProcStat{.name = std::string(text.substr(open + 1, close - open - 1)),
                  .state = fields[3][0],
                  .parent = static_cast<pid_t>(number(4)),
                  .flags = static_cast<uint32_t>(number(9)),
                  .page_faults = number(10) + number(12),
                  .user_time = from_clock_ticks(number(14)),
                  .system_time = from_clock_ticks(number(15)),
                  .start_ticks = number(22),
                  .cpu = parse_integer<uint16_t>(fields[39]).value_or(0),
                  .realtime = fields[18].starts_with('-'),
                  .threads = number(20),
                  .blocked_signals = number(32),
                  .ignored_signals = number(33) | (kIgnoredByDefault & ~number(34))};
}

Nanos age_of(const ProcStat& stat) {
  const Nanos now = read_clock(CLOCK_BOOTTIME).value_or(Nanos{});
  return std::max(now - from_clock_ticks(stat.start_ticks), Nanos{});
}

std::optional<ProcStatus> parse_status(std::string_view text) {
  const auto field = [&](std::string_view key) { return line_after(text, key); };
  const auto process = parse_integer<pid_t>(field("Tgid:"));
  const std::string_view state = field("State:");
  if (!process || state.empty()) return std::nullopt;
  return ProcStatus{.name = unescape_name(field("Name:")),
                    .state = state[0],
                    .process = *process,
                    .parent = parse_integer<pid_t>(field("PPid:")).value_or(0),
                    .tracer = parse_integer<pid_t>(field("TracerPid:")).value_or(0),
                    .namespace_ids = parse_ids(field("NSpid:")),
                    .threads = parse_integer<uint32_t>(field("Threads:")).value_or(0),
                    .has_memory = !field("VmSize:").empty(),
                    .preemptions = parse_integer<uint64_t>(field("nonvoluntary_ctxt_switches:")),
                    .sleeps = number_after(text, "voluntary_ctxt_switches:").value_or(0)};
}

std::optional<Schedstat> parse_schedstat(std::string_view text) {
  const auto cpu_time = parse_integer<int64_t>(take_word(text));
  take_word(text);
  const auto timeslices = parse_integer<uint64_t>(take_word(text));
  if (!cpu_time || *cpu_time < 0 || !timeslices) return std::nullopt;
  return Schedstat{Nanos(*cpu_time), *timeslices};
}

std::optional<ProcIo> parse_io(std::string_view text) {
  if (!number_after(text, "rchar:")) return std::nullopt;
  const auto number = [&](std::string_view key) { return number_after(text, key).value_or(0); };
  return ProcIo{{number("syscr:"), number("rchar:")},
                {number("syscw:"), number("wchar:")},
                number("write_bytes:")};
}

std::optional<ProcSyscall> parse_syscall(std::string_view text) {
  const std::string_view first = take_word(text);
  if (first == "running") return ProcSyscall{.running = true};
  const auto number = parse_integer<int>(first);
  if (!number) return std::nullopt;

  ProcSyscall call{.number = std::max(*number, -1)};
  if (call.number >= 0) {
    for (uint64_t& argument : call.arguments) argument = parse_hex(take_word(text)).value_or(0);
  }
  const auto sp = parse_hex(take_word(text));
  const auto pc = parse_hex(take_word(text));
  if (!sp || !pc) return std::nullopt;
  call.sp = {*sp};
  call.pc = {*pc};
  return call;
}

std::vector<Mapping> parse_maps(std::string_view text) {
  std::vector<Mapping> mappings;
  while (!text.empty()) {
    auto mapping = parse_mapping(take_until(text, '\n'));
    // The file is read in pieces while the process runs, so a line can overlap the one before.
    if (mapping && (mappings.empty() || mappings.back().range.end <= mapping->range.start)) {
      mappings.push_back(std::move(*mapping));
    }
  }
  return mappings;
}

std::vector<std::string> parse_kernel_stack(std::string_view text) {
  std::vector<std::string> functions;
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');  // [<0>] do_wait+0x5c/0x100 [module]
    take_word(line);
    std::string_view symbol = take_word(line);
    const std::string_view name = take_until(symbol, '+');
    // Some kernels leave the scheduler's last step in.
    if (!name.empty() && !name.starts_with("0x") && name != "__switch_to")
      functions.emplace_back(name);
  }
  return functions;
}

std::vector<pid_t> parse_ids(std::string_view text) {
  std::vector<pid_t> ids;
  while (const auto id = parse_integer<pid_t>(take_word(text))) ids.push_back(*id);
  return ids;
}

}  // namespace hotstack
