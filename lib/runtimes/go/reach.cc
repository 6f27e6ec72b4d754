#include "runtimes/go/reach.h"

#include <algorithm>
#include <bit>
#include <map>
#include <unordered_set>
#include <utility>

#include "arch/byte_reader.h"

namespace hotstack::go {
namespace {

constexpr uint64_t kMostSpans = 16 << 10;
constexpr uint64_t kMostMarkedBytes = 16 << 20;
constexpr uint64_t kHeapPage = 8192;
constexpr uint64_t kSmallestStack = 2048;
constexpr uint8_t kSpanInUse = 1;

struct Span {
  AddressRange range;
  uint64_t object_size = 0;
  bool has_pointers = false;
  std::vector<bool> marked;
  std::string bytes;  // once one of its objects is looked into
};

// By address. None if one cannot be read.
std::vector<Span> read_spans(const HeapLayout& heap, const TargetMemory& memory) {
  const uint64_t count = memory.read<uint64_t>(heap.spans + 8).value_or(0);
  if (count > kMostSpans) return {};
  std::string records(count * heap.size, '\0');
  std::vector<Transfer> transfers;
  const std::string list = memory.bytes(memory.pointer(heap.spans), count * sizeof(Address));
  if (list.size() != count * sizeof(Address)) return {};
  for (ByteReader words(list); !words.empty();) {
    const Address record{words.u64()};
    transfers.push_back({{record, record + heap.size}, &records[transfers.size() * heap.size]});
  }
  memory.gather(transfers);
  std::vector<Span> spans;
  for (const Transfer& transfer : transfers) {
    if (transfer.copied != heap.size) return {};
    const std::string_view record(transfer.buffer, heap.size);
    if (ByteReader(record, heap.state).u8() != kSpanInUse) continue;
    const Address start{ByteReader(record, heap.start).u64()};
    const uint64_t size = ByteReader(record, heap.pages).u64() * kHeapPage;
    const uint64_t object_size = ByteReader(record, heap.object_size).u64();
    if (object_size == 0 || size / object_size > kHeapPage / sizeof(Address)) return {};
    spans.push_back({{start, start + size},
                     object_size,
                     (ByteReader(record, heap.size_class).u8() & 1) == 0,
                     std::vector<bool>(size / object_size + 1)});
  }
  std::ranges::sort(spans, {}, [](const Span& span) { return span.range.start; });
  return spans;
}

class Marking {
 public:
  Marking(std::vector<Span> spans, const Layout& layout, const TargetMemory& memory)
      : spans_(std::move(spans)), layout_(layout), memory_(memory) {}

  void add(const Waiting& one) {
    const auto is_global = [&](Address address) { return object_at(address).span == nullptr; };
    if (!one.objects || std::ranges::any_of(*one.objects, is_global))
      return woken_.push_back(&one.goroutine);
    unreached_.insert(one.goroutine.id);
    waiters_.insert(one.goroutine.address.value);
    // The runtime's list of all goroutines is no way to their memory.
    pass_over(one.goroutine.address);
    for (const Address object : *one.objects)
      waiting_on_.emplace(object_at(object).start(), &one.goroutine);
  }

  std::optional<std::set<uint64_t>> run(const HeapLayout& heap) {
    // The rest of a processor is caches, which are full of stale pointers.
    const uint64_t count = memory_.read<uint32_t>(heap.processors + 8).value_or(0);
    const Address items = memory_.pointer(heap.processors);
    const std::string processors = read({items, items + count * sizeof(Address)});
    for (ByteReader words(processors); !words.empty();) pass_over({words.u64()});
    for (ByteReader words(processors); !words.empty() && is_whole_;) {
      const Address timers = Address{words.u64()} + heap.timers;
      mark_from(read({timers, timers + heap.timers_size}));
    }
    for (const AddressRange range : heap.globals) mark_from(read(range));
    while (!unreached_.empty() && is_whole_ && !(woken_.empty() && pending_.empty())) {
      if (!woken_.empty()) {
        const Goroutine& one = *woken_.back();
        woken_.pop_back();
        mark_from(read({one.address + sizeof(AddressRange), one.address + layout_.size}));
        mark_from(read({one.sp, one.stack.end}));
        continue;
      }
      const Object object = pending_.back();
      pending_.pop_back();
      look_into(object);
    }
    return is_whole_ ? std::optional(unreached_) : std::nullopt;
  }

 private:
  struct Object {
    Span* span = nullptr;
    uint64_t index = 0;

    Address start() const { return span->range.start + index * span->object_size; }
  };

  Object object_at(Address address) {
    if (spans_.empty() || address < spans_[0].range.start) return {};
    Span& span = std::ranges::upper_bound(spans_, address, {},
                                          [](const Span& one) { return one.range.start; })[-1];
    if (!span.range.contains(address)) return {};
    return {&span, (address - span.range.start) / span.object_size};
  }

  void pass_over(Address address) {
    if (const Object object = object_at(address); object.span != nullptr)
      object.span->marked[object.index] = true;
  }

  // It begins with the bounds of a stack, whose end is the start of whatever comes next.
  bool is_goroutine(std::string_view bytes) const {
    const AddressRange stack = value_in<AddressRange>(bytes).value_or(AddressRange{});
    return bytes.size() >= layout_.size && bytes.size() < layout_.size * 5 / 4 &&
           stack.size() >= kSmallestStack && std::has_single_bit(stack.size());
  }

  std::string read(AddressRange range) {
    is_whole_ = is_whole_ && range.size() <= bytes_left_;
    if (!is_whole_) return "";
    bytes_left_ -= range.size();
    std::string bytes = memory_.bytes(range.start, range.size());
    is_whole_ = bytes.size() == range.size();
    return bytes;
  }

  void look_into(Object object) {
    Span& span = *object.span;
    if (span.bytes.empty()) span.bytes = read(span.range);
    if (!is_whole_) return;
    const std::string_view bytes =
        std::string_view(span.bytes).substr(object.index * span.object_size, span.object_size);
    // A waiter's place in a queue begins with its address, and leads to what it waits on.
    if (waiters_.contains(ByteReader(bytes).u64())) return;
    mark_from(slice(bytes, is_goroutine(bytes) ? sizeof(AddressRange) : 0));
  }

  void mark_from(std::string_view bytes) {
    for (ByteReader words(bytes); !words.empty();) {
      const Object object = object_at({words.u64()});
      if (object.span == nullptr || object.span->marked[object.index]) continue;
      object.span->marked[object.index] = true;
      if (object.span->has_pointers) pending_.push_back(object);
      for (auto [one, end] = waiting_on_.equal_range(object.start()); one != end; ++one) {
        if (unreached_.erase(one->second->id) > 0) woken_.push_back(one->second);
      }
    }
  }

  std::vector<Span> spans_;
  const Layout& layout_;
  const TargetMemory memory_;
  std::set<uint64_t> unreached_;
  std::unordered_set<uint64_t> waiters_;  // the addresses of all that were ever among those
  std::multimap<Address, const Goroutine*> waiting_on_;
  std::vector<const Goroutine*> woken_;
  std::vector<Object> pending_;
  uint64_t bytes_left_ = kMostMarkedBytes;
  bool is_whole_ = true;
};

}  // namespace

std::optional<std::set<uint64_t>> find_unreached(std::span<const Waiting> all, const Layout& layout,
                                                 const HeapLayout& heap,
                                                 const TargetMemory& memory) {
  std::vector<Span> spans = read_spans(heap, memory);
  if (spans.empty()) return std::nullopt;
  Marking marking(std::move(spans), layout, memory);
  for (const Waiting& one : all) marking.add(one);
  return marking.run(heap);
}

}  // namespace hotstack::go
