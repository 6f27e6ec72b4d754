#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "capture/snapshot.h"
#include "modules/address_space.h"
#include "unwind/code_map.h"

namespace hotstack {

// An address space as it was at one snapshot. A region counts only if it can be shown to have held
// its module then; see AddressSpace.
class SnapshotCode final : public CodeMap {
 public:
  struct Location {
    LoadedModule* module;  // null for generated code
    uint64_t address;      // in the module's file
  };

  SnapshotCode(AddressSpace& space, const Snapshot& snapshot, pid_t tid)
      : space_(space), snapshot_(snapshot), tid_(tid) {}

  std::optional<Location> locate(Address address);
  // `maps` should be read again.
  bool stale() const { return stale_; }
  // The snapshot lacks a witness that the next one will have.
  bool unwitnessed() const { return unwitnessed_; }

  bool is_code(Address address) override { return locate(address).has_value(); }
  bool is_generated(Address address) override;
  std::optional<FrameShape> frame_shape_at(Address address) override;
  const UnwindRule* rule_at(Address address) override;
  std::optional<AddressRange> function_at(Address address) override;
  std::string bytes_at(Address address, size_t size) override;
  std::optional<Address> entry_of(Address address) override;
  std::optional<Address> pointer_at(Address slot) override;

 private:
  bool held(Region& region, bool (SnapshotCode::*check)(Region&));
  bool check_current(Region& region);
  bool check_retired(Region& region);
  bool check_live(Region& region, const LoadedModule& module);
  bool matches(Region& region, const LoadedModule& module, std::string_view header);
  std::string generated_bytes_at(Address address, size_t size);

  AddressSpace& space_;
  const Snapshot& snapshot_;
  const pid_t tid_;
  std::vector<std::pair<const Region*, bool>> verdicts_;
  std::map<Address, std::string> generated_pages_;
  bool stale_ = false;
  bool unwitnessed_ = false;
};

}  // namespace hotstack
