#include "elf/dwarf/values/expression.h"

#include <dwarf.h>

#include <algorithm>

#include "arch/byte_reader.h"

namespace hotstack::values {
namespace {

constexpr int kMostOperations = 1000;
constexpr uint64_t kLargestPiece = 1 << 20;

int64_t as_signed(uint64_t number) { return static_cast<int64_t>(number); }

std::optional<unsigned> register_named(uint8_t code, ByteReader& operands) {
  if (code >= DW_OP_reg0 && code <= DW_OP_reg31) return code - DW_OP_reg0;
  if (code == DW_OP_regx) return std::min<uint64_t>(operands.uleb(), UINT16_MAX);
  return std::nullopt;
}

std::optional<uint64_t> constant_named(uint8_t code, ByteReader& operands) {
  if (code >= DW_OP_lit0 && code <= DW_OP_lit31) return code - DW_OP_lit0;
  // clang-format off
  switch (code) {
    case DW_OP_const1u: return operands.u8();
    case DW_OP_const2u: return operands.u16();
    case DW_OP_const4u: return operands.u32();
    case DW_OP_const1s: return operands.read<int8_t>();
    case DW_OP_const2s: return operands.read<int16_t>();
    case DW_OP_const4s: return operands.read<int32_t>();
    case DW_OP_const8u:
    case DW_OP_const8s: return operands.u64();
    case DW_OP_constu: return operands.uleb();
    case DW_OP_consts: return operands.sleb();
    default: return std::nullopt;
  }
  // clang-format on
}

// Nothing for any other operation, and for a division that has no result.
std::optional<uint64_t> combine(uint8_t code, uint64_t a, uint64_t b) {
  // clang-format off
  switch (code) {
    case DW_OP_and: return a & b;
    case DW_OP_or: return a | b;
    case DW_OP_xor: return a ^ b;
    case DW_OP_plus: return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul: return a * b;
    case DW_OP_div:
      if (b == 0) return std::nullopt;
      return as_signed(b) == -1 ? 0 - a : static_cast<uint64_t>(as_signed(a) / as_signed(b));
    case DW_OP_mod: return b == 0 ? std::nullopt : std::optional(a % b);
    case DW_OP_shl: return b < 64 ? a << b : 0;
    case DW_OP_shr: return b < 64 ? a >> b : 0;
    case DW_OP_shra: return as_signed(a) >> std::min<uint64_t>(b, 63);
    case DW_OP_eq: return a == b;
    case DW_OP_ne: return a != b;
    case DW_OP_lt: return as_signed(a) < as_signed(b);
    case DW_OP_le: return as_signed(a) <= as_signed(b);
    case DW_OP_gt: return as_signed(a) > as_signed(b);
    case DW_OP_ge: return as_signed(a) >= as_signed(b);
    default: return std::nullopt;
  }
  // clang-format on
}

// A value that cannot be had spoils its own piece. An operation that is not known spoils all the
// rest, since its operands cannot be skipped.
class Evaluation {
 public:
  Evaluation(const Declarations& code, const FrameState& frame, Memory& memory, bool for_base)
      : code_(code), frame_(frame), memory_(memory), for_base_(for_base) {}

  Location run(std::string_view expression) {
    ByteReader rest(expression);
    for (int steps = 0; !rest.empty(); ++steps) {
      const uint8_t code = rest.u8();
      if (code == DW_OP_skip || code == DW_OP_bra) {
        const auto distance = rest.read<int16_t>();
        const uint64_t here = expression.size() - rest.rest().size();
        if (code == DW_OP_skip || (pop() != 0 && !spoiled_))
          rest = ByteReader(expression, here + static_cast<uint64_t>(distance));
      } else if (!place(code, rest) && !load(code, rest) && !calculate(code, rest)) {
        rest.fail();
      }
      if (!rest.ok() || steps == kMostOperations) {
        location_.pieces.push_back({spoiled_.value_or(Piece::Kind::unavailable)});
        return std::move(location_);
      }
    }
    end_piece(UINT64_MAX);
    return std::move(location_);
  }

 private:
  void spoil(Piece::Kind why = Piece::Kind::unavailable) {
    if (!spoiled_ || why == Piece::Kind::optimized_out) spoiled_ = why;
  }

  void push(std::optional<uint64_t> number) {
    if (!number) spoil();
    stack_.push_back(number.value_or(0));
  }

  uint64_t pop() {
    if (stack_.empty()) push(std::nullopt);
    const uint64_t top = stack_.back();
    stack_.pop_back();
    return top;
  }

  std::optional<uint64_t> pick(size_t depth) const {
    return depth < stack_.size() ? std::optional(stack_[stack_.size() - 1 - depth]) : std::nullopt;
  }

  std::optional<uint64_t> in_register(uint64_t number) {
    location_.in_frame = true;
    if (number >= kRegisterCount || (for_base_ && (frame_.unsettled >> number & 1) != 0))
      return std::nullopt;
    return frame_.registers.get(static_cast<unsigned>(number));
  }

  void end_piece(uint64_t size) {
    Piece piece{.size = size};
    if (spoiled_) {
      piece.kind = *spoiled_;
    } else if (value_) {
      piece = {Piece::Kind::bytes, {}, std::move(*value_), size};
    } else if (!stack_.empty()) {
      piece = {Piece::Kind::memory, {stack_.back()}, {}, size};
      location_.reads_memory = true;
    }
    location_.pieces.push_back(std::move(piece));
    stack_.clear();
    value_.reset();
    spoiled_.reset();
    typed_ = false;
  }

  void take_as_value() { value_ = Location::of(pop()).pieces[0].bytes; }

  // The operations that say what kind of place it is.
  bool place(uint8_t code, ByteReader& operands) {
    if (const auto number = register_named(code, operands)) {
      push(in_register(*number));
      take_as_value();
    } else if (code == DW_OP_stack_value) {
      take_as_value();
    } else if (code == DW_OP_implicit_value) {
      value_ = operands.take(operands.uleb());
    } else if (code == DW_OP_implicit_pointer || code == DW_OP_GNU_implicit_pointer) {
      operands.u32();
      operands.sleb();
      spoil(Piece::Kind::optimized_out);
    } else if (code == DW_OP_piece) {
      end_piece(std::min(operands.uleb(), kLargestPiece));
    } else if (code == DW_OP_bit_piece) {
      const uint64_t bits = operands.uleb();
      if (operands.uleb() != 0 || bits % 8 != 0) return false;
      end_piece(std::min(bits / 8, kLargestPiece));
    } else {
      return false;
    }
    return true;
  }

  std::optional<uint64_t> frame_base() {
    location_.in_frame = true;
    if (for_base_) return std::nullopt;
    const Piece base = Evaluation(code_, frame_, memory_, true).run(code_.frame_base).pieces[0];
    if (base.kind == Piece::Kind::memory) return base.address.value;
    return value_in<uint64_t>(base.bytes);
  }

  void push_entry_value(ByteReader inner) {
    const auto number = register_named(inner.u8(), inner);
    const auto found = number && inner.empty() ? frame_.entry_values.find(*number)
                                               : frame_.entry_values.end();
    if (found == frame_.entry_values.end()) spoil(Piece::Kind::optimized_out);
    push(found == frame_.entry_values.end() ? std::nullopt : found->second);
  }

  void dereference(size_t size) {
    location_.reads_memory = true;
    const Address address{pop()};
    std::string bytes = spoiled_ || size > 8 ? "" : memory_.read(address, size);
    if (bytes.size() < size) spoil();
    bytes.resize(8);
    push(value_in<uint64_t>(bytes));
  }

  void push_sum(std::optional<uint64_t> base, uint64_t offset) {
    push(base ? std::optional(*base + offset) : std::nullopt);
  }

  // Those that fetch a number.
  bool load(uint8_t code, ByteReader& operands) {
    const auto indexed = [&] { return value_in<uint64_t>(code_.addresses, 8 * operands.uleb()); };
    if (const auto constant = constant_named(code, operands)) {
      push(constant);
    } else if ((code >= DW_OP_breg0 && code <= DW_OP_breg31) || code == DW_OP_bregx) {
      const auto base = in_register(code == DW_OP_bregx ? operands.uleb() : code - DW_OP_breg0);
      push_sum(base, operands.sleb());
    } else if (code == DW_OP_fbreg) {
      push_sum(frame_base(), operands.sleb());
    } else if (code == DW_OP_call_frame_cfa) {
      location_.in_frame = true;
      push(frame_.cfa ? std::optional(frame_.cfa->value) : std::nullopt);
    } else if (code == DW_OP_addr || code == DW_OP_addrx || code == DW_OP_GNU_addr_index) {
      const auto address = code == DW_OP_addr ? operands.u64() : indexed();
      // That is what a linker leaves of a variable that it has dropped.
      if (address == 0U) spoil(Piece::Kind::optimized_out);
      push_sum(address, frame_.bias);
    } else if (code == DW_OP_entry_value || code == DW_OP_GNU_entry_value) {
      push_entry_value(ByteReader(operands.take(operands.uleb())));
    } else if (code == DW_OP_GNU_parameter_ref) {
      operands.u32();
      spoil(Piece::Kind::optimized_out);
    } else if (code == DW_OP_deref || code == DW_OP_deref_size) {
      dereference(code == DW_OP_deref ? 8 : operands.u8());
    } else {
      return false;
    }
    return true;
  }

  // Only from one integer to another, and nothing is then calculated in that type.
  void convert(uint64_t offset) {
    typed_ = offset != 0;
    if (!typed_) return;
    const Type& type = *code_.type_at(offset);
    const bool integral = type.kind == Type::Kind::integer || type.kind == Type::Kind::character;
    if (!integral || type.size == 0 || type.size > 8) return spoil();
    const uint64_t unused = 64 - 8 * type.size;
    const uint64_t top = pop() << unused;
    push(type.is_signed ? static_cast<uint64_t>(as_signed(top) >> unused) : top >> unused);
  }

  bool calculate(uint8_t code, ByteReader& operands) {
    if (code == DW_OP_convert || code == DW_OP_GNU_convert) {
      convert(operands.uleb());
      return true;
    }
    if (typed_) spoil();
    if (code == DW_OP_dup || code == DW_OP_over || code == DW_OP_pick) {
      push(pick(code == DW_OP_pick ? operands.u8() : code == DW_OP_over ? 1 : 0));
    } else if (code == DW_OP_swap || code == DW_OP_rot) {
      const ptrdiff_t count = code == DW_OP_swap ? 2 : 3;
      if (std::ssize(stack_) < count) return false;
      std::rotate(stack_.end() - count, stack_.end() - 1, stack_.end());
    } else if (code == DW_OP_drop) {
      pop();
    } else if (code == DW_OP_plus_uconst) {
      push(pop() + operands.uleb());
    } else if (code == DW_OP_not || code == DW_OP_neg || code == DW_OP_abs) {
      const uint64_t a = pop();
      push(code == DW_OP_not ? ~a : code == DW_OP_neg || as_signed(a) < 0 ? 0 - a : a);
    } else if (combine(code, 1, 1)) {
      const uint64_t b = pop();
      push(combine(code, pop(), b));
    } else {
      return code == DW_OP_nop;
    }
    return true;
  }

  const Declarations& code_;
  const FrameState& frame_;
  Memory& memory_;
  const bool for_base_;
  Location location_;
  // Of the piece under way.
  std::vector<uint64_t> stack_;
  std::optional<std::string> value_;
  std::optional<Piece::Kind> spoiled_;
  bool typed_ = false;
};

}  // namespace

Location Location::of(uint64_t number) {
  return of(std::string(reinterpret_cast<const char*>(&number), sizeof number));
}

Location locate(std::string_view expression, const Declarations& code, const FrameState& frame,
                Memory& memory) {
  return Evaluation(code, frame, memory, false).run(expression);
}

std::optional<uint64_t> compute(std::string_view expression, const Declarations& code,
                                const FrameState& frame, Memory& memory) {
  const Piece result = locate(expression, code, frame, memory).pieces[0];
  if (result.kind == Piece::Kind::memory) return result.address.value;
  return value_in<uint64_t>(result.bytes);
}

}  // namespace hotstack::values
