#include "capture/copy_plan.h"

#include <algorithm>

#include "arch/kernel_interface.h"
#include "arch/ranges.h"

namespace hotstack {
namespace {

constexpr uint64_t kWholeStack = 128 << 10;  // up to this size, a stack is copied to its top
constexpr uint64_t kFirstReach = 64 << 10;
constexpr uint64_t kLargestCopy = 8 << 20;
constexpr uint64_t kSlack = 256;
constexpr size_t kMostFarRanges = 64;
// A thread may come to run on the other stack, and would then copy the dead part of it for good.
constexpr uint32_t kOldestApart = 64;
constexpr Address kEndOfUserSpace{uint64_t{1} << 56};

}  // namespace

std::optional<AddressRange> CopyPlan::mapping_of(Address address) const {
  const AddressRange* mapping = readable ? element_at(*readable, address) : nullptr;
  return mapping != nullptr ? std::optional(*mapping) : std::nullopt;
}

std::vector<AddressRange> CopyPlan::ranges(Address sp) const {
  std::vector<AddressRange> ranges;
  if (sp < Address{kPageSize} || sp >= kEndOfUserSpace) return also;
  ranges.reserve(3 + far_.size() + also.size());

  const auto mapping = mapping_of(sp);
  Address limit = mapping ? mapping->end : kEndOfUserSpace;
  if (top_ > sp) limit = std::min(limit, top_);
  const Address end = limit - sp <= kWholeStack ? limit : std::min(limit, sp + window_);
  // The page below may be a guard page, which must not fail the read of the stack.
  const Address start = std::max(sp - kRedZone, sp.page());
  ranges.push_back({start, end});
  const bool at_floor = mapping && mapping->contains(stack_floor) && start <= stack_floor;
  if (start > sp - kRedZone && !at_floor) ranges.push_back({sp - kRedZone, start});

  const auto add = [&](const Far& far, Address last_needed) {
    AddressRange range = far.range;
    if (const auto last = mapping_of(last_needed)) range.end = std::min(range.end, last->end);
    // What lies below the stack pointer on the same stack is dead.
    const bool same_stack = range.end > start || (mapping && mapping->contains(range.start));
    if (range.start < end && same_stack && !(far.apart && range.start < start)) {
      range.start = end - sizeof(uint64_t);
      if (range.end <= end) return;
    }
    if (range.size() > 0) ranges.push_back(range);
  };
  add(reach_, reach_.range.start);
  for (const Far& far : far_) add(far, far.range.end - (kSlack + 1));
  ranges.insert(ranges.end(), also.begin(), also.end());
  return ranges;
}

void CopyPlan::learn(Address sp, std::span<const AddressRange> read,
                     std::optional<Address> missing) {
  window_ = std::max(kLeastWindow, window_ - window_ / 64);
  std::erase_if(far_, [](const Far& far) { return far.apart && far.age >= kOldestApart; });
  for (Far& far : far_) ++far.age;
  const auto mapping = mapping_of(sp);
  Address top = sp;
  for (const AddressRange& range : read) {
    // mlock or madvise on a local buffer splits a stack into several mappings.
    const bool near = range.end > sp && range.start < sp + kLeastWindow &&
                      (!mapping || range.end <= mapping->end);
    if (near) window_ = std::clamp((range.end - sp) * 3 / 2, window_, kLargestCopy);
    const bool apart = range.start < sp - kRedZone && mapping && mapping->contains(range.start);
    if (!near || apart) {
      remember({{std::max(range.start - kSlack, range.start.page()), range.end + kSlack}, apart});
    }
    if (near || (mapping && mapping->contains(range.start))) top = std::max(top, range.end);
  }

  if (!missing) {
    // A stack that was cut short says little about the top.
    if (top_ < top || top_ - top > kWholeStack) top_ = top + kSlack;
    reach_ = {};
    reach_size_ = 0;
    return;
  }
  top_ = {};
  if (*missing >= kEndOfUserSpace) return;
  reach_size_ = std::clamp(reach_size_ * 4, kFirstReach, kLargestCopy);
  reach_ = {{missing->page(), *missing + reach_size_}, *missing < sp};
}

void CopyPlan::remember(Far far) {
  AddressRange& range = far.range;
  std::erase_if(far_, [&](const Far& known) {
    if (known.range.end < range.start || range.end < known.range.start) return false;
    range = {std::min(known.range.start, range.start), std::max(known.range.end, range.end)};
    return true;
  });
  range.end = std::min(range.end, range.start + kLargestCopy);
  far_.push_back(far);
  uint64_t total = 0;
  for (const Far& known : far_) total += known.range.size();
  while (far_.size() > kMostFarRanges || total > kLargestCopy) {
    total -= far_.front().range.size();
    far_.erase(far_.begin());
  }
}

}  // namespace hotstack
