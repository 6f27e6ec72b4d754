#include "runtimes/julia/jit_object.h"

#include <algorithm>

#include "runtimes/julia/machine.h"
#include "runtimes/julia/names.h"
#include "symbolize/module_namer.h"

namespace hotstack::julia {

struct JitObject::Names {
  ModuleSource source;
  std::optional<ModuleNamer> namer;

  std::vector<Frame> at(uint64_t address) {
    if (!namer) namer.emplace(source);
    std::vector<Frame> frames = namer->name(address);
    if (frames.back().kind == FrameKind::unnamed) return {};
    rename_jit_frames(frames);
    return frames;
  }
};

// The process's code, with what this object knows added.
class JitObject::Code final : public CodeMap {
 public:
  Code(JitObject& object, CodeMap& rest) : object_(object), rest_(rest) {}

  const UnwindRule* rule_at(Address address) override {
    if (!object_.code_.contains(address)) return rest_.rule_at(address);
    return object_.table_.rule_at(address.value + object_.slide_);
  }
  std::optional<AddressRange> function_at(Address address) override {
    if (!object_.code_.contains(address)) return rest_.function_at(address);
    const uint64_t slide = object_.slide_;
    const Symbol* symbol = object_.symbols_.find(address.value + slide);
    if (symbol == nullptr) return std::nullopt;
    return AddressRange{{symbol->range.start - slide}, {symbol->range.end - slide}};
  }
  bool is_code(Address address) override { return rest_.is_code(address); }
  bool is_generated(Address address) override { return rest_.is_generated(address); }
  std::string bytes_at(Address at, size_t size) override { return rest_.bytes_at(at, size); }
  std::optional<Address> entry_of(Address address) override { return rest_.entry_of(address); }

 private:
  JitObject& object_;
  CodeMap& rest_;
};

JitObject::JitObject(std::shared_ptr<Names> names, std::unique_ptr<ElfFile> file, AddressRange code,
                     uint64_t slide)
    : names_(std::move(names)),
      file_(std::move(file)),
      table_(*file_),
      symbols_(*file_),
      code_(code),
      slide_(slide) {}

std::unique_ptr<JitObject> JitObject::open(std::string image, AddressRange code, uint64_t slide) {
  if (!link_unwind_table(image)) return nullptr;
  auto names = std::make_shared<Names>();
  names->source = {.path = "[jit]", .image = std::move(image)};
  auto file = names->source.open();
  const FileRange wanted{code.start.value + slide, code.end.value + slide};
  const auto is_wanted = [&](const Section& section) {
    return section.executable() && section.range == wanted;
  };
  if (!file || std::ranges::none_of(file->sections(), is_wanted)) return nullptr;
  return std::unique_ptr<JitObject>(new JitObject(std::move(names), std::move(file), code, slide));
}

std::optional<Step> JitObject::step(const RawFrame& frame, CodeMap& code, StackReader& stack) {
  Code with_object(*this, code);
  return step_by_table(frame, with_object, stack);
}

PlaceId JitObject::place_at(Address address, RuntimeHost& host) {
  if (const auto known = places_.find(address.value); known != places_.end()) return known->second;
  const Naming naming = [names = names_, at = address.value + slide_] { return names->at(at); };
  return places_[address.value] =
             host.place_later({.function = "[generated code]", .kind = FrameKind::jit}, naming);
}

}  // namespace hotstack::julia
