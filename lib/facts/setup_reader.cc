#include "facts/setup_reader.h"

#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <set>
#include <tuple>

#include "elf/loaded_headers.h"
#include "os/files/root_dir.h"
#include "os/keyed_text.h"
#include "os/parse.h"
#include "os/proc/recent_answer.h"

namespace hotstack {
namespace {

constexpr size_t kLongestDescription = 128;

Rlimits parse_rlimits(std::string_view text) {
  const auto soft = [&](std::string_view key) {
    return number_after<int64_t>(text, key).value_or(Rlimits::kUnlimited);
  };
  return {.open_files = soft("Max open files"),
          .processes = soft("Max processes"),
          .stack = soft("Max stack size"),
          .data = soft("Max data size"),
          .address_space = soft("Max address space"),
          .locked_memory = soft("Max locked memory"),
          .file_size = soft("Max file size"),
          .cpu_time = soft("Max cpu time")};
}

uint32_t count_cpus(std::string_view mask) {
  uint32_t count = 0;
  while (!mask.empty()) {
    count += std::popcount(parse_integer<uint32_t>(take_until(mask, ','), 16).value_or(0));
  }
  return count;
}

// Only the first processor is asked for: the kernel may interrupt each one for its frequency.
std::string read_cpu_model() {
  const auto file = Fd::open("/proc/cpuinfo");
  std::string text(512, '\0');
  text.resize(file ? std::max<ssize_t>(::read(file->get(), text.data(), text.size()), 0) : 0);
  std::string_view line = line_after(text, "model name");
  take_until(line, ':');
  return std::string(trim(line));
}

std::string read_distribution(const RootDir& root) {
  auto file = root.open_regular("/etc/os-release");
  if (!file) file = root.open_regular("/usr/lib/os-release");
  const std::string text = file ? read_all(file->get(), 16 << 10).value_or("") : "";
  std::string name(line_after(text, "PRETTY_NAME=").substr(0, kLongestDescription));
  std::erase(name, '"');
  return name;
}

Setup with_filesystems(Setup setup, Result<Fd> root_folder, const std::string& temp_folder) {
  if (!root_folder) return setup;
  struct Reading {
    std::string system;
    struct statfs space {};
  };
  const auto read = [&] {
    const RootDir root(std::move(*root_folder));
    Reading made{read_distribution(root)};
    if (const auto folder = root.locate(temp_folder)) fstatfs(folder->get(), &made.space);
    return made;
  };
  using Place = std::tuple<uint64_t, uint64_t, std::string>;  // mount, inode, temporary folder
  thread_local RecentAnswer<Place, Reading> recent(std::chrono::milliseconds(100));
  struct statx info {};
  statx(root_folder->get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID,
        &info);
  const Reading reading = (info.stx_mask & STATX_MNT_ID) == 0
                              ? read()
                              : recent.to({info.stx_mnt_id, info.stx_ino, temp_folder}, read);
  setup.system = reading.system;
  setup.temp_size = reading.space.f_blocks * reading.space.f_frsize;
  setup.temp_free = reading.space.f_bavail * reading.space.f_frsize;
  return setup;
}

// The build-id comes from memory, since the path may name a newer file by now. A part of the list
// would say that the rest is not loaded, so it is whole or empty.
std::vector<Module> read_loaded_modules(ProcessAccess& process, pid_t tid,
                                        std::vector<Mapping> mappings) {
  constexpr size_t kMostModules = 2048;
  if (mappings.empty()) mappings = process.read_maps(tid).value_or({});
  std::set<std::string_view> with_code;
  for (const Mapping& mapping : mappings) {
    if (mapping.executable && mapping.inode != 0) with_code.insert(mapping.path);
  }
  if (with_code.size() > kMostModules) return {};
  std::vector<Module> modules;
  for (const Mapping& mapping : mappings) {
    if (mapping.offset != 0 || !mapping.readable || with_code.erase(mapping.path) == 0) continue;
    const std::string head = process.read_header(tid, mapping.range.start, kPageSize);
    if (head.empty()) return {};
    if (head.starts_with(ELFMAG)) modules.push_back({mapping.path, build_id_in(head)});
  }
  return modules;
}

}  // namespace

const Setup& SetupReader::host() {
  if (!host_.known()) {
    if (utsname system{}; uname(&system) == 0) host_.kernel = system.release;
    host_.cpu = read_cpu_model();
    host_.cpus = std::max(sysconf(_SC_NPROCESSORS_ONLN), 0L);
  } else if (Clock::now() - host_read_ < std::chrono::seconds(1)) {
    return host_;
  }
  host_read_ = Clock::now();
  const std::string memory = read_file("/proc/meminfo").value_or("");
  host_.memory = number_after<int64_t>(memory, "MemTotal:").value_or(0) << 10;
  host_.available_memory = number_after<int64_t>(memory, "MemAvailable:").value_or(0) << 10;
  return host_;
}

std::optional<SeenSetup> SetupReader::read(ProcessAccess& process, pid_t tid,
                                           const std::string& temp_folder, FreshReadings fresh) {
  const ProcDir& dir = process.dir();
  const auto text_of = [&](std::string& known, const char* name) {
    return known.empty() ? dir.read(task_path(tid, name)) : Result<std::string>(std::move(known));
  };
  const auto status = text_of(fresh.status, "status");
  const auto limits = text_of(fresh.limits, "limits");
  const auto stat_file = dir.open_file(task_path(process.pid(), "stat"));
  if (!status || !limits || limits->empty() || !stat_file) return std::nullopt;
  if (line_after(*status, "VmSize:").empty()) return std::nullopt;
  const auto stat = parse_stat(process.read_thread_file(*stat_file).value_or(""));
  if (!stat) return std::nullopt;

  Setup setup = host();
  setup.allowed_cpus = count_cpus(line_after(*status, "Cpus_allowed:"));
  setup.user = number_after<int64_t>(*status, "Uid:").value_or(0);
  setup.start_ticks = stat->start_ticks;
  setup.rlimits = parse_rlimits(*limits);
  if (!files_->stuck()) {
    auto root = process.open_root(tid);
    setup = guarded(files_, *files_, [&](Hazard&) {
      return with_filesystems(std::move(setup), std::move(root), temp_folder);
    });
  }
  return SeenSetup{std::move(setup), read_loaded_modules(process, tid, std::move(fresh.mappings))};
}

}  // namespace hotstack
