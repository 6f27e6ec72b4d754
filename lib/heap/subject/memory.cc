#include "heap/subject/memory.h"

#include <bit>

namespace hotstack::heap {
namespace {

// The kernel holds the target's lock on its mappings for no more than one such read.
constexpr uint64_t kWindowSize = 256 << 10;
constexpr uint64_t kSinglesSize = 1 << 20;

}  // namespace

Memory::Memory(Subject& subject, std::function<void(uint64_t)> on_read)
    : subject_(subject),
      on_read_(std::move(on_read)),
      page_size_(subject.page_size()),
      page_bits_(std::countr_zero(page_size_)),
      singles_(kSinglesSize / page_size_) {}

void Memory::load(Copy& copy, Range range) {
  const uint64_t start = range.start & ~(page_size_ - 1);
  const uint64_t pages = (std::min(range.end - start, kWindowSize) + page_size_ - 1) >> page_bits_;
  const uint64_t size = pages << page_bits_;
  on_read_(pages > 1 ? size : 0);
  copy.range = {start, start + size};
  if (copy.words.size() < size / 8) copy.words.resize(size / 8);
  copy.pages.resize(pages);
  char* bytes = reinterpret_cast<char*>(copy.words.data());
  subject_.read(start, copy.pages, bytes);
  copy.whole = true;
  for (size_t i = 0; i < pages; ++i) {
    if (copy.pages[i] == Page::missing) copy.whole = false;
    if (copy.pages[i] == Page::blank && &copy != &scanned_)
      std::fill_n(bytes + (i << page_bits_), page_size_, 0);
  }
}

Memory::Copy& Memory::page_of(uint64_t address) {
  Copy& copy = singles_[(address >> page_bits_) % singles_.size()];
  if (!copy.range.contains(address)) load(copy, {address, address + 1});
  return copy;
}

uint64_t Memory::fresh_word(uint64_t address) {
  singles_[(address >> page_bits_) % singles_.size()].range = {};
  const Copy& page = page_of(address);
  return page.pages[0] == Page::present ? *page.at(address) : 0;
}

void Memory::copy(uint64_t address, std::span<uint64_t> words) {
  if (window_.holds(address, words.size_bytes()) && window_.whole) {
    std::copy_n(window_.at(address), words.size(), words.begin());
    return;
  }
  for (size_t i = 0; i < words.size(); ++i) words[i] = word_or_zero(address + 8 * i);
}

void Memory::forget() {
  window_.range = {};
  for (Copy& copy : singles_) copy.range = {};
}

void Memory::scan_by_pieces(Range range, const std::function<void(uint64_t, Words)>& visit) {
  const bool small = range.size() <= page_size_;
  while ((range.start = skip_blank(range)) + 8 <= range.end) {
    const bool in_window = window_.holds(range.start, range.size());
    if (!in_window && !small) load(scanned_, range);
    const Copy& copy = in_window ? window_ : small ? page_of(range.start) : scanned_;
    const uint64_t limit = std::min(range.end, copy.range.end);
    while (range.start < limit) {
      const Page kind = state(copy, range.start);
      uint64_t end = range.start;
      while (end < limit && state(copy, end) == kind) end = (end | (page_size_ - 1)) + 1;
      end = std::min(end, limit);
      if (kind == Page::missing) missing_ += end - range.start;
      if (kind == Page::present)
        visit(range.start, {copy.at(range.start), (end - range.start) / 8});
      range.start = end;
    }
  }
}

}  // namespace hotstack::heap
