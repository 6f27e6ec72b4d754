#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "symbolize/jit/code_history.h"
#include "symbolize/jit/jit_source.h"

namespace hotstack {

// The GDB JIT interface: a list, in the target's memory, of ELF objects that describe generated
// code. The target changes the list while we read it, so nothing in it is trusted.
class GdbJitList : public JitSource {
 public:
  // The variable at the head of the list.
  static constexpr std::string_view kDescriptor = "__jit_debug_descriptor";

  GdbJitList(Address descriptor, MemoryReader read);

  void update() override;
  std::vector<Frame> name(Address address, const JitMoment& moment) override;

 private:
  struct Object;
  struct Entry {
    uint64_t next;
    uint64_t previous;
    uint64_t image;
    uint64_t size;
  };

  Entry read_entry(uint64_t address) const;
  void load(const Entry& entry);

  Address descriptor_;
  MemoryReader read_;
  std::string last_descriptor_;
  Instant last_update_;
  std::map<std::pair<uint64_t, uint64_t>, std::shared_ptr<Object>> listed_;  // by image and size
  CodeHistory<std::shared_ptr<Object>> history_;  // since the last time that it was not there
  uint64_t bytes_copied_ = 0;
};

}  // namespace hotstack
