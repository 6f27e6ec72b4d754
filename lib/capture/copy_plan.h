#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "arch/address.h"

namespace hotstack {

// The readable mappings of a process, in address order.
using Readable = std::vector<AddressRange>;

struct Snapshot;

// Adds to a snapshot's memory what that points to, while the thread is still held. It runs on any
// thread, so it owns all that it uses; and the target waits for it, so it reads little.
using Follower = std::function<void(Snapshot&)>;

// What to copy of a thread, once its stack pointer is known. No fixed size is enough, and a large
// one would make every stop long, so the plan learns from what unwinding has read.
class CopyPlan {
 public:
  std::vector<AddressRange> ranges(Address sp) const;

  // Unwinding from `sp` read these ranges, and may have lacked the word at `missing`.
  void learn(Address sp, std::span<const AddressRange> read, std::optional<Address> missing);

  // Keeps the copy inside the stack's mapping, since the next one may be anything.
  std::shared_ptr<const Readable> readable;
  // The lowest address of the main thread's stack. A read below it would make the stack grow.
  Address stack_floor;
  // Copied besides the stack.
  std::vector<AddressRange> also;
  std::vector<Follower> followers;

 private:
  static constexpr uint64_t kLeastWindow = 16 << 10;

  // Frames beyond a huge one, or on another stack.
  struct Far {
    AddressRange range;
    // It was below the stack pointer, so it is another stack, even if both lie in one heap.
    bool apart = false;
    uint32_t age = 0;  // in samples, since it was last read
  };

  std::optional<AddressRange> mapping_of(Address address) const;
  void remember(Far far);

  uint64_t window_ = kLeastWindow;  // above the stack pointer, when the top is far or unknown
  Address top_;                     // of what was read of the stack
  std::vector<Far> far_;
  Far reach_;  // around the last miss; it grows while misses go on
  uint64_t reach_size_ = 0;
};

}  // namespace hotstack
