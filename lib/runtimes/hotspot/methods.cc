#include "runtimes/hotspot/methods.h"

#include <algorithm>

#include "runtimes/hotspot/encodings.h"
#include "runtimes/hotspot/hotspot.h"

namespace hotstack::hotspot {
namespace {

constexpr size_t kMostMethodBytes = 64 << 20;
constexpr size_t kLongestSymbol = 4096;
constexpr size_t kLargestLineTable = 64 << 10;
constexpr uint8_t kUtf8Tag = 1;
constexpr uint16_t kHasLineTable = 1;

}  // namespace

std::string read_symbol(const Vm& vm, Address symbol, Evidence& evidence) {
  const TargetMemory memory = vm.memory();
  const auto length = evidence.read<uint16_t>(memory, symbol + vm.layout.symbol.length);
  if (length > kLongestSymbol) return "";
  return from_symbol(evidence.bytes(memory, symbol + vm.layout.symbol.body, length)).value_or("");
}

std::string read_constant(const Vm& vm, Address pool, uint32_t index, Evidence& evidence) {
  const TargetMemory memory = vm.memory();
  const auto& layout = vm.layout.pool;
  const Address tags = memory.pointer(pool + layout.tags) + sizeof(int32_t);  // after their number
  if (index >= memory.read<uint32_t>(pool + layout.length).value_or(0) ||
      memory.read<uint8_t>(tags + index) != kUtf8Tag) {
    return "";
  }
  const Address slot = pool + layout.header_size + index * sizeof(Address);
  return read_symbol(vm, evidence.read<Address>(memory, slot), evidence);
}

std::shared_ptr<Method> Methods::at(Address address) {
  if (address == Address{} || address.value % sizeof(Address) != 0) return nullptr;
  if (const auto known = known_.find(address.value); known != known_.end()) {
    if (vm_.still_true(*known->second)) return known->second;
    known_.erase(known);
  }
  const std::shared_ptr<Method> method = read(address);
  if (!method) return nullptr;
  bytes_ += 4 * sizeof(Method) + 2 * method->name.size() + method->line_table.size();
  if (bytes_ > kMostMethodBytes) {
    known_.clear();
    bytes_ = 0;
  }
  return known_[address.value] = method;
}

std::shared_ptr<Method> Methods::read(Address address) {
  const TargetMemory memory = vm_.memory();
  const Layout& layout = vm_.layout;
  auto method = std::make_shared<Method>();
  Evidence& evidence = method->evidence;

  const auto fixed = evidence.read<Address>(memory, address + layout.method.const_method);
  const std::string header = memory.bytes(fixed, layout.method.header_size);
  const auto pool = evidence.take<Address>(header, fixed, layout.method.constants);
  const auto name_index = evidence.take<uint16_t>(header, fixed, layout.method.name_index);
  const auto code_size = evidence.take<uint16_t>(header, fixed, layout.method.code_size);
  const auto words = evidence.take<uint32_t>(header, fixed, layout.method.size);
  const Address end = fixed + words * sizeof(Address);
  method->bytecodes = {fixed + header.size(), fixed + header.size() + code_size};
  if (method->bytecodes.end > end) return nullptr;

  const std::string name = read_constant(vm_, pool, name_index, evidence);
  if (name.empty()) return nullptr;
  const auto holder = evidence.read<Address>(memory, pool + layout.pool.holder);
  const std::string holder_name =
      read_symbol(vm_, evidence.read<Address>(memory, holder + layout.klass.name), evidence);
  if (holder_name.empty()) return nullptr;
  method->name = class_name(holder_name) + "." + name;
  method->pool_cache = evidence.read<Address>(memory, pool + layout.pool.cache);
  const Address has_file = layout.version <= 11 ? holder : pool;
  const auto file_index = evidence.read<uint16_t>(memory, has_file + layout.pool.source_file_index);
  method->file = read_constant(vm_, pool, file_index, evidence);

  if ((value_in<uint16_t>(header, layout.method.flags).value_or(0) & kHasLineTable) != 0) {
    const Address table = method->bytecodes.end;
    method->line_table = memory.bytes(table, std::min(end - table, kLargestLineTable));
    // Its start tells apart two classes that differ only in their lines.
    evidence.take<uint8_t>(method->line_table, table, 0);
    if (method->line_table.size() >= 8) evidence.take<uint64_t>(method->line_table, table, 0);
  }
  return vm_.accept(*method) ? method : nullptr;
}

uint32_t Methods::line_of(const Method& method, std::optional<uint32_t> bci) const {
  return bci ? line_in_table(method.line_table, *bci, vm_.layout.version) : 0;
}

Frame Methods::frame_of(const Method& method, std::optional<uint32_t> bci) const {
  return {.function = method.name,
          .file = method.file,
          .line = line_of(method, bci),
          .kind = kJavaFrame};
}

PlaceId Methods::place_of(Method& method, std::optional<uint32_t> bci) {
  const uint32_t line = line_of(method, bci);
  if (const auto known = method.places.find(line); known != method.places.end()) {
    return known->second;
  }
  return method.places[line] = place({frame_of(method, bci)});
}

PlaceId Methods::place(std::vector<Frame> frames) {
  static const std::map<std::string_view, Sign> kSigns = {
      {"java.lang.Thread.join", Sign::joins},
      {"java.lang.VirtualThread.sleepNanos", Sign::sleeps},
      {"sun.nio.ch.Poller.poll", Sign::polls}};
  const auto frame =
      std::ranges::find_if(frames, [](const Frame& one) { return kSigns.contains(one.function); });
  const Sign sign = frame != frames.end() ? kSigns.at(frame->function) : Sign::none;
  const PlaceId id = vm_.host.place(std::move(frames));
  if (sign != Sign::none) signs_[id] = sign;
  return id;
}

Sign Methods::sign_in(const MixedStack& stack) const {
  for (const MixedFrame& frame : stack.frames) {
    const auto found = frame.places.empty() ? signs_.end() : signs_.find(frame.places.back());
    if (found != signs_.end()) return found->second;
  }
  return Sign::none;
}

}  // namespace hotstack::hotspot
