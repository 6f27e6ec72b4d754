#include "runtimes/ruby/calls.h"

#include <algorithm>
#include <bit>

namespace hotstack::ruby {
namespace {

// A frame's `environment` points at the last of these words.
struct Environment {
  Address method;  // or a scope of constants, or the special variables, which lead to either
  uint64_t outer;
  uint64_t flags;

  enum class Kind : uint32_t {
    method = 0x11110001,
    block = 0x22220001,
    klass = 0x33330001,
    top = 0x44440001,
    c_method = 0x55550001,
    c_block = 0x66660001,
    eval = 0x77770001,
    rescue = 0x78880001,
    dummy = 0x79990001,
  };
  Kind kind() const { return static_cast<Kind>(flags & 0x7fff0001); }
  bool is_outermost() const { return (flags & 0x02) != 0; }
  bool enters_loop() const { return (flags & 0x20) != 0; }

  static AddressRange range_of(uint64_t pointer) { return {{pointer - 16}, {pointer + 8}}; }
  static Environment at(Reading& reading, uint64_t pointer) {
    return reading.read<Environment>(range_of(pointer).start).value_or(Environment{});
  }
};
using Kind = Environment::Kind;

// That of the method in whose text the code is.
Address enclosing_method(Reading& reading, Environment environment) {
  constexpr int kDeepestBlock = 32;
  for (int depth = 0; depth < kDeepestBlock && !environment.is_outermost(); ++depth) {
    environment = Environment::at(reading, environment.outer & ~uint64_t{3});
  }
  return environment.kind() == Kind::method ? environment.method : Address{};
}

Address method_entry(Objects& objects, Address method) {
  constexpr uint64_t kMethodOfVariables = 8;
  if (objects.is(method, Internal::special_variables)) {
    method = objects.reading.pointer(method + kMethodOfVariables);
  }
  return objects.is(method, Internal::method) ? method : Address{};
}

// How many entries of the table of lines begin at or before a word of the code. Ruby keeps that as
// counts for the first words, and for the rest as blocks of bits with the counts before them.
std::optional<uint64_t> entries_up_to(Reading& reading, Address index, uint64_t position) {
  constexpr uint64_t kCounted = 54;
  constexpr uint64_t kCountsPerWord = 9;
  struct Block {
    uint32_t before;
    uint64_t before_words;  // 9 bits for each but the first
    uint64_t bits[8];
  };
  if (position < kCounted) {
    const auto word = reading.read<uint64_t>(index + position / kCountsPerWord * 8);
    return word ? std::optional(*word >> (position % kCountsPerWord * 7) & 0x7f) : std::nullopt;
  }
  const uint64_t bit = position - kCounted;
  const auto block =
      reading.read<Block>(index + kCounted / kCountsPerWord * 8 + bit / 512 * sizeof(Block));
  if (!block) return std::nullopt;
  const uint64_t word = bit % 512 / 64;
  return block->before + (word == 0 ? 0 : block->before_words >> ((word - 1) * 9) & 0x1ff) +
         std::popcount(block->bits[word] << (63 - bit % 64));
}

// 0 if it is not known.
uint32_t line_at(const Layout& layout, Reading& reading, Address body, Address pc) {
  struct Start {
    uint32_t type, words;
    Address code;
  };
  const Start start = reading.read<Start>(body).value_or(Start{});
  const uint64_t position = (pc - start.code) / sizeof(Address);
  if (position > start.words) return 0;
  const uint32_t count = reading.read<uint32_t>(body + layout.body_line_count).value_or(0);
  // The pc is past the instruction that runs.
  const uint64_t entries =
      count <= 1 ? count
                 : entries_up_to(reading, reading.pointer(body + layout.body_line_index),
                                 std::max<uint64_t>(position, 1) - 1)
                       .value_or(0);
  if (entries == 0 || entries > count) return 0;
  const Address entry =
      reading.pointer(body + layout.body_lines) + (entries - 1) * layout.line_size;
  return std::max(reading.read<int32_t>(entry).value_or(0), 0);
}

}  // namespace

std::optional<std::vector<ScriptCall>> FiberReader::walk(Reading& reading,
                                                         const Registers& /*registers*/,
                                                         size_t most) const {
  constexpr uint64_t kEnvironmentGrain = 256;
  const Layout& layout = vm_.layout;
  const Address thread = vm_.thread_on(reading, native_);
  const auto context = vm_.context_of(reading, thread);
  if (!context) return std::nullopt;
  reading.pointer(vm_.gvl_of(reading, thread));  // so that the copy has it

  // Frames grow down from the end of the stack. Up to half of them are not shown.
  const uint64_t used = context->stack + context->stack_words * sizeof(Address) - context->frame;
  if (context->frame <= context->stack || used % layout.frame_size != 0) return std::nullopt;
  const std::string_view bytes =
      reading.bytes({context->frame}, std::min<uint64_t>(used, (most + 2) * 2 * layout.frame_size));
  if (bytes.empty()) return std::nullopt;
  std::vector<ControlFrame> frames;
  std::vector<AddressRange> environments;
  for (size_t at = 0; at < bytes.size(); at += layout.frame_size) {
    frames.push_back(value_in<ControlFrame>(bytes, at).value_or(ControlFrame{}));
    environments.push_back(Environment::range_of(frames.back().environment));
  }
  reading.fetch(coarsen(std::move(environments), kEnvironmentGrain));
  // Compiled code keeps the pc up to date only for its calls.
  const bool compiled = pointer_in(bytes, layout.frame_jit_return) != Address{};

  std::vector<ScriptCall> calls;
  for (const ControlFrame& frame : frames) {
    const Environment environment = Environment::at(reading, frame.environment);
    const Kind kind = environment.kind();
    // A C extension is loaded in a top frame that runs no code.
    if (kind == Kind::c_block || kind == Kind::dummy || (kind == Kind::top && frame.pc == 0)) {
      continue;
    }
    if (kind == Kind::c_method) {
      calls.push_back({{.detail = environment.method.value}});
      continue;
    }
    constexpr Kind kInRuby[] = {Kind::method, Kind::block, Kind::klass,
                                Kind::top,    Kind::eval,  Kind::rescue};
    if (std::ranges::count(kInRuby, kind) == 0 || frame.iseq == 0) return std::nullopt;
    const Address pc{compiled && &frame == &frames.front() ? 0 : frame.pc};
    const Address method =
        layout.class_name != 0 ? enclosing_method(reading, environment) : Address{};
    calls.push_back({{{frame.iseq}, pc, method.value}, environment.enters_loop()});
  }
  if (bytes.size() < used) return calls.size() > most ? std::optional(calls) : std::nullopt;

  // A fiber may begin with methods in C. They stand with the first that the loop runs.
  const auto first =
      std::ranges::find(calls.rbegin(), calls.rend(), true, &ScriptCall::enters_loop);
  if (first == calls.rend()) return std::vector<ScriptCall>{};
  std::swap(first->enters_loop, calls.back().enters_loop);
  return calls;
}

std::optional<Frame> FiberReader::name(Reading& reading, const CallSite& site) const {
  constexpr uint64_t kIseqBody = 16;
  constexpr uint64_t kMethodDefinition = 16;
  constexpr uint64_t kMethodOwner = 32;
  struct Location {
    Address path, base_label, label;
  };
  if (site == CallSite{}) return Frame{};
  const Layout& layout = vm_.layout;
  Objects objects{layout, reading};
  const Address method = method_entry(objects, {site.detail});
  if (site.detail != 0 && method == Address{}) return std::nullopt;
  const std::string prefix =
      method == Address{} ? "" : objects.method_prefix(reading.pointer(method + kMethodOwner));

  if (site.code == Address{}) {
    const Address definition = reading.pointer(method + kMethodDefinition);
    const auto name =
        objects.name_of_id(vm_.symbols, reading.pointer(definition + layout.definition_id).value);
    if (!name) return std::nullopt;
    return Frame{.function = prefix + *name, .kind = kRubyFrame};
  }

  if (!objects.is(site.code, Internal::iseq)) return std::nullopt;
  const Address body = reading.pointer(site.code + kIseqBody);
  const Location location =
      reading.read<Location>(body + layout.body_location).value_or(Location{});
  auto label = objects.string(location.label);
  // The path as it was given, beside the real one if they differ.
  auto path = objects.string(objects.is_array(location.path) ? objects.element(location.path, 0)
                                                             : location.path);
  if (!label || !path) return std::nullopt;
  // After `block in`, and the like.
  const size_t space = label->rfind(" in ");
  label->insert(space == label->npos ? 0 : space + 4, prefix);
  return Frame{.function = std::move(*label),
               .file = std::move(*path),
               .line = line_at(layout, reading, body, site.position),
               .kind = kRubyFrame};
}

}  // namespace hotstack::ruby
