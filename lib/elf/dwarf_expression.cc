#include "elf/dwarf_expression.h"

#include <dwarf.h>

#include <algorithm>
#include <array>

namespace hotstack {
namespace {

using Operation = DwarfExpression::Operation;
using Word = std::optional<uint64_t>;

// The evaluation stack. An unknown value, an underflow or an overflow spoils it for good.
class Operands {
 public:
  bool spoiled() const { return spoiled_; }
  void spoil() { spoiled_ = true; }
  void push(Word value) {
    if (!value || size_ == values_.size()) return spoil();
    values_[size_++] = *value;
  }
  Word peek(uint64_t depth) const {
    return depth < size_ ? Word(values_[size_ - 1 - depth]) : Word();
  }
  uint64_t pop() {
    if (size_ > 0) return values_[--size_];
    spoil();
    return 0;
  }

 private:
  std::array<uint64_t, 16> values_;
  size_t size_ = 0;
  bool spoiled_ = false;
};

Word combine(uint8_t code, uint64_t a, uint64_t b) {
  const auto signed_a = static_cast<int64_t>(a);
  const auto signed_b = static_cast<int64_t>(b);
  // clang-format off
  switch (code) {
    case DW_OP_plus:  return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul:   return a * b;
    case DW_OP_and:   return a & b;
    case DW_OP_or:    return a | b;
    case DW_OP_xor:   return a ^ b;
    case DW_OP_shl:   return b < 64 ? a << b : 0;
    case DW_OP_shr:   return b < 64 ? a >> b : 0;
    case DW_OP_shra:  return signed_a >> std::min<uint64_t>(b, 63);
    case DW_OP_eq:    return a == b;
    case DW_OP_ne:    return a != b;
    case DW_OP_lt:    return signed_a < signed_b;
    case DW_OP_le:    return signed_a <= signed_b;
    case DW_OP_gt:    return signed_a > signed_b;
    case DW_OP_ge:    return signed_a >= signed_b;
    default:          return std::nullopt;
  }
  // clang-format on
}

Word plus(Word value, uint64_t offset) { return value ? Word(*value + offset) : Word(); }

void execute(const Operation& op, Operands& stack, FrameAccess& frame, Word cfa) {
  if (op.code >= DW_OP_lit0 && op.code <= DW_OP_lit31) return stack.push(op.code - DW_OP_lit0);
  if (op.code >= DW_OP_const1u && op.code <= DW_OP_consts) return stack.push(op.first);
  if (op.code >= DW_OP_breg0 && op.code <= DW_OP_breg31) {
    return stack.push(plus(frame.register_value(op.code - DW_OP_breg0), op.first));
  }
  switch (op.code) {
    case DW_OP_nop:
    case DW_OP_stack_value:
      return;
    case DW_OP_call_frame_cfa:
      return stack.push(cfa);
    case DW_OP_regx:
      return stack.push(frame.register_value(op.first));
    case DW_OP_bregx:
      return stack.push(plus(frame.register_value(op.first), op.second));
    case DW_OP_plus_uconst:
      return stack.push(stack.pop() + op.first);
    case DW_OP_neg:
      return stack.push(-stack.pop());
    case DW_OP_not:
      return stack.push(~stack.pop());
    case DW_OP_dup:
      return stack.push(stack.peek(0));
    case DW_OP_over:
      return stack.push(stack.peek(1));
    case DW_OP_pick:
      return stack.push(stack.peek(op.first));
    case DW_OP_drop:
      stack.pop();
      return;
    case DW_OP_deref:
    case DW_OP_deref_size: {
      const uint64_t address = stack.pop();
      Word word = stack.spoiled() ? Word() : frame.word_at(address);
      if (word && op.code == DW_OP_deref_size && op.first < 8) {
        *word &= (uint64_t{1} << 8 * op.first) - 1;
      }
      return stack.push(word);
    }
    default: {
      const uint64_t b = stack.pop();
      const uint64_t a = stack.pop();
      if (op.code != DW_OP_swap) return stack.push(combine(op.code, a, b));
      stack.push(b);
      stack.push(a);
    }
  }
}

}  // namespace

std::optional<std::pair<unsigned, int64_t>> DwarfExpression::as_register_plus() const {
  if (operations_.size() != 1 || operations_[0].code != DW_OP_bregx) return std::nullopt;
  return std::pair<unsigned, int64_t>(operations_[0].first, operations_[0].second);
}

std::optional<int64_t> DwarfExpression::as_cfa_plus() const {
  if (operations_.size() != 2 || operations_[0].code != DW_OP_call_frame_cfa ||
      operations_[1].code != DW_OP_plus_uconst) {
    return std::nullopt;
  }
  return operations_[1].first;
}

Word DwarfExpression::compute(FrameAccess& frame) const { return run(frame, std::nullopt); }

Word DwarfExpression::fetch(FrameAccess& frame, uint64_t cfa) const {
  const Word result = run(frame, cfa);
  if (!result) return result;
  const uint8_t last = operations_.back().code;
  return last == DW_OP_stack_value || last == DW_OP_regx ? result : frame.word_at(*result);
}

Word DwarfExpression::run(FrameAccess& frame, Word cfa) const {
  constexpr int kMostSteps = 256;  // a branch can loop
  Operands stack;
  auto op = operations_.begin();
  for (int steps = 0; op != operations_.end() && !stack.spoiled(); ++steps) {
    if (steps == kMostSteps) return std::nullopt;
    if (op->code != DW_OP_skip && op->code != DW_OP_bra) {
      execute(*op++, stack, frame, cfa);
    } else if (op->code == DW_OP_skip || stack.pop() != 0) {
      op = std::ranges::find(operations_, op->position + 3 + op->first, &Operation::position);
    } else {
      ++op;
    }
  }
  return stack.spoiled() ? Word() : stack.peek(0);
}

}  // namespace hotstack
