#include "unwind/function_parts.h"

#include <algorithm>

#include "arch/code_patterns.h"
#include "arch/registers.h"
#include "unwind/return_slot.h"

namespace hotstack {
namespace {

// A tail call leaves nothing on the stack but the return address.
bool has_frame_at(Address address, CodeMap& code) {
  const UnwindRule* rule = code.rule_at(address);
  return rule != nullptr && rule->cfa &&
         (rule->cfa->from != kStackPointer || std::cmp_greater(rule->cfa->bytes, kSlotSize));
}

}  // namespace

std::vector<AddressRange> function_parts(AddressRange function, CodeMap& code) {
  constexpr size_t kMostParts = 8;
  constexpr size_t kLargestPart = 1 << 20;
  std::vector<AddressRange> parts{function};
  for (size_t i = 0; i < parts.size() && parts.size() < kMostParts; ++i) {
    const std::string bytes =
        code.bytes_at(parts[i].start, std::min(parts[i].size(), kLargestPart));
    for (const Address target : jumps_in(bytes, parts[i].start).targets) {
      const auto holds_target = [&](const AddressRange& part) { return part.contains(target); };
      if (std::ranges::any_of(parts, holds_target) || !has_frame_at(target, code)) continue;
      if (const auto part = code.function_at(target)) parts.push_back(*part);
    }
  }
  return parts;
}

}  // namespace hotstack
