#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "os/fd.h"
#include "symbolize/jit/code_history.h"
#include "symbolize/jit/jit_source.h"

namespace hotstack {

// /tmp/perf-PID.map: a line `START SIZE name` for each piece of code, in hexadecimal. Most runtimes
// append to it; HotSpot writes it anew.
class PerfMap : public JitSource {
 public:
  // With `memory`, HotSpot's lines are checked against the code that is there now.
  PerfMap(std::string path, std::shared_ptr<const Fd> file, MemoryReader memory = {});

  // Removes the two numbers from the start of a line.
  static std::optional<AddressRange> take_range(std::string_view& line);

  void update() override;
  std::vector<Frame> name(Address address, const JitMoment& moment) override;

 private:
  void add_line(std::string_view line);
  bool outdated(AddressRange code, Address address) const;

  std::string path_;
  std::shared_ptr<const Fd> file_;
  MemoryReader memory_;
  std::optional<AddressRange> interpreter_;  // HotSpot's, which never moves
  CodeHistory<std::string> history_;         // since the line's offset
  uint64_t offset_ = 0;                      // of the first line not yet read
  uint64_t lines_ = 0;
  std::string last_line_;
  bool given_up_ = false;
};

}  // namespace hotstack
