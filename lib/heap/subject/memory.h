#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "heap/subject/subject.h"

namespace hotstack::heap {

using Words = std::span<const uint64_t>;

// Copies of a subject's pages: a window for going through memory in order, and a few single pages
// for following pointers. A blank page reads as zeros. All addresses are multiples of 8.
class Memory {
 public:
  // Of what follows the address given to `advance`, this much is then in the window.
  static constexpr uint64_t kAhead = 17 << 10;

  // `on_read` gets the size of each read in order, and 0 for a single page. It may throw.
  Memory(Subject& subject, std::function<void(uint64_t)> on_read);

  void advance(uint64_t address, uint64_t limit) {
    if (!window_.holds(address, std::min(kAhead, limit - address))) load(window_, {address, limit});
  }
  // Nothing if its page is missing.
  std::optional<uint64_t> word(uint64_t address) {
    const Copy& copy = window_.holds(address, 8) ? window_ : page_of(address);
    if (state(copy, address) == Page::missing) return std::nullopt;
    return *copy.at(address);
  }
  uint64_t word_or_zero(uint64_t address) { return word(address).value_or(0); }
  // What the window has of `range`, whatever its pages are.
  Words peek(Range range) const {
    if (!window_.holds(range.start, range.size())) return {};
    return {window_.at(range.start), range.size() / 8};
  }
  // As it is now.
  uint64_t fresh_word(uint64_t address);
  // What is missing reads as zeros.
  void copy(uint64_t address, std::span<uint64_t> words);
  Page page_state(uint64_t address) { return state(page_of(address), address); }
  uint64_t skip_blank(Range range) { return subject_.skip_blank(range); }
  void forget();

  // Calls `visit(address, words)` for the parts of `range` that are not missing, and may leave out
  // blank ones. `visit` must not read memory.
  template <class Visit>
  void scan(Range range, const Visit& visit) {
    scan(range, visit, [](Words) {});
  }
  // `at_seam` gets the two words on either side of where one part follows another.
  template <class Visit, class AtSeam>
  void scan(Range range, const Visit& visit, const AtSeam& at_seam) {
    if (window_.holds(range.start, range.size()) && window_.whole) {
      return visit(range.start, Words(window_.at(range.start), range.size() / 8));
    }
    std::array<uint64_t, 2> seam{};
    uint64_t end = 0;
    scan_by_pieces(range, [&](uint64_t address, Words words) {
      if (words.empty()) return;
      seam[1] = words.front();
      if (address == end) at_seam(seam);
      seam[0] = words.back();
      end = address + words.size_bytes();
      visit(address, words);
    });
  }
  // The bytes that scans have had to leave out since the last call.
  uint64_t take_missing() { return std::exchange(missing_, 0); }

 private:
  struct Copy {
    Range range;
    std::vector<uint64_t> words;
    std::vector<Page> pages;
    bool whole = true;  // no page is missing

    bool holds(uint64_t address, uint64_t size) const {
      return range.contains(address) && size <= range.end - address;
    }
    const uint64_t* at(uint64_t address) const { return &words[(address - range.start) / 8]; }
  };

  Page state(const Copy& copy, uint64_t address) const {
    return copy.pages[(address - copy.range.start) >> page_bits_];
  }
  // As much from the start of `range` as fits.
  void load(Copy& copy, Range range);
  Copy& page_of(uint64_t address);
  void scan_by_pieces(Range range, const std::function<void(uint64_t, Words)>& visit);

  Subject& subject_;
  const std::function<void(uint64_t)> on_read_;
  const uint64_t page_size_;
  const int page_bits_;
  Copy window_;
  Copy scanned_;  // its blank pages are not cleared
  std::vector<Copy> singles_;
  uint64_t missing_ = 0;
};

}  // namespace hotstack::heap
