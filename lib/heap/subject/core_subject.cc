#include <algorithm>
#include <csignal>
#include <filesystem>

#include "corefile/core_access.h"
#include "heap/subject/subject.h"
#include "os/tasks/ending.h"

namespace hotstack::heap {
namespace {

class CoreSubject final : public Subject {
 public:
  explicit CoreSubject(const CoreOptions& options)
      : access_(std::make_shared<CoreAccess>(
            CoreFile(options.path), options,
            std::vector<std::string>{std::filesystem::path(options.path).replace_filename(".")})),
        file_size_(std::filesystem::file_size(options.path)) {}

  bool live() const override { return false; }
  std::string name() const override { return core().name(); }
  std::shared_ptr<ProcessAccess> access() const override { return access_; }
  pid_t tid() const override { return core().pid(); }
  uint64_t page_size() const override { return kPageSize; }
  std::vector<std::string> warnings() const override { return core().warnings(); }

  std::vector<Area> areas() override {
    std::vector<Area> areas;
    for (const Mapping& mapping : access_->read_maps(0).value_or({})) {
      const CoreFile::Segment* segment = core().segment_at(mapping.range.start);
      const bool anonymous = mapping.path.empty();
      const uint64_t start = mapping.range.start.value;
      const uint64_t stored = segment != nullptr ? segment->stored : 0;
      const bool holds_data = stored > 0 && segment->readable && (anonymous || !mapping.executable);
      // A core may claim any size. Of what it lacks, a little is enough to tell that.
      constexpr uint64_t kMostLacking = 64 << 20;
      const uint64_t most = std::min(stored, (file_size_ + kMostLacking) & ~(kPageSize - 1));
      const uint64_t size =
          std::min(mapping.range.size(), anonymous || holds_data ? most : UINT64_MAX);
      if (size == 0 || (start + size) >> kAddressBits != 0) continue;
      areas.push_back({{start, start + size}, mapping, anonymous, holds_data});
    }
    return areas;
  }

  std::vector<ThreadView> threads() override {
    std::vector<ThreadView> threads;
    for (const CoreThread& one : core().threads()) {
      ThreadView thread{one.tid, one.registers.sp().value, one.registers.pc().value,
                        one.state == ThreadState::sleeping ? one.call.syscall : ""};
      for (unsigned number = 0; number < kRegisterCount; ++number)
        thread.registers.push_back(one.registers.get(number).value_or(0));
      threads.push_back(std::move(thread));
    }
    return threads;
  }

  void read(uint64_t start, std::span<Page> pages, char* buffer) override {
    for (size_t done = 0; done < pages.size();) {
      const Address address{start + done * kPageSize};
      const std::span rest(buffer + done * kPageSize, (pages.size() - done) * kPageSize);
      const size_t count = core().read(address, rest) / kPageSize;
      std::fill_n(pages.begin() + done, count, Page::present);
      done += count;
      if (count > 0) continue;
      const CoreFile::Segment* segment = core().segment_at(address);
      const bool promised = segment != nullptr && address - segment->range.start < segment->stored;
      pages[done++] = promised ? Page::missing : Page::blank;
    }
  }

  pid_t crashed_thread() const override {
    const auto signal = core().fatal_signal();
    const bool own_doing =
        signal && is_crash_signal(signal->number) && (signal->code > 0 || signal->code == SI_TKILL);
    return own_doing ? core().threads()[0].tid : 0;
  }

 private:
  static constexpr int kAddressBits = 57;

  const CoreFile& core() const { return access_->core(); }

  const std::shared_ptr<CoreAccess> access_;
  const uint64_t file_size_;
};

}  // namespace

std::unique_ptr<Subject> open_core(const CoreOptions& core) {
  return std::make_unique<CoreSubject>(core);
}

}  // namespace hotstack::heap
