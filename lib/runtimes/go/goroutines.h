#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "runtimes/go/layout.h"

namespace hotstack::go {

struct Goroutine {
  Address address;
  AddressRange stack;
  Address sp;
  Address pc;
  Address link;  // that register, where the machine has one
  Address creator;
  Address entry;
  Address waiting;  // its place in the queue of a channel
  uint64_t id = 0;
  uint64_t ended_id = 0;  // instead, of the latest that has had this place
  uint32_t status = 0;
  uint8_t turn = 0;

  bool operator==(const Goroutine&) const = default;
  bool is_parked() const;
  bool in_system_call() const;
  // So that its stack stands still.
  bool is_off_cpu() const;
  // As if it were off the CPU. While it runs, its saved stack pointer is null.
  Goroutine as_last_saved() const;
};

struct GoChannel {
  Address address;
  Address element_type;
};

// Reads the goroutines of one process, many with each system call.
class GoroutineReader {
 public:
  GoroutineReader(const Layout& layout, const TargetMemory& memory)
      : layout_(layout), memory_(memory) {}

  // Those that have ended are among them.
  std::vector<Address> list() const;
  // One for each address; its id is 0 if there is no live goroutine.
  std::vector<Goroutine> read(std::span<const Address> addresses) const;
  // Of each, from its stack pointer on. Empty for one that runs.
  std::vector<std::string> stacks(std::span<const Goroutine> goroutines) const;

  // The one that each waits on; of a select, the first. Null for a nil channel, and for none.
  std::vector<GoChannel> channels(std::span<const Goroutine> goroutines) const;
  // All that it waits on. Nothing if that cannot be read.
  std::optional<std::vector<Address>> all_channels(const Goroutine& goroutine) const;

 private:
  std::vector<Address> follow(std::vector<Address> objects, uint64_t field) const;

  const Layout& layout_;
  const TargetMemory memory_;
};

}  // namespace hotstack::go
