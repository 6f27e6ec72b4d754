#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "capture/copy_plan.h"
#include "modules/generated_code.h"
#include "modules/module_cache.h"
#include "modules/program_name.h"
#include "os/proc/process_access.h"

namespace hotstack {

// One executable mapping.
struct Region {
  Mapping mapping;
  std::span<const Mapping> parts;  // all the mappings of its file; none for generated code
  std::shared_ptr<const std::vector<Mapping>> table;    // that `parts` points into
  std::optional<Address> header;                        // where the start of the file is mapped
  std::optional<std::shared_ptr<LoadedModule>> module;  // once looked for; null for generated code

  Instant seen;             // first, or again after something else was found there
  uint64_t seen_after = 0;  // that many snapshots of the process
  uint32_t swaps = 0;       // how often different files have followed each other here
  bool hit = false;         // by some stack
  bool examined = false;    // for language runtimes
  bool repeats = false;     // its file has many regions before it, which tell all about the file

  Address start() const { return mapping.range.start; }
  // In the file of `loaded`, which is its module.
  uint64_t file_address(Address address, const LoadedModule& loaded) const {
    if (mapping.moved && header) return address - *header + loaded.address_of(0);
    return loaded.address_of(address - start() + mapping.offset);
  }
};

// Where a process has its code. What `maps` said goes stale with dlclose and exec, at any moment,
// and then an address would get another file's name. So the first bytes of a module are compared
// with its file for each snapshot: afterwards as a rule, but as part of the snapshot (a witness)
// while the region is new or has lately changed hands.
class AddressSpace {
 public:
  AddressSpace(std::shared_ptr<ProcessAccess> process, ModuleCache& modules)
      : process_(std::move(process)), modules_(modules) {}

  // Reads `maps` again. EAGAIN if that has taken too much time lately.
  Errno refresh(pid_t tid, std::vector<Mapping>* read = nullptr);
  Instant refreshed() const { return refreshed_; }
  // Tells `plan` what it needs to know for one more snapshot.
  void prepare(CopyPlan& plan);
  bool is_readable(Address address) const;

  ProcessAccess& process() const { return *process_; }
  const std::string& executable() const { return program_.path(); }
  // Set if the program is for another kind of processor.
  const std::optional<std::string>& foreign() const { return foreign_; }

  const std::vector<std::shared_ptr<Region>>& regions() const { return regions_; }
  std::shared_ptr<Region> region_at(Address address) const;
  // Regions that are gone, in which a snapshot taken a moment ago may still be.
  const std::vector<std::shared_ptr<Region>>& retired() const { return retired_; }
  LoadedModule* module_of(Region& region, pid_t tid);
  // The generated code of the present program, brought up to date for a snapshot.
  GeneratedCode& generated_code(pid_t tid, Instant taken);
  bool needs_witness(const Region& region) const;
  // Other bytes than the module's were found where `region` begins.
  void contest(Region& region);

 private:
  void adopt(const std::vector<Mapping>& mappings);
  void check_program(pid_t tid, std::vector<Mapping>& mappings);
  MappedFile file_of(const Region& region, pid_t tid) const;
  std::shared_ptr<LoadedModule> load_module(const Region& region, pid_t tid);

  std::shared_ptr<ProcessAccess> process_;
  ModuleCache& modules_;
  std::vector<std::shared_ptr<Region>> regions_;  // in address order
  std::vector<std::shared_ptr<Region>> retired_;
  std::shared_ptr<const Readable> readable_;
  Address stack_floor_;
  GeneratedCode generated_;
  ProgramName program_;
  std::optional<std::string> foreign_;
  Instant refreshed_{};
  Instant paid_until_{};
  uint64_t snapshots_ = 0;
  bool any_doubted_ = false;  // some region may need a witness
};

// How long after a change of hands a region is still doubted.
inline constexpr Nanos kContestTime = std::chrono::seconds(2);

}  // namespace hotstack
