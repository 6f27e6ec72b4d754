#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "modules/module_cache.h"
#include "symbolize/jit/jit_source.h"
#include "symbolize/jit/perf_map_home.h"

namespace hotstack {

// All that may tell the names of one process's generated code. A new value replaces it when more is
// found, so threads may share it.
struct JitClues {
  std::shared_ptr<ProcessAccess> process;
  pid_t tid = 0;
  PerfMapHome home;
  std::shared_ptr<const Fd> perf_map;
  std::map<std::string, std::shared_ptr<const Fd>> dumps;  // by path; null if it cannot be opened
  std::vector<MappedFile> modules;                         // without their headers
};

// The sampler's side of one process's generated code: it remembers the place that each address
// stands for, until there is a sign that other code has taken the address.
class GeneratedCode {
 public:
  // A runtime may begin to write its files at any time, so they are looked for now and then.
  bool wants_clues(Instant now) const;
  void find_clues(std::shared_ptr<ProcessAccess> process, pid_t tid,
                  std::vector<MappedFile> modules, Instant now);
  // Takes note of what the process has announced by now. Once for each snapshot that needs it.
  void catch_up(Instant taken);

  // Unset if the address is new, or stood for other code than `code`, the bytes around it.
  std::optional<uint32_t>& place_at(Address address, const std::string& code);
  const std::shared_ptr<const JitClues>& clues() const { return clues_; }
  const JitMoment& moment() const { return moment_; }

  // The process's runtime has said why its code lacks names, which beats general advice.
  bool explained = false;

 private:
  struct Known {
    std::string code;
    std::optional<uint32_t> place;
  };
  struct Growth;

  static Growth measure(const JitClues& clues, uint64_t map_read_to);

  std::shared_ptr<Hazard> hazard_ = std::make_shared<Hazard>(std::chrono::milliseconds(300));
  std::shared_ptr<const JitClues> clues_;
  Instant searched_{};
  JitMoment moment_{.perf_map_size = 0};
  uint64_t dump_sizes_ = 0;
  std::map<Address, Known> known_;
};

}  // namespace hotstack
