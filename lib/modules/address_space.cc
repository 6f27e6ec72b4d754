#include "modules/address_space.h"

#include <algorithm>
#include <map>
#include <utility>

#include "arch/ranges.h"
#include "modules/moved_code.h"

namespace hotstack {
namespace {

constexpr uint64_t kWitnessedSnapshots = 16;
constexpr size_t kMostRetired = 16;
constexpr size_t kUsualRegions = 16;  // of one file
// Reading `maps` takes a lock that the target wants: at most a tenth of the time, after a start.
constexpr int kRestPerRead = 10;
constexpr Nanos kReadSavings = std::chrono::seconds(2);

bool same_file(const Mapping& a, const Mapping& b) {
  return a.device == b.device && a.inode == b.inode && (a.inode != 0 || a.path == b.path);
}

bool same_mapping(const Mapping& a, const Mapping& b) {
  return a.range == b.range && a.offset == b.offset && a.moved == b.moved && a.path == b.path &&
         same_file(a, b);
}

bool overlap(const Region& a, const Region& b) {
  return a.start() < b.mapping.range.end && b.start() < a.mapping.range.end;
}

bool has_file(const Mapping& mapping) { return mapping.inode != 0 || mapping.path == "[vdso]"; }

// The neighbours of files[index] that belong to the same copy of its file.
std::span<const Mapping> parts_around(std::span<const Mapping> files, size_t index) {
  constexpr size_t kMostParts = 64;
  const auto belongs = [&](size_t i) { return same_file(files[i], files[index]); };
  size_t first = index;
  while (first > 0 && index - first < kMostParts && belongs(first - 1) && files[first].offset != 0)
    --first;
  size_t end = index;
  while (end < files.size() && end < index + kMostParts && belongs(end)) ++end;
  return files.subspan(first, end - first);
}

std::shared_ptr<const Readable> readable_of(const std::vector<Mapping>& mappings) {
  auto readable = std::make_shared<Readable>();
  Address previous_end;
  for (const Mapping& mapping : mappings) {
    // The main thread's stack grows into the room below it.
    const Address start = mapping.path == "[stack]" ? previous_end : mapping.range.start;
    if (mapping.readable) readable->push_back({start, mapping.range.end});
    previous_end = mapping.range.end;
  }
  return readable;
}

}  // namespace

Errno AddressSpace::refresh(pid_t tid, std::vector<Mapping>* read) {
  const Instant began = Clock::now();
  if (paid_until_ > began) return Errno{EAGAIN};
  const Nanos cpu_before = own_cpu_time();
  auto mappings = process_->read_maps(tid);
  if (!mappings) return mappings.error();
  if (mappings->empty()) return Errno{ESRCH};
  if (read != nullptr) *read = *mappings;
  claim_moved_code(*mappings);
  check_program(tid, *mappings);
  adopt(*mappings);
  readable_ = readable_of(*mappings);
  const auto stack = std::ranges::find(*mappings, "[stack]", &Mapping::path);
  stack_floor_ = stack != mappings->end() ? stack->range.start : Address{};
  refreshed_ = began;
  const Nanos cost = own_cpu_time() - cpu_before;
  paid_until_ = std::max(paid_until_, began - kReadSavings) + cost * kRestPerRead;
  return Errno{0};
}

void AddressSpace::check_program(pid_t tid, std::vector<Mapping>& mappings) {
  const auto path = process_->read_executable(tid);
  const auto first = path ? std::ranges::find(mappings, *path, &Mapping::path) : mappings.end();
  if (first != mappings.end()) {
    const Address start = first->range.start;
    if (*path != program_.file()) {
      foreign_ = foreign_architecture(process_->read_header(tid, start, 64));
    }
    program_.update(process_, tid, *path);
  }
  for (Mapping& mapping : mappings) {
    if (mapping.path == program_.file()) mapping.path = program_.path();
  }
}

void AddressSpace::adopt(const std::vector<Mapping>& mappings) {
  std::vector<std::shared_ptr<Region>> regions;
  std::vector<Region*> added;
  auto old = regions_.begin();
  const auto retire_below = [&](Address address) {
    for (; old != regions_.end() && (*old)->start() < address; ++old) {
      if ((*old)->header) retired_.push_back(*old);
    }
  };
  const auto files = std::make_shared<std::vector<Mapping>>();
  files->reserve(std::ranges::count_if(mappings, has_file));
  std::ranges::copy_if(mappings, std::back_inserter(*files), has_file);
  size_t files_passed = 0;
  std::map<uint64_t, size_t> regions_by_inode;
  for (const Mapping& mapping : mappings) {
    files_passed += has_file(mapping) ? 1 : 0;
    if (!mapping.executable) continue;
    const auto parts =
        has_file(mapping) ? parts_around(*files, files_passed - 1) : std::span<const Mapping>();
    const bool repeats = mapping.inode != 0 && ++regions_by_inode[mapping.inode] > kUsualRegions;
    retire_below(mapping.range.start);
    if (old != regions_.end() && same_mapping((*old)->mapping, mapping)) {
      Region& kept = *regions.emplace_back(*old++);
      kept.parts = parts;
      kept.table = files;
      continue;
    }
    Region region{.mapping = mapping,
                  .parts = parts,
                  .table = files,
                  .seen = Clock::now(),
                  .seen_after = snapshots_,
                  .repeats = repeats};
    if (!region.parts.empty() && region.parts[0].offset == 0 && region.parts[0].readable) {
      region.header = region.parts[0].range.start;
    }
    // The processes of a job run the same code, and each would else be read a second time.
    region.hit = snapshots_ == 0 && !repeats && modules_.knows(mapping);
    added.push_back(regions.emplace_back(std::make_shared<Region>(std::move(region))).get());
  }
  retire_below({UINT64_MAX});
  regions_ = std::move(regions);
  any_doubted_ = any_doubted_ || !added.empty();

  for (Region* region : added) {
    std::erase_if(retired_, [&](const std::shared_ptr<Region>& gone) {
      if (!overlap(*gone, *region)) return false;
      const bool returned = same_mapping(gone->mapping, region->mapping);
      region->swaps = std::max(region->swaps, gone->swaps + 1);
      region->hit = region->hit || gone->hit;
      return returned;
    });
  }
  // The loader maps a library in several steps, and those in between are of no use later.
  std::erase_if(retired_, [&](const std::shared_ptr<Region>& gone) {
    return !gone->module && retired_.size() > kMostRetired;
  });
  if (retired_.size() > kMostRetired)
    retired_.erase(retired_.begin(), retired_.end() - kMostRetired);
}

bool AddressSpace::needs_witness(const Region& region) const {
  return snapshots_ - region.seen_after <= kWitnessedSnapshots ||
         (region.swaps > 0 && Clock::now() - region.seen < kContestTime);
}

bool AddressSpace::is_readable(Address address) const {
  return readable_ && element_at(*readable_, address) != nullptr;
}

void AddressSpace::prepare(CopyPlan& plan) {
  ++snapshots_;
  plan.readable = readable_;
  plan.stack_floor = stack_floor_;
  plan.also.clear();
  if (!std::exchange(any_doubted_, false)) return;
  for (const auto* list : {&regions_, &retired_}) {
    for (const auto& region : *list) {
      if (!region->header || !needs_witness(*region)) continue;
      any_doubted_ = true;
      if (!region->hit) continue;
      const AddressRange header{*region->header, *region->header + ElfFile::kFingerprintSize};
      if (std::ranges::count(plan.also, header) == 0) plan.also.push_back(header);
    }
  }
}

void AddressSpace::contest(Region& region) {
  region.seen = Clock::now();
  region.seen_after = snapshots_;
  ++region.swaps;
  any_doubted_ = true;
}

std::shared_ptr<Region> AddressSpace::region_at(Address address) const {
  const auto* region = element_at(regions_, address, [](auto& one) { return one->mapping.range; });
  return region != nullptr ? *region : nullptr;
}

GeneratedCode& AddressSpace::generated_code(pid_t tid, Instant taken) {
  if (generated_.wants_clues(taken)) {
    std::vector<MappedFile> files;
    for (const auto& region : regions_) {
      if (region->mapping.inode != 0 && !region->repeats) files.push_back(file_of(*region, tid));
    }
    generated_.find_clues(process_, tid, std::move(files), taken);
  }
  generated_.catch_up(taken);
  return generated_;
}

LoadedModule* AddressSpace::module_of(Region& region, pid_t tid) {
  if (region.parts.empty()) return nullptr;
  const LoadedModule* known = region.module ? region.module->get() : nullptr;
  if (!region.module || (known != nullptr && !known->loaded() && !known->stalled())) {
    region.module = load_module(region, tid);
  }
  return region.module->get();
}

MappedFile AddressSpace::file_of(const Region& region, pid_t tid) const {
  return {process_, tid, region.mapping, {region.parts.begin(), region.parts.end()}};
}

std::shared_ptr<LoadedModule> AddressSpace::load_module(const Region& region, pid_t tid) {
  MappedFile mapped = file_of(region, tid);
  if (const auto start = region.header) {
    mapped.header = process_->read_header(tid, *start, ElfFile::kFingerprintSize);
  }
  if (!region.mapping.moved) return modules_.load(mapped);

  const auto unmoved = std::ranges::find(region.parts, false, &Mapping::moved);
  if (unmoved == region.parts.end() || !mapped.header.starts_with("\177ELF")) return nullptr;
  mapped.code = *unmoved;
  std::shared_ptr<LoadedModule> module = modules_.load(mapped);
  if (!module || !module->loaded()) return module;
  const auto is_files = [&](AddressRange probe) {
    const std::string bytes = process_->read_bytes(tid, probe);
    return bytes.find_first_not_of('\0') != std::string::npos &&
           bytes == module->bytes_at(region.file_address(probe.start, *module), probe.size());
  };
  return std::ranges::any_of(probes_in(region.mapping.range), is_files) ? module : nullptr;
}

}  // namespace hotstack
