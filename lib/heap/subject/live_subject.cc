#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "arch/syscall_name.h"
#include "heap/subject/subject.h"
#include "os/gvisor.h"
#include "os/keyed_text.h"
#include "os/seccomp.h"
#include "target/refusal.h"

namespace hotstack::heap {
namespace {

// Bits of an entry in `pagemap`.
constexpr uint64_t kPresent = uint64_t{1} << 63;
constexpr uint64_t kSwapped = uint64_t{1} << 62;
constexpr uint64_t kOfFile = uint64_t{1} << 61;
constexpr uint64_t kGuard = uint64_t{1} << 58;
constexpr uint64_t kUnshared = uint64_t{1} << 56;

// The request PAGEMAP_SCAN of Linux 6.7, which passes over what has no page tables.
struct PageSearch {
  uint64_t size = sizeof(PageSearch);
  uint64_t flags = 0;
  Range range;
  uint64_t walked_to = 0;
  uint64_t* found = nullptr;  // a start, an end and kinds
  uint64_t most_ranges = 1;
  uint64_t most_pages = 1;
  uint64_t inverted_kinds = 0;
  uint64_t all_of_kinds = 0;
  uint64_t any_of_kinds = 1 << 3 | 1 << 4;  // present or swapped
  uint64_t reported_kinds = 0;
};

bool is_plain_memory(std::string_view path) {
  return path.empty() || path == "[heap]" || path.starts_with("[stack") ||
         path.starts_with("[anon") || path == "/dev/zero" || path == "/anon_hugepage";
}

// A read of a device's registers may change the device.
bool is_of_device_or_kernel(std::string_view path) {
  return !path.starts_with('/') || path.starts_with("/sys/") || path.starts_with("/proc/") ||
         (path.starts_with("/dev/") && !path.starts_with("/dev/shm/"));
}

// Its descriptors stay bound to the program that is running now.
class LiveSubject final : public Subject {
 public:
  LiveSubject(pid_t pid, const ProcDir& dir) : pid_(pid), tid_(dir.live_thread().value_or(pid)) {
    access_ = std::make_shared<ProcessAccess>(pid, checked(dir.below("."), dir));
    name_ = dir.status().value_or({}).name;
    memory_ = checked(dir.open_file(task_path(tid_, "mem")), dir);
    pagemap_ = checked(dir.open_file(task_path(tid_, "pagemap")), dir);
  }

  bool live() const override { return true; }
  std::string name() const override { return name_; }
  std::shared_ptr<ProcessAccess> access() const override {
    access_->avoid_paging();
    return access_;
  }
  pid_t tid() const override { return tid_; }
  uint64_t page_size() const override { return page_size_; }
  std::set<int> descriptors() const override { return {dir().fd(), memory_.get(), pagemap_.get()}; }
  Nanos cpu_time() override { return process_cpu_time(pid_).value_or(Nanos{}); }

  std::vector<Area> areas() override {
    tid_ = dir().live_thread().value_or(pid_);
    const std::string text = checked(dir().read(task_path(tid_, "maps")), dir());
    std::vector<Area> areas;
    shared_.clear();
    for (std::string_view rest = text; !rest.empty();) {
      std::string_view line = take_until(rest, '\n');
      const std::vector<Mapping> parsed = parse_maps(line);
      if (parsed.empty()) continue;
      const Mapping& mapping = parsed[0];
      Area area{{mapping.range.start.value, mapping.range.end.value}, mapping};
      // The file is read in pieces, so a line can overlap the one before.
      if (!areas.empty()) area.range.start = std::max(area.range.start, areas.back().range.end);
      if (area.range.size() == 0) continue;
      take_word(line);
      const std::string_view rights = take_word(line);
      const bool shared = rights.ends_with('s');
      const bool writable = rights.find('w') != rights.npos;
      const bool plain = is_plain_memory(mapping.path);
      area.anonymous = plain && !shared;
      area.holds_data =
          mapping.readable && (plain || (!is_of_device_or_kernel(mapping.path) &&
                                         (writable || !(shared || mapping.executable))));
      if (area.holds_data && shared) shared_.push_back(area);
      if (!area.holds_data && is_of_device_or_kernel(mapping.path) && !plain) {
        area.mapping.readable = false;
      }
      areas.push_back(std::move(area));
    }
    if (areas.empty()) fail_as_gone();
    forbidden_.clear();
    for (const Area& area : areas) {
      if (!area.anonymous && !area.mapping.readable) forbidden_.push_back(area);
    }
    return areas;
  }

  std::vector<ThreadView> threads() override {
    std::vector<ThreadView> threads;
    for (const pid_t tid : checked(dir().list_ids("task"), dir())) {
      const auto text = dir().read(task_path(tid, "syscall"));
      if (!text && text.error().gone()) continue;
      const auto call = text ? parse_syscall(*text) : std::nullopt;
      ThreadView thread{tid};
      if (call && !call->running) {
        if (call->pc == Address{}) continue;  // it runs no code of the program
        thread = {tid,
                  call->sp.value,
                  call->pc.value,
                  call->number < 0 ? "" : syscall_name(call->number),
                  {call->arguments.begin(), call->arguments.end()}};
      }
      threads.push_back(std::move(thread));
    }
    if (threads.empty()) fail_as_gone();
    return threads;
  }

  void read(uint64_t start, std::span<Page> pages, char* buffer) override {
    const std::vector<uint64_t>& entries = entries_of(start, pages.size());
    for (size_t i = 0; i < pages.size(); ++i) {
      const uint64_t entry = entries[i];
      const uint64_t address = start + i * page_size_;
      if ((entry & kPresent) == 0) {
        // Shared memory keeps its contents where this process has no page for it, as after a fork.
        const bool elsewhere =
            (entry & (kSwapped | kGuard)) == kSwapped || area_at(shared_, address) != nullptr;
        pages[i] = elsewhere ? Page::missing : Page::blank;
      } else {
        // A page that is still its file's has not been written to, unless the mapping is shared.
        const bool written = (entry & kOfFile) == 0 || area_at(shared_, address) != nullptr;
        pages[i] = written && area_at(forbidden_, address) == nullptr ? Page::present : Page::blank;
      }
    }
    for (size_t first = 0; first < pages.size();) {
      size_t end = first;
      while (end < pages.size() && pages[end] == Page::present) ++end;
      if (end > first) {
        const bool unshared = std::all_of(entries.begin() + first, entries.begin() + end,
                                          [](uint64_t entry) { return (entry & kUnshared) != 0; });
        const Range range{start + first * page_size_, start + end * page_size_};
        ssize_t size = unshared ? copy_quickly(range, buffer + first * page_size_) : -1;
        if (size <= 0)
          size = pread(memory_.get(), buffer + first * page_size_, range.size(), range.start);
        if (size == 0) fail_as_gone();
        first += std::max<ssize_t>(size, 0) / page_size_;
        if (first < end) pages[first] = Page::blank;  // unmapped meanwhile
      }
      ++first;
    }
  }

  uint64_t skip_blank(Range range) override {
    constexpr uint64_t kWorthAsking = 64 << 20;
    if (range.size() < kWorthAsking || area_at(shared_, range.start) != nullptr) return range.start;
    std::array<uint64_t, 3> found{};
    PageSearch search{.range = {range.start & ~(page_size_ - 1), range.end}, .found = found.data()};
    const int ranges = ioctl(pagemap_.get(), _IOWR('f', 16, PageSearch), &search);
    if (ranges < 0) return range.start;
    return ranges == 0 ? range.end : std::clamp(found[0], range.start, range.end);
  }

  std::optional<uint64_t> resident_bytes(Range range) override {
    constexpr uint64_t kMostAtOnce = 4096;
    uint64_t resident = range.size();
    const uint64_t end = range.end / page_size_;
    for (uint64_t page = range.start / page_size_ + 1; page < end; page += kMostAtOnce) {
      for (const uint64_t entry : entries_of(page * page_size_, std::min(kMostAtOnce, end - page)))
        resident -= (entry & kPresent) == 0 ? page_size_ : 0;
    }
    return resident;
  }

  std::optional<uint64_t> anonymous_bytes() override {
    const auto size = number_after(dir().read(task_path(tid_, "status")).value_or(""), "RssAnon:");
    return size ? std::optional(*size << 10) : std::nullopt;
  }

  std::vector<uint64_t> words_in_kernel() override {
    std::vector<uint64_t> words;
    const auto take_after = [&](std::string_view text, std::string_view key, char separator) {
      for (size_t at = 0; (at = text.find(key)) != text.npos;) {
        text.remove_prefix(at + key.size());
        if (separator != 0) take_until(text, separator);
        if (const auto word = parse_integer<uint64_t>(take_word(text), 16)) words.push_back(*word);
      }
    };
    take_after(dir().read("timers").value_or(""), "signal:", '/');
    for (const int fd : dir().list_ids(task_path(tid_, "fd")).value_or({})) {
      const std::string number = std::to_string(fd);
      const std::string link = dir().read_link(task_path(tid_, "fd/" + number)).value_or("");
      uses_ring_ = uses_ring_ || link == "anon_inode:[io_uring]";
      if (link != "anon_inode:[eventpoll]") continue;
      take_after(dir().read(task_path(tid_, "fdinfo/" + number)).value_or(""), "data:", 0);
    }
    return words;
  }

  std::vector<std::string> warnings() const override {
    if (!uses_ring_) return {};
    return {"it uses io_uring, and a block that only a pending request points to looks lost"};
  }

 private:
  const ProcDir& dir() const { return access_->dir(); }

  [[noreturn]] void fail_as_gone() const {
    throw Error(
        fmt::format("process {} ended, or started another program, while its heap was read", pid_));
  }

  template <class T>
  T checked(Result<T> result, const ProcDir& folder) const {
    if (result) return std::move(*result);
    if (result.error().refused()) throw Error(explain_refusal(pid_, folder));
    if (runs_under_gvisor()) {
      throw Error("no heap can be read under gVisor, which does not tell the pages in memory");
    }
    if (result.error().gone()) fail_as_gone();
    throw Error(fmt::format("cannot read process {}: {}", pid_, result.error().text()));
  }

  // Not for pages that the process shares with its parent: it would get a copy of each.
  ssize_t copy_quickly(Range range, char* buffer) const {
    if (filtered_calls().process_vm_readv) return -1;
    const iovec here{buffer, range.size()};
    const iovec there{reinterpret_cast<void*>(range.start), range.size()};
    const ssize_t size = process_vm_readv(tid_, &here, 1, &there, 1, 0);
    return size == static_cast<ssize_t>(range.size()) ? size : -1;
  }

  const std::vector<uint64_t>& entries_of(uint64_t start, size_t pages) {
    entries_.assign(pages, 0);
    // Beyond the user's addresses it gives nothing, and they stay 0.
    const ssize_t size = pread(pagemap_.get(), entries_.data(), pages * sizeof(uint64_t),
                               start / page_size_ * sizeof(uint64_t));
    if (uint64_t entry = 0; size == 0 && pread(pagemap_.get(), &entry, sizeof entry, 0) == 0)
      fail_as_gone();
    return entries_;
  }

  const pid_t pid_;
  pid_t tid_;
  const uint64_t page_size_ = hotstack::page_size();
  std::shared_ptr<ProcessAccess> access_;
  std::string name_;
  Fd memory_;
  Fd pagemap_;
  std::vector<Area> shared_;
  std::vector<Area> forbidden_;
  std::vector<uint64_t> entries_;
  bool uses_ring_ = false;
};

}  // namespace

std::unique_ptr<Subject> open_process(pid_t pid, const ProcDir& dir) {
  return std::make_unique<LiveSubject>(pid, dir);
}

}  // namespace hotstack::heap
