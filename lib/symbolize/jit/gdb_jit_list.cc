#include "symbolize/jit/gdb_jit_list.h"

#include <optional>
#include <set>
#include <utility>

#include "arch/byte_reader.h"
#include "os/limits/spare_memory.h"
#include "symbolize/module_namer.h"

namespace hotstack {
namespace {

struct JitDescriptor {
  uint32_t version;
  uint32_t action;
  uint64_t last_changed;
  uint64_t first;
};

constexpr uint64_t kLargestObject = 64 << 20;
constexpr uint64_t kMostObjectBytes = 1 << 30;
constexpr size_t kMostJitObjects = 1 << 20;

}  // namespace

struct GdbJitList::Object {
  ModuleSource source;
  std::optional<ModuleNamer> namer;
};

GdbJitList::GdbJitList(Address descriptor, MemoryReader read)
    : descriptor_(descriptor), read_(std::move(read)) {}

GdbJitList::Entry GdbJitList::read_entry(uint64_t address) const {
  return address != 0 ? ByteReader(read_({address}, sizeof(Entry))).read<Entry>() : Entry{};
}

void GdbJitList::update() {
  const Instant now = Clock::now();
  const std::string bytes = read_(descriptor_, sizeof(JitDescriptor));
  const auto descriptor = ByteReader(bytes).read<JitDescriptor>();
  if (descriptor.version != 1) return;

  // A new object may get the very memory of one that was removed.
  const Entry changed = read_entry(descriptor.last_changed);
  const auto known = listed_.find({changed.image, changed.size});
  if (known != listed_.end() && known->second &&
      known->second->source.image != read_({changed.image}, changed.size)) {
    listed_.erase(known);
  }
  if (std::exchange(last_descriptor_, bytes) != bytes ||
      (changed.size > 0 && !listed_.contains({changed.image, changed.size}))) {
    auto before = std::exchange(listed_, {});
    std::set<uint64_t> visited;
    for (uint64_t at = descriptor.first;
         at != 0 && visited.size() < kMostJitObjects && visited.insert(at).second;) {
      const Entry entry = read_entry(at);
      if (!listed_.insert(before.extract({entry.image, entry.size})).inserted) load(entry);
      at = entry.next;
    }
  }
  last_update_ = now;
}

void GdbJitList::load(const Entry& entry) {
  const auto [listed, fresh] = listed_.try_emplace({entry.image, entry.size});
  if (!fresh || entry.size == 0) return;
  if (entry.size > kLargestObject || !may_spend_memory(2 * entry.size) ||
      (bytes_copied_ += entry.size) > kMostObjectBytes) {
    return report("the GDB JIT interface lists too much to copy, so generated code lacks names");
  }
  auto object = std::make_shared<Object>();
  object->source = {.path = "[jit]", .image = read_({entry.image}, entry.size)};
  const auto file = object->source.open();
  if (!file || file->damaged()) {
    return report("the GDB JIT interface lists a damaged object, so generated code lacks names");
  }
  for (const Section& section : file->sections()) {
    if (!section.executable()) continue;
    history_.add({{section.range.start}, {section.range.end}},
                 Nanos(last_update_.time_since_epoch()).count(), object);
  }
  listed->second = std::move(object);
}

std::vector<Frame> GdbJitList::name(Address address, const JitMoment& moment) {
  const auto* entry = history_.find(address, Nanos(moment.time.time_since_epoch()).count());
  if (entry == nullptr) return {};
  Object& object = *entry->code;
  if (!object.namer) object.namer.emplace(object.source);
  std::vector<Frame> frames = object.namer->name(address.value);
  for (const std::string& warning : object.namer->take_warnings()) report(warning);
  if (frames.back().kind == FrameKind::unnamed) return {};
  for (Frame& frame : frames) frame.kind = FrameKind::jit;
  return frames;
}

}  // namespace hotstack
