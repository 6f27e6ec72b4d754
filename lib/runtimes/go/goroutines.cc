#include "runtimes/go/goroutines.h"

#include <algorithm>
#include <cstring>

#include "arch/byte_reader.h"

namespace hotstack::go {
namespace {

// The runtime's numbers for the states of a `g`.
constexpr uint32_t kRunnable = 1;
constexpr uint32_t kInSystemCall = 3;
constexpr uint32_t kWaiting = 4;
constexpr uint32_t kDead = 6;
constexpr uint32_t kPreempted = 9;
constexpr uint32_t kLeaked = 10;
constexpr uint32_t kDeadExtra = 11;
constexpr uint32_t kBeingScanned = 0x1000;

}  // namespace

bool Goroutine::is_parked() const { return status == kWaiting || status == kLeaked; }
bool Goroutine::in_system_call() const { return status == kInSystemCall; }
bool Goroutine::is_off_cpu() const {
  return is_parked() || in_system_call() || status == kRunnable || status == kPreempted;
}

Goroutine Goroutine::as_last_saved() const {
  Goroutine saved = *this;
  saved.status = kRunnable;
  return saved;
}

std::vector<Address> GoroutineReader::list() const {
  constexpr uint64_t kMostGoroutines = 4'000'000;
  // The list only grows, so an older length fits a newer array.
  const uint64_t count =
      std::min(memory_.read<uint64_t>(layout_.all + 8).value_or(0), kMostGoroutines);
  const std::string bytes = memory_.bytes(memory_.pointer(layout_.all), count * sizeof(Address));
  std::vector<Address> addresses;
  addresses.reserve(bytes.size() / sizeof(Address));
  for (ByteReader words(bytes); !words.empty();) addresses.push_back({words.u64()});
  return addresses;
}

std::vector<Goroutine> GoroutineReader::read(std::span<const Address> addresses) const {
  // They are allocated side by side, and the kernel charges by the range.
  constexpr uint64_t kWidestGap = 2048;
  std::vector<Transfer> transfers;
  std::vector<size_t> transfer_of;
  for (const Address address : addresses) {
    if (transfers.empty() || address < transfers.back().range.end ||
        address - transfers.back().range.end > kWidestGap) {
      transfers.push_back({{address, address}});
    }
    transfers.back().range.end = address + layout_.size;
    transfer_of.push_back(transfers.size() - 1);
  }
  std::vector<std::string> buffers(transfers.size());
  for (size_t i = 0; i < transfers.size(); ++i) {
    buffers[i].resize(transfers[i].range.size());
    transfers[i].buffer = buffers[i].data();
  }
  memory_.gather(transfers);

  std::vector<Goroutine> goroutines(addresses.size());
  for (size_t i = 0; i < addresses.size(); ++i) {
    const Transfer& transfer = transfers[transfer_of[i]];
    const uint64_t start = addresses[i] - transfer.range.start;
    if (start + layout_.size > transfer.copied) continue;
    const std::string_view bytes(transfer.buffer + start, layout_.size);
    const auto word = [&](uint64_t offset) { return Address{ByteReader(bytes, offset).u64()}; };
    const uint32_t status = ByteReader(bytes, layout_.status).u32() & ~kBeingScanned;
    if (status == 0 || status == kDead || status == kDeadExtra) {
      goroutines[i].ended_id = word(layout_.id).value;
      continue;
    }
    const bool in_call = status == kInSystemCall;
    goroutines[i] = {.address = addresses[i],
                     .stack = {word(0), word(8)},
                     .sp = word(in_call ? layout_.syscall_sp : layout_.sp),
                     .pc = word(in_call ? layout_.syscall_pc : layout_.pc),
                     .link = word(layout_.link),
                     .creator = word(layout_.creator),
                     .entry = word(layout_.entry),
                     .waiting = word(layout_.waiting),
                     .id = word(layout_.id).value,
                     .status = status,
                     .turn = ByteReader(bytes, layout_.turn).u8()};
  }
  return goroutines;
}

std::vector<std::string> GoroutineReader::stacks(std::span<const Goroutine> goroutines) const {
  constexpr uint64_t kMostCopied = 64 << 10;
  std::vector<std::string> stacks(goroutines.size());
  std::vector<Transfer> transfers;
  for (size_t i = 0; i < goroutines.size(); ++i) {
    const Goroutine& one = goroutines[i];
    if (!one.is_off_cpu() || !one.stack.contains(one.sp)) continue;
    stacks[i].resize(std::min(one.stack.end - one.sp, kMostCopied));
    transfers.push_back({{one.sp, one.sp + stacks[i].size()}, stacks[i].data()});
  }
  memory_.gather(transfers);
  auto transfer = transfers.begin();
  for (std::string& stack : stacks) {
    if (!stack.empty()) stack.resize((transfer++)->copied);
  }
  return stacks;
}

std::vector<Address> GoroutineReader::follow(std::vector<Address> objects, uint64_t field) const {
  std::vector<Transfer> transfers;
  for (Address& object : objects) {
    if (object == Address{}) continue;
    const Address start = std::exchange(object, {}) + field;
    transfers.push_back({{start, start + sizeof(Address)}, reinterpret_cast<char*>(&object)});
  }
  memory_.gather(transfers);
  return objects;
}

std::vector<GoChannel> GoroutineReader::channels(std::span<const Goroutine> goroutines) const {
  std::vector<Address> queued(goroutines.size());
  std::ranges::transform(goroutines, queued.begin(), &Goroutine::waiting);
  const std::vector<Address> addresses = follow(std::move(queued), layout_.channel);
  const std::vector<Address> types = follow(addresses, layout_.element);
  std::vector<GoChannel> channels;
  channels.reserve(addresses.size());
  for (size_t i = 0; i < addresses.size(); ++i) channels.push_back({addresses[i], types[i]});
  return channels;
}

std::optional<std::vector<Address>> GoroutineReader::all_channels(
    const Goroutine& goroutine) const {
  constexpr size_t kMostCases = 64;
  std::vector<Address> channels;
  for (std::optional queued = goroutine.waiting; queued && channels.size() <= kMostCases;
       queued = memory_.read<Address>(*queued + layout_.next_case)) {
    if (*queued == Address{}) return channels;
    channels.push_back(memory_.pointer(*queued + layout_.channel));
  }
  return std::nullopt;
}

}  // namespace hotstack::go
