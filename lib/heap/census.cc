#include "heap/census.h"

#include <array>
#include <bit>

namespace hotstack::heap {
namespace {

constexpr size_t kSizeClasses = 65 + 4 * 54;
constexpr size_t kLooks = 4;

bool is_within(const std::vector<Range>& ranges, uint64_t address) {
  if (ranges.empty() || address < ranges.front().start || address >= ranges.back().end)
    return false;
  return std::ranges::upper_bound(ranges, address, {}, &Range::end)->contains(address);
}

void join(std::vector<Range>& ranges, Range range) {
  if (!ranges.empty() && ranges.back().end == range.start) {
    ranges.back().end = range.end;
  } else {
    ranges.push_back(range);
  }
}

// Enough letters up to a terminator or the end. Six would be any pointer's bytes, now and then.
bool is_text(std::string_view bytes) {
  constexpr size_t kShortest = 7;
  const std::string_view text = bytes.substr(0, bytes.find('\0'));
  if (text.size() < kShortest) return false;
  size_t beyond_ascii = 0;
  for (const unsigned char byte : text) {
    if (byte < ' ' && byte != '\n' && byte != '\t' && byte != '\r') return false;
    beyond_ascii += byte >> 7;
  }
  return beyond_ascii * 4 <= text.size();
}

// The same for sizes that count as about one: each up to 1 KiB, and then four to a doubling.
uint64_t size_class_of(uint64_t block_size) {
  constexpr int kExactBits = 10;
  if (block_size <= 1 << kExactBits) return block_size / 16;
  const int bits = std::bit_width(block_size) - 1;
  return 65 + 4 * (bits - kExactBits) + (block_size >> (bits - 2) & 3);
}

}  // namespace

Census::Census(Memory& memory, Files& files, std::span<const Area> areas)
    : memory_(memory), files_(files), by_size_and_look_(kSizeClasses * kLooks, kNoGroup) {
  for (const Area& area : areas) {
    join(mapped_, area.range);
    if (!area.anonymous) join(of_files_, area.range);
  }
}

GroupId Census::type_group(uint64_t word) {
  constexpr size_t kMostWords = 1 << 17;
  if (word % 8 != 0 || !is_within(of_files_, word)) return kNoGroup;
  if (const auto known = by_first_word_.find(word); known != by_first_word_.end())
    return known->second;
  const std::string type = files_.type_with_vtable(word);
  GroupId id = kNoGroup;
  if (!type.empty() && groups_.size() + by_size_and_look_.size() < kNoGroup) {
    const auto [entry, added] = by_type_.try_emplace(type, static_cast<GroupId>(groups_.size()));
    if (added) groups_.push_back({type, true});
    id = entry->second;
  }
  if (by_first_word_.size() == kMostWords) by_first_word_.clear();
  return by_first_word_[word] = id;
}

Census::Look Census::look_of(Words words, size_t bytes) const {
  if (is_text({reinterpret_cast<const char*>(words.data()), bytes})) return Look::text;
  size_t set = 0;
  size_t pointers = 0;
  for (const uint64_t word : words) {
    set += word != 0 ? 1 : 0;
    pointers += is_within(mapped_, word) ? 1 : 0;
  }
  return set == 0 ? Look::zeros : pointers * 4 >= set ? Look::pointers : Look::data;
}

GroupId Census::add(Range block) {
  constexpr std::string_view kWords[kLooks] = {"zeros", "text", "pointers", "data"};
  std::array<uint64_t, 8> buffer{};
  // The last word often has a size that malloc has left there.
  const auto words = std::span(buffer).first(std::min<size_t>(buffer.size(), block.size() / 8 - 1));
  memory_.copy(block.start, words);
  GroupId id = type_group(buffer[0]);
  if (id == kNoGroup) {
    const uint64_t size_class = size_class_of(block.size());
    const auto look = static_cast<size_t>(look_of(words, words.size_bytes()));
    GroupId& known = by_size_and_look_[size_class * kLooks + look];
    if (known == kNoGroup) {
      known = static_cast<GroupId>(groups_.size());
      groups_.push_back({std::string(kWords[look]), false, size_class});
    }
    id = known;
  }
  groups_[id].add(block.size());
  return id;
}

}  // namespace hotstack::heap
