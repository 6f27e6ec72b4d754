#include "modules/snapshot_code.h"

#include <array>

#include "arch/byte_reader.h"

namespace hotstack {

std::optional<SnapshotCode::Location> SnapshotCode::locate(Address address) {
  Region* region = space_.region_at(address).get();
  if (region != nullptr && !held(*region, &SnapshotCode::check_current)) region = nullptr;
  for (auto gone = space_.retired().rbegin(); !region && gone != space_.retired().rend(); ++gone) {
    if ((*gone)->mapping.range.contains(address) && held(**gone, &SnapshotCode::check_retired)) {
      region = gone->get();
    }
  }
  if (region == nullptr) return std::nullopt;
  LoadedModule* module = region->module ? region->module->get() : nullptr;
  if (module == nullptr) return Location{nullptr, address.value};
  return Location{module, region->file_address(address, *module)};
}

bool SnapshotCode::held(Region& region, bool (SnapshotCode::*check)(Region&)) {
  for (const auto& [known, verdict] : verdicts_) {
    if (known == &region) return verdict;
  }
  const bool verdict = (this->*check)(region);
  verdicts_.emplace_back(&region, verdict);
  return verdict;
}

bool SnapshotCode::check_current(Region& region) {
  const LoadedModule* module = space_.module_of(region, tid_);
  if (module == nullptr || !region.header || module->fingerprint().empty()) return true;
  region.hit = true;
  const std::string_view witness =
      snapshot_.memory.bytes_at(*region.header, ElfFile::kFingerprintSize);
  if (!witness.empty()) return matches(region, *module, witness);

  const bool perf = snapshot_.source == Snapshot::Source::perf;
  if (!perf && space_.needs_witness(region) && !snapshot_.memory.asked_for(*region.header)) {
    unwitnessed_ = true;
  }
  // What is there now counts only if it was there before the snapshot too. After swaps, only time
  // tells that they have ended. A single one is most often an exec.
  const Nanos settled_for = snapshot_.taken - region.seen;
  const bool doubted = region.swaps > 1    ? settled_for < kContestTime
                       : region.swaps == 1 ? settled_for < std::chrono::milliseconds(50)
                                           : perf && region.seen_after > 0 && settled_for < Nanos{};
  return check_live(region, *module) && !doubted;
}

bool SnapshotCode::check_live(Region& region, const LoadedModule& module) {
  std::array<char, ElfFile::kFingerprintSize> bytes;
  Transfer header{.range = {*region.header, *region.header + module.fingerprint().size()},
                  .buffer = bytes.data(),
                  .of_file = true};
  const Errno error = space_.process().read_memory(tid_, {&header, 1});
  if (header.copied > 0) return matches(region, module, {bytes.data(), header.copied});

  // Only `maps` can tell now. Where memory is closed to us, that is not read for every snapshot.
  constexpr Nanos kTrustedAge = std::chrono::milliseconds(100);
  const Nanos age = snapshot_.taken - space_.refreshed();
  if (age > (error.code == 0 ? Nanos{} : kTrustedAge)) stale_ = true;
  return region.swaps == 0 || error.code != 0;
}

bool SnapshotCode::matches(Region& region, const LoadedModule& module, std::string_view header) {
  if (header.starts_with(module.fingerprint())) return true;
  stale_ = true;
  space_.contest(region);
  // If `maps` still names this inode, the file may have been written over: look for it again.
  if (space_.refreshed() > snapshot_.taken) region.module.reset();
  return false;
}

bool SnapshotCode::check_retired(Region& region) {
  const LoadedModule* module = space_.module_of(region, tid_);
  if (module == nullptr || !module->has_file()) return false;
  region.hit = true;
  return snapshot_.memory.bytes_at(*region.header, ElfFile::kFingerprintSize)
      .starts_with(module->fingerprint());
}

const UnwindRule* SnapshotCode::rule_at(Address address) {
  const auto at = locate(address);
  return at && at->module != nullptr ? at->module->rule_at(at->address) : nullptr;
}

std::optional<AddressRange> SnapshotCode::function_at(Address address) {
  const auto at = locate(address);
  const auto range = at && at->module ? at->module->function_at(at->address) : std::nullopt;
  if (!range) return std::nullopt;
  const Address bias = address - at->address;
  return AddressRange{bias + range->start, bias + range->end};
}

std::string SnapshotCode::bytes_at(Address address, size_t size) {
  const auto at = locate(address);
  if (!at) return "";
  return at->module != nullptr ? at->module->bytes_at(at->address, size)
                               : generated_bytes_at(address, size);
}

// Generated code may change at any time, so what is read of it serves one snapshot only.
std::string SnapshotCode::generated_bytes_at(Address address, size_t size) {
  std::string bytes;
  while (bytes.size() < size) {
    const Address next = address + bytes.size();
    const auto [page, fresh] = generated_pages_.try_emplace(next.page());
    if (fresh && is_generated(next)) {
      page->second = space_.process().read_bytes(tid_, {next.page(), next.page() + kPageSize});
    }
    if (page->second.size() != kPageSize) break;
    bytes.append(page->second, next - next.page(), size - bytes.size());
  }
  return bytes;
}

bool SnapshotCode::is_generated(Address address) {
  const auto at = locate(address);
  return at && at->module == nullptr;
}

std::optional<FrameShape> SnapshotCode::frame_shape_at(Address address) {
  const auto at = locate(address);
  return at && at->module != nullptr ? at->module->frame_shape_at(at->address) : std::nullopt;
}

std::optional<Address> SnapshotCode::entry_of(Address address) {
  const auto at = locate(address);
  const auto entry = at && at->module != nullptr ? at->module->entry() : std::nullopt;
  if (!entry) return std::nullopt;
  return address - at->address + *entry;
}

std::optional<Address> SnapshotCode::pointer_at(Address slot) {
  const std::string bytes = space_.process().read_bytes(tid_, {slot, slot + sizeof(uint64_t)});
  if (bytes.size() != sizeof(uint64_t)) return std::nullopt;
  return Address{ByteReader(bytes).u64()};
}

}  // namespace hotstack
