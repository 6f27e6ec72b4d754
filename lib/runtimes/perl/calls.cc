#include "runtimes/perl/calls.h"

#include "runtimes/perl/objects.h"
#include "runtimes/perl/perl.h"

namespace hotstack::perl {
namespace {

// The start of a PERL_SI. Perl begins one for each `sort`, signal handler, tied variable and so on.
struct StackInfo {
  Address values;
  Address contexts;
  Address outer;
  Address inner;
  int32_t top = 0;
  int32_t capacity = 0;
  int32_t top_call = 0;

  bool is_sound() const {
    return top >= -1 && top <= capacity && top_call >= -1 && top_call <= capacity;
  }
};

enum ContextType : uint8_t {
  kSortBlock = 0,
  kSubCall = 9,
  kFormatCall = 10,
  kEval = 11,
  kDeferredBlock = 13
};
constexpr uint8_t kContextTypeBits = 0xf;
constexpr uint8_t kEvalOfString = 0x20;
constexpr uint8_t kEvalOfBlock = 0x40;
constexpr uint8_t kBlockInPattern = 0x80;

constexpr size_t kArrayLast = 16;
constexpr size_t kArrayValues = 16;
constexpr uint64_t kIsRunningOp = 1;  // in a site's `detail`
constexpr size_t kContextsPerCall = 16;
constexpr size_t kMostPopped = 8;

// A call, from its caller's side.
struct Context {
  Address code;
  Address caller_statement;
  Address return_op;  // null if it returns to C
};

// False for a loop or a block, which is a part of its sub.
bool read_context(const Layout& layout, std::string_view bytes, Context& context) {
  const auto flags = static_cast<uint8_t>(bytes[0]);
  context = {pointer_in(bytes, layout.sub), pointer_in(bytes, layout.caller_statement),
             pointer_in(bytes, layout.return_op)};
  switch (flags & kContextTypeBits) {
    case kSubCall:
      if ((flags & kBlockInPattern) == 0) return true;
      [[fallthrough]];
    case kSortBlock:
    case kDeferredBlock:
      context = {.code = kNoSub};
      return true;
    case kFormatCall:
      return true;
    case kEval:
      context.code = (flags & kEvalOfString) != 0 ? kStringEval : kRequiredFile;
      return (flags & kEvalOfBlock) == 0;
    default:
      return false;
  }
}

// Innermost first; it ends once it has more than `most`. `statement` is the running one.
std::optional<std::vector<Context>> read_contexts(const Layout& layout, Reading& reading,
                                                  Address innermost, Address statement,
                                                  size_t most) {
  std::vector<Context> contexts;
  size_t steps = 0;
  const auto is_spent = [&] { return ++steps > kContextsPerCall * (most + 64); };
  for (Address next = innermost; next != Address{} && contexts.size() <= most;) {
    const auto stack = reading.read<StackInfo>(next);
    if (!stack || !stack->is_sound() || is_spent()) return std::nullopt;
    for (int64_t index = stack->top; index >= 0 && contexts.size() <= most; --index) {
      const std::string_view bytes = reading.bytes_on_page(
          stack->contexts + static_cast<uint64_t>(index) * layout.context_size,
          layout.context_size);
      if (bytes.empty() || is_spent()) return std::nullopt;
      Context context;
      if (!read_context(layout, bytes, context)) continue;
      if (context.caller_statement != Address{} && index > stack->top_call) {
        // It is being filled in or taken down, and may hold parts of an earlier one.
        if (context.caller_statement != statement) return std::nullopt;
        continue;
      }
      contexts.push_back(context);
    }
    next = stack->outer;
  }
  return contexts;
}

// Whether a statement of the caller can be one of the callee's too.
bool is_recursion(Reading& reading, std::span<const Context> contexts) {
  if (contexts.size() < 2) return false;
  if (contexts[0].code == contexts[1].code) return contexts[0].code > kRequiredFile;
  const Address body = sub_body(reading, contexts[0].code);
  return body != Address{} && body == sub_body(reading, contexts[1].code);
}

}  // namespace

Variables Variables::of(const Layout& layout, Address interpreter) {
  return {interpreter, interpreter + sizeof(Address), interpreter + layout.statement,
          interpreter + layout.stack_info, true};
}

std::optional<std::vector<ScriptCall>> Calls::walk(Reading& reading, const Registers& /*registers*/,
                                                   size_t most) const {
  CallSite site{.position = reading.pointer(variables_.statement)};
  const auto innermost = reading.read<Address>(variables_.stack_info);
  if (!innermost) return std::nullopt;
  // One more, since the innermost may be left out.
  const auto contexts = read_contexts(layout_, reading, *innermost, site.position, most + 1);
  if (!contexts) return std::nullopt;
  last_popped(reading);  // so that it is copied

  std::vector<ScriptCall> calls;
  for (std::span<const Context> rest = *contexts; !rest.empty(); rest = rest.subspan(1)) {
    const Context& context = rest.front();
    const bool enters_loop = context.return_op == Address{};
    if (context.caller_statement == Address{}) {
      calls.push_back({{}, enters_loop});
      continue;
    }
    // Before its first statement and after its last, the running one is its caller's.
    site.code = context.code;
    if (site.position == context.caller_statement && !is_recursion(reading, rest)) site = {};
    calls.push_back({site, enters_loop});
    site = {.position = context.caller_statement, .detail = context.return_op.value};
  }
  site.code = kMainProgram;
  if (has_main_ && contexts->size() <= most + 1 && site.position != Address{}) {
    calls.push_back({site, true});
  }
  return calls;
}

std::optional<Frame> Calls::name(Reading& reading, const CallSite& site) const {
  Frame frame{.kind = kPerlFrame};
  if (site.code == kNoSub) return frame;
  constexpr const char* kNames[] = {"", "<main>", "<eval>", "<require>"};
  auto function =
      site.code <= kRequiredFile ? kNames[site.code.value] : sub_name(layout_, reading, site.code);
  if (!function) return std::nullopt;
  frame.function = std::move(*function);
  if (site.position == Address{}) {
    if (site.code > kRequiredFile) frame.file = sub_file(reading, site.code).value_or("");
    return frame;
  }
  const Address op{site.detail & ~kIsRunningOp};
  const auto line = op == Address{} || (site.detail & kIsRunningOp) != 0
                        ? line_at(layout_, reading, site.position, op)
                        : line_before(layout_, reading, site.position, op);
  auto file = statement_file(reading, site.position, variables_.threaded);
  if (!file || !line) return std::nullopt;
  frame.file = std::move(*file);
  frame.line = *line;
  return frame;
}

void Calls::pin_to_op(Reading& reading, CallSite& site) const {
  if (site.detail == 0 && site.position == reading.pointer(variables_.statement)) {
    site.detail = reading.pointer(variables_.op).value | kIsRunningOp;
  }
}

std::vector<Address> Calls::last_popped(Reading& reading) const {
  std::vector popped{reading.pointer(reading.pointer(variables_.stack_top) + sizeof(Address))};
  auto stack = reading.read<StackInfo>(reading.pointer(variables_.stack_info));
  while (stack && popped.size() < kMostPopped && (stack = reading.read<StackInfo>(stack->outer))) {
    const uint64_t last = reading.pointer(reading.pointer(stack->values) + kArrayLast).value;
    popped.push_back(reading.pointer(reading.pointer(stack->values + kArrayValues) +
                                     sizeof(Address) * (last + 1)));
  }
  return popped;
}

bool Calls::is_plausible(Reading& reading) const {
  const auto stack = reading.read<StackInfo>(reading.pointer(variables_.stack_info));
  constexpr size_t kValueType = 12;
  constexpr uint8_t kArray = 11;
  return stack && stack->is_sound() &&
         reading.read<uint8_t>(stack->values + kValueType) == kArray &&
         statement_file(reading, reading.pointer(variables_.statement), variables_.threaded);
}

}  // namespace hotstack::perl
