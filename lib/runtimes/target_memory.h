#pragma once

#include <sys/types.h>

#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>

#include "arch/byte_reader.h"
#include "os/proc/process_access.h"

namespace hotstack {

// Pages that were read within the last moment. Objects lie close together, so these spare most of
// the system calls for them.
struct RecentPages {
  static constexpr Nanos kLife = std::chrono::milliseconds(2);

  std::unordered_map<uint64_t, std::string> pages;
  Instant expires{};
};

// A process's memory as it is now. Any thread may use a copy of this, at any time. Each read is
// guarded (see WatchedThread): it may end the calling thread by an exception, so the caller's
// lasting state must be in order, and no lock held, whenever it reads.
class TargetMemory {
 public:
  // No length that a target states makes a read larger.
  static constexpr size_t kLargestRead = 256 << 20;

  TargetMemory(std::shared_ptr<ProcessAccess> process, pid_t tid)
      : process_(std::move(process)), tid_(tid) {}

  // From now on, small reads may come from `recent`, unless that is null. Those of `gather` never
  // do, so Evidence can still tell whether they hold.
  void read_through(RecentPages* recent) { recent_ = recent; }

  // `size` bytes, or those before the first page that cannot be read.
  std::string bytes(Address address, size_t size) const;
  // A string that ends in NUL within `most` bytes.
  std::optional<std::string> text(Address address, size_t most = 1024) const;
  template <class T>
  std::optional<T> read(Address address) const {
    return value_in<T>(bytes(address, sizeof(T)));
  }
  // Null if it cannot be read.
  Address pointer(Address address) const { return read<Address>(address).value_or(Address{}); }
  // Many ranges in one system call, into buffers that are local to the calling thread.
  void gather(std::span<Transfer> transfers) const;

 private:
  std::string fresh_bytes(Address address, size_t size) const;

  std::shared_ptr<ProcessAccess> process_;
  pid_t tid_;
  RecentPages* recent_ = nullptr;
};

}  // namespace hotstack
