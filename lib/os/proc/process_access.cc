#include "os/proc/process_access.h"

#include <fmt/format.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "os/files/root_dir.h"
#include "os/seccomp.h"

namespace hotstack {
namespace {

// The kernel stops at the first page that it cannot read, so go on from the next range.
Errno read_directly(pid_t tid, std::span<Transfer> transfers) {
  if (filtered_calls().process_vm_readv) return Errno{EPERM};
  constexpr size_t kBatch = 64;
  while (!transfers.empty()) {
    std::array<iovec, kBatch> here;
    std::array<iovec, kBatch> there;
    const size_t count = std::min(transfers.size(), kBatch);
    for (size_t i = 0; i < count; ++i) {
      const Transfer& transfer = transfers[i];
      here[i] = {transfer.buffer, transfer.range.size()};
      there[i] = {reinterpret_cast<void*>(transfer.range.start.value), transfer.range.size()};
    }
    const ssize_t total = process_vm_readv(tid, here.data(), count, there.data(), count, 0);
    if (total < 0 && errno != EFAULT) return Errno{};
    size_t left = std::max<ssize_t>(total, 0);
    size_t done = 0;
    while (done < count) {
      Transfer& transfer = transfers[done++];
      transfer.copied = std::min(left, transfer.range.size());
      left -= transfer.copied;
      if (transfer.copied < transfer.range.size()) break;
    }
    transfers = transfers.subspan(done);
  }
  return Errno{0};
}

// Pages in a row that are all in memory, or all absent.
struct PageRun {
  AddressRange range;
  bool resident = false;
};

std::vector<PageRun> page_runs(const Fd& pagemap, AddressRange range) {
  const uint64_t size = page_size();
  const uint64_t first = range.start.value / size;
  std::vector<uint64_t> pages((range.end.value + size - 1) / size - first);
  if (pread(pagemap.get(), pages.data(), pages.size() * sizeof pages[0], first * sizeof pages[0]) <
      0) {
    return {};
  }
  std::vector<PageRun> runs;
  Address start = range.start;
  for (const uint64_t page : pages) {
    const bool resident = page >> 63 != 0;
    if (runs.empty() || runs.back().resident != resident) runs.push_back({{start}, resident});
    start = runs.back().range.end = std::min(Address{(start.value / size + 1) * size}, range.end);
  }
  return runs;
}

}  // namespace

Result<std::string> ProcessAccess::read_thread_file(const Fd& file) {
  if (exec_lock_.stuck()) return Errno{EWOULDBLOCK};
  return guarded(shared_from_this(), exec_lock_,
                 [&](const ProcessAccess&) { return reread_line(file); });
}

Result<std::string> ProcessAccess::read_executable(pid_t tid) {
  if (exec_lock_.stuck()) return Errno{EWOULDBLOCK};
  const auto link = guarded(shared_from_this(), exec_lock_, [&](const ProcessAccess& self) {
    return self.dir_.read_link(task_path(tid, "exe"));
  });
  if (!link) return link.error();
  std::string_view path = *link;
  strip_deleted(path);
  return std::string(path);
}

Result<std::vector<Mapping>> ProcessAccess::read_maps(pid_t tid) {
  if (memory_lock_.stuck() || exec_lock_.stuck()) return Errno{EWOULDBLOCK};
  const auto text = guarded(shared_from_this(), memory_lock_, [&](const ProcessAccess& self) {
    return self.dir_.read(task_path(tid, "maps"));
  });
  if (!text) return text.error();
  return parse_maps(*text);
}

Errno ProcessAccess::read_memory(pid_t tid, std::span<Transfer> transfers) {
  if (memory_lock_.stuck() || exec_lock_.stuck()) return Errno{EWOULDBLOCK};
  if (!paging_.stuck() && Clock::now() >= avoid_paging_until_.load()) {
    const Errno error = guarded(shared_from_this(), paging_, [&](const ProcessAccess& self) {
      // process_vm_readv pins each page, and the kernel first copies one that is shared.
      const bool spares =
          self.may_share_pages_ && !std::ranges::all_of(transfers, &Transfer::of_file);
      if (spares && self.read_by_pages(tid, transfers, Absent::fetch).code == 0) {
        return Errno{0};
      }
      return read_directly(tid, transfers);
    });
    // A seccomp filter can forbid the call and still leave /proc open.
    if (error.code != ENOSYS && error.code != EPERM) return error;
  }
  return guarded(shared_from_this(), memory_lock_, [&](const ProcessAccess& self) {
    return self.read_by_pages(tid, transfers, Absent::leave_out);
  });
}

// Waiting for a page through `mem` would stall the target's own mmap calls, so never wait there.
Errno ProcessAccess::read_by_pages(pid_t tid, std::span<Transfer> transfers, Absent absent) const {
  const auto memory = dir_.open_file(task_path(tid, "mem"));
  if (!memory) return memory.error();
  const auto pagemap = dir_.open_file(task_path(tid, "pagemap"));
  if (!pagemap) return pagemap.error().gone() ? Errno{ENOTSUP} : pagemap.error();
  for (Transfer& transfer : transfers) {
    transfer.copied = 0;
    for (const auto& [range, resident] : page_runs(*pagemap, transfer.range)) {
      Transfer part{range, transfer.buffer + transfer.copied};
      if (resident) {
        part.copied = std::max<ssize_t>(
            pread(memory->get(), part.buffer, range.size(), range.start.value), 0);
      } else if (absent == Absent::fetch) {
        read_directly(tid, {&part, 1});
      }
      transfer.copied += part.copied;
      if (part.copied < range.size()) break;
    }
  }
  return Errno{0};
}

std::string ProcessAccess::read_one(pid_t tid, Transfer transfer) {
  std::string bytes(transfer.range.size(), '\0');
  transfer.buffer = bytes.data();
  read_memory(tid, {&transfer, 1});
  bytes.resize(transfer.copied);
  return bytes;
}

Result<Fd> ProcessAccess::open_root(pid_t tid) const {
  return dir_.open_file(task_path(tid, "root"), O_PATH | O_DIRECTORY);
}

Result<Fd> ProcessAccess::open_mapped(pid_t tid, const Mapping& mapping) const {
  // `task` has no map_files, but a thread has a hidden folder of its own that does.
  const std::string link = fmt::format("../{}/map_files/{:x}-{:x}", tid, mapping.range.start.value,
                                       mapping.range.end.value);
  auto file = reopen_regular(dir_.open_file(link, O_PATH));
  if (!dir_.read_link(link).value_or("").starts_with(mapping.path)) return Errno{ENOENT};
  return file;
}

void ProcessAccess::avoid_paging() { avoid_paging_until_ = Clock::now() + 3 * kPatience; }

}  // namespace hotstack
