#include "symbolize/kernel_symbols.h"

#include <algorithm>

#include "os/parse.h"

namespace hotstack {

KernelSymbols::KernelSymbols(std::string kallsyms) : text_(std::move(kallsyms)) {
  for (std::string_view rest = text_; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    const auto address = parse_integer<uint64_t>(take_word(line), 16);
    const bool code = take_word(line).find_first_of("tTwW") == 0;
    if (address > 0U) entries_.push_back({*address, code ? take_word(line) : ""});
  }
  // Of the names for one address, the kernel itself prints the first.
  std::ranges::stable_sort(entries_, {}, &Entry::address);
  const auto same = [](const Entry& a, const Entry& b) { return a.address == b.address; };
  entries_.erase(std::unique(entries_.begin(), entries_.end(), same), entries_.end());
}

std::string_view KernelSymbols::function_at(uint64_t address) const {
  constexpr uint64_t kLargestFunction = 256 << 10;  // the list gives no sizes
  const auto next = std::ranges::upper_bound(entries_, address, {}, &Entry::address);
  if (next == entries_.begin() || address - next[-1].address > kLargestFunction) return {};
  return next[-1].function;
}

}  // namespace hotstack
