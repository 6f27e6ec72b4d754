// A process or a core, as the examination of its heap sees it. Any word may be a pointer here, so
// addresses are plain numbers.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "corefile/core_options.h"
#include "os/proc/process_access.h"

namespace hotstack::heap {

struct Range {
  uint64_t start = 0;
  uint64_t end = 0;

  uint64_t size() const { return end > start ? end - start : 0; }
  bool contains(uint64_t address) const { return start <= address && address < end; }
};

struct Area {
  Range range;
  Mapping mapping;
  bool anonymous = false;
  bool holds_data = false;  // that the process may have written, and that is safe to read
};
// In `areas`, which are in address order. Null if nothing is mapped there.
const Area* area_at(std::span<const Area> areas, uint64_t address);
// By the path of its file.
bool is_glibc(const Area& area);

struct ThreadView {
  pid_t tid = 0;
  uint64_t sp = 0;  // both 0 for one that is running
  uint64_t pc = 0;
  std::string syscall;              // that it waits in
  std::vector<uint64_t> registers;  // the values that are known
};

enum class Page : uint8_t {
  present,
  blank,    // the process has never written to it
  missing,  // swapped out, shared and not mapped in, or beyond the end of a core that is cut off
};

// Any call may block for good, so only a process that can be left behind makes them (reading.h).
class Subject {
 public:
  virtual ~Subject() = default;

  virtual bool live() const = 0;
  virtual std::string name() const = 0;
  // For its files, through the thread `tid`.
  virtual std::shared_ptr<ProcessAccess> access() const = 0;
  virtual pid_t tid() const = 0;
  virtual uint64_t page_size() const = 0;

  // Both throw if the process is gone.
  virtual std::vector<Area> areas() = 0;
  virtual std::vector<ThreadView> threads() = 0;
  // Copies the pages from `start` on that are present, and leaves the rest of `buffer` as it is.
  // It brings no page into memory.
  virtual void read(uint64_t start, std::span<Page> pages, char* buffer) = 0;

  // Only a live process has the rest.
  // Where `range`, which is within one area, may stop being blank.
  virtual uint64_t skip_blank(Range range) { return range.start; }
  virtual Nanos cpu_time() { return {}; }
  virtual std::optional<uint64_t> resident_bytes(Range /*range*/) { return {}; }
  virtual std::optional<uint64_t> anonymous_bytes() { return {}; }
  // What the process has given the kernel to keep, such as the data of its epoll entries.
  virtual std::vector<uint64_t> words_in_kernel() { return {}; }
  virtual std::set<int> descriptors() const { return {}; }

  virtual std::vector<std::string> warnings() const { return {}; }
  // The thread whose own doing has ended the process, or 0.
  virtual pid_t crashed_thread() const { return 0; }
};

// Both throw Error with the cause and the remedy.
std::unique_ptr<Subject> open_process(pid_t pid, const ProcDir& dir);
std::unique_ptr<Subject> open_core(const CoreOptions& core);

}  // namespace hotstack::heap
