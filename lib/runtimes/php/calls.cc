#include "runtimes/php/calls.h"

#include <algorithm>

#include "runtimes/php/php.h"

namespace hotstack::php {
namespace {

// zend_execute_data
constexpr size_t kCallOp = 0;
constexpr size_t kCallFunction = 24;
constexpr size_t kCallThis = 32;
constexpr size_t kCallFlags = 40;
constexpr size_t kCallPrevious = 48;
constexpr size_t kCallSize = 56;
constexpr uint32_t kCalledFromC = 1 << 17;
// zend_function
constexpr size_t kFunctionName = 8;
constexpr size_t kFunctionClass = 16;
enum FunctionType : uint8_t { kInternal = 1, kUser = 2, kEval = 4 };
// Others
constexpr size_t kClassName = 8;
constexpr size_t kStringType = 4;
constexpr size_t kStringLength = 16;
constexpr size_t kStringText = 24;
constexpr size_t kOpLine = 24;
constexpr size_t kOpSize = 32;
constexpr uint8_t kTypeString = 6;
constexpr uint8_t kTypeObject = 8;

constexpr uint64_t kLongestString = 4096;

// Up to the first NUL, after which an anonymous class has its file.
std::optional<std::string> string_at(Reading& reading, Address string) {
  const std::string_view head = reading.nearby(string, kStringText);
  if (head.empty() || (head[kStringType] & 0xf) != kTypeString) return std::nullopt;
  const uint64_t length = value_in<uint64_t>(head, kStringLength).value_or(0);
  if (length > kLongestString) return std::nullopt;
  const std::string_view text = reading.nearby(string + kStringText, length + 1);
  if (!text.ends_with('\0')) return std::nullopt;
  return text.data();
}

}  // namespace

std::optional<std::vector<ScriptCall>> Calls::walk(Reading& reading, const Registers& /*registers*/,
                                                   size_t most) const {
  const auto first = reading.read<Address>(globals_ + layout_.current_call);
  if (!first) return std::nullopt;
  std::vector<ScriptCall> calls;
  Address call = *first;
  bool beyond_fiber = false;
  Address marked;  // Brent's test for a circle
  for (size_t count = 1; call != Address{} && calls.size() <= most; ++count) {
    const std::string_view bytes = reading.bytes_on_page(call, kCallSize);
    if (bytes.empty() || call.value % 8 != 0 || call == marked || count > 2 * most + 64) {
      return std::nullopt;
    }
    if ((count & (count - 1)) == 0) marked = call;
    const Address function = pointer_in(bytes, kCallFunction);
    const uint32_t flags = value_in<uint32_t>(bytes, kCallFlags).value_or(0);
    const Address op = pointer_in(bytes, kCallOp);
    if (function != Address{}) {
      // A fiber's calls go on with those that resumed it, whose loops are on another native stack.
      const bool is_fiber_root = flags == 0 && op == Address{} &&
                                 reading.read<uint8_t>(function) == kInternal &&
                                 reading.pointer(function + kFunctionName) == Address{};
      beyond_fiber = beyond_fiber || is_fiber_root;
      // The engine calls internal functions from C too, and those need no loop.
      const bool enters_loop = !beyond_fiber && (flags & kCalledFromC) != 0 &&
                               reading.read<uint8_t>(function) != kInternal;
      calls.push_back({{function, call == *first ? Address{} : op}, enters_loop});
    } else if ((flags & 0xff) == kTypeObject &&
               !add_delegating(reading, pointer_in(bytes, kCallThis), most, calls)) {
      return std::nullopt;
    }
    call = pointer_in(bytes, kCallPrevious);
  }
  // Calls beyond the outermost entry go with it.
  const auto entry = std::find_if(calls.rbegin(), calls.rend(),
                                  [](const ScriptCall& one) { return one.enters_loop; });
  if (calls.size() <= most && entry != calls.rend()) {
    std::swap(entry->enters_loop, calls.back().enters_loop);
  }
  return calls;
}

bool Calls::add_delegating(Reading& reading, Address outermost, size_t most,
                           std::vector<ScriptCall>& calls) const {
  std::vector<ScriptCall> chain;
  for (Address generator = outermost; chain.size() <= most;) {
    const auto delegate = reading.read<Address>(generator + layout_.generator_delegate);
    if (!delegate) break;
    if (*delegate == Address{}) {
      calls.insert(calls.end(), chain.rbegin(), chain.rend());
      return true;
    }
    const std::string_view call =
        reading.nearby(reading.pointer(generator + layout_.generator_call), kCallSize);
    if (call.empty()) break;
    chain.push_back({{pointer_in(call, kCallFunction), pointer_in(call, kCallOp)}});
    generator = *delegate;
  }
  return false;
}

bool Calls::has_op(Reading& reading, Address function, Address op) const {
  const uint64_t offset = op - reading.pointer(function + layout_.ops);
  return offset % kOpSize == 0 &&
         offset / kOpSize < reading.read<uint32_t>(function + layout_.op_count).value_or(0);
}

Address Calls::innermost_position(Reading& reading, Address function, Address in_register) const {
  if (reading.read<uint8_t>(function) == kInternal) return {};
  if (has_op(reading, function, in_register)) return in_register;
  return reading.pointer(reading.pointer(globals_ + layout_.current_call) + kCallOp);
}

std::optional<Frame> Calls::name(Reading& reading, const CallSite& site) const {
  const std::string_view head = reading.nearby(site.code, kFunctionClass + sizeof(Address));
  if (head.empty()) return std::nullopt;
  const char type = head[0];
  if (type != kInternal && type != kUser && type != kEval) return std::nullopt;

  Frame frame{.kind = kPhpFrame};
  if (const Address own = pointer_in(head, kFunctionName); own != Address{}) {
    const Address scope = pointer_in(head, kFunctionClass);
    const auto function = string_at(reading, own);
    const auto owner =
        scope == Address{} ? "" : string_at(reading, reading.pointer(scope + kClassName));
    if (!function || !owner) return std::nullopt;
    // A closure's name has its namespace, and from 8.4 its file or function and its line.
    const bool is_closure = function->ends_with('}');
    frame.function = (owner->empty() ? "" : *owner + "::") + (is_closure ? "{closure}" : *function);
  } else if (type != kInternal) {
    frame.function = type == kEval ? "{eval}" : "{main}";
  }
  if (type == kInternal) return frame;

  auto file = string_at(reading, reading.pointer(site.code + layout_.file));
  if (!file) return std::nullopt;
  frame.file = std::move(*file);
  // While an exception is on its way, the opline is one of the engine's.
  if (has_op(reading, site.code, site.position)) {
    const auto line = reading.read<uint32_t>(site.position + kOpLine);
    if (!line) return std::nullopt;
    frame.line = *line;
  }
  return frame;
}

}  // namespace hotstack::php
