#include "runtimes/python/call_namer.h"

#include <algorithm>
#include <utility>

namespace hotstack::python {
namespace {

constexpr uint32_t kSightingsToSettle = 3;
// Once the process has been seen to put one code object in the place of another.
constexpr uint32_t kSightingsAmidReuse = 24;
// In one stop. The callers of so many different functions will not return soon.
constexpr size_t kMostUnsettled = 128;
constexpr size_t kCodesAtOnce = 64;
constexpr size_t kMostKnownBytes = 32 << 20;

}  // namespace

std::vector<Address> unsettled_codes(std::span<const Call> calls, const Settled& settled) {
  std::vector<Address> codes;
  Address previous;
  for (const Call& call : calls) {
    if (codes.size() == kMostUnsettled) break;
    if (call.code != previous && !std::ranges::binary_search(settled, call.code) &&
        std::ranges::find(codes, call.code) == codes.end()) {
      codes.push_back(call.code);
    }
    previous = call.code;
  }
  return codes;
}

// What is compiled from a string, such as <string>, tends to be short-lived.
bool CallNamer::is_settled(const Known& known) const {
  const std::string& file = known.code.file;
  return known.sightings >= (reuse_seen_ ? kSightingsAmidReuse : kSightingsToSettle) &&
         !known.replaced && (!file.starts_with('<') || file.starts_with("<frozen "));
}

std::shared_ptr<const Settled> CallNamer::settled() {
  if (!settled_) {
    auto settled = std::make_shared<Settled>();
    for (const auto& [address, known] : known_) {
      if (is_settled(known)) settled->push_back(address);
    }
    settled_ = std::move(settled);
  }
  return settled_;
}

bool CallNamer::remember(Address address, Code code) {
  const auto [entry, fresh] = known_.try_emplace(address);
  Known& known = entry->second;
  const bool was_settled = is_settled(known);
  const bool replaced = !fresh && known.code != code;
  if (fresh || replaced) {
    known_bytes_ += sizeof known + code.name.size() + code.file.size() + code.line_table.size();
    known = {.code = std::move(code), .replaced = replaced};
  }
  known.sightings = std::min(known.sightings + 1, kSightingsAmidReuse);
  if (replaced && !std::exchange(reuse_seen_, true)) settled_.reset();
  if (is_settled(known) != was_settled) settled_.reset();
  return !replaced;
}

bool CallNamer::catch_up(std::span<const Call> calls, const CopiedMemory& copy) {
  std::vector<Address> addresses;
  addresses.reserve(calls.size());
  for (const Call& call : calls) addresses.push_back(call.code);
  std::ranges::sort(addresses);
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());

  Reading held(copy);
  std::vector<std::optional<Code>> copied = read_codes(layout_, held, addresses);
  std::vector<Address> later;
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (std::optional<Code>& code = copied[i]) {
      remember(addresses[i], std::move(*code));
    } else if (const auto known = known_.find(addresses[i]);
               (known != known_.end() && is_settled(known->second)) ||
               addresses.size() > kMostUnsettled) {
      later.push_back(addresses[i]);
    } else {
      return false;
    }
  }

  const TargetMemory target = host_.memory();
  for (std::span<const Address> rest = later; !rest.empty();) {
    const auto some = rest.first(std::min(rest.size(), kCodesAtOnce));
    rest = rest.subspan(some.size());
    CopiedMemory memory;
    Reading now(memory, target);
    std::vector<std::optional<Code>> codes = read_codes(layout_, now, some);
    for (size_t i = 0; i < some.size(); ++i) {
      std::optional<Code>& code = codes[i];
      const bool live = code.has_value();
      if (!remember(some[i], std::move(code).value_or(Code{})) || !live) return false;
    }
  }
  return true;
}

std::optional<std::vector<NamedCall>> CallNamer::name(std::span<const Call> calls,
                                                      const CopiedMemory& copy) {
  if (known_bytes_ > kMostKnownBytes) {
    known_.clear();
    known_bytes_ = 0;
    settled_.reset();
  }
  if (!catch_up(calls, copy)) return std::nullopt;

  std::vector<NamedCall> named;
  named.reserve(calls.size());
  for (const Call& call : calls) {
    Known& known = known_.at(call.code);
    const Code& code = known.code;
    if (is_shim(code)) continue;
    const uint64_t index = instruction_index(layout_, call);
    if (index >= code.length) return std::nullopt;
    auto place = known.places.find(index);
    if (place == known.places.end()) {
      place = known.places.emplace(index, host_.place({code.frame_at(layout_, index)})).first;
    }
    named.push_back({place->second, call.anchor});
  }
  return named;
}

}  // namespace hotstack::python
