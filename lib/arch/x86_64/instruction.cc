#include "arch/instruction.h"
#include "arch/byte_reader.h"

namespace hotstack {
namespace {

using Effect = Instruction::Effect;

// What follows each opcode, sixteen opcodes a row:
//   .  nothing             m  ModRM             M  ModRM and a byte    Z  ModRM and a word
//   b  a byte              w  two bytes         z  a word: 2 or 4      v  2, 4 or 8 bytes
//   a  an address          t  as M or Z for `test`, else as m          x  not in ordinary code
//   p  it is a prefix      e  it leads to another table
constexpr std::string_view kOneByteOpcodes =
    "mmmmbzxxmmmmbzxe"
    "mmmmbzxxmmmmbzxx"
    "mmmmbzpxmmmmbzpx"
    "mmmmbzpxmmmmbzpx"
    "pppppppppppppppp"
    "................"
    "xxemppppzZbMxxxx"
    "bbbbbbbbbbbbbbbb"
    "MZxMmmmmmmmmmmmm"
    "..........x....."
    "aaaa....bz......"
    "bbbbbbbbvvvvvvvv"
    "MMw.eeMZx.xxxbxx"
    "mmmmxxx.mmmmmmmm"
    "bbbbxxxxzzxbxxxx"
    "pxppx.tt..xx..mm";
constexpr std::string_view kOpcodesAfter0F =
    "mmmmx.xxxxxxxmxx"
    "mmmmmmmmmmmmmmmm"
    "xxxxxxxxmmmmmmmm"
    "x.xxxxxxexexxxxx"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "MMMMmmm.mmmmmmmm"
    "zzzzzzzzzzzzzzzz"
    "mmmmmmmmmmmmmmmm"
    "xx.mMmxxxxxmMmmm"
    "mmmmmmmmmxMmmmmm"
    "mmMmMMMm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmx";

// As instructions number the registers.
constexpr int kRsp = 4;
constexpr int kRbp = 5;
constexpr int kNoRegister = -1;

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : reader_(bytes) {}

  Instruction decode() {
    const size_t available = reader_.rest().size();
    const char form = read_opcode();
    read_operands(form);
    if (form == 'x' || !reader_.ok()) return {};
    Instruction instruction = table_ == 0 ? ordinary_effect() : Instruction{Effect::none};
    if (table_ == 1 && !vector_ && form == 'z') instruction = {Effect::branch, 0, immediate_};
    if (table_ == 1 && !vector_ && opcode_ == 0x1f) instruction = {Effect::padding};
    instruction.size = available - reader_.rest().size();
    return instruction;
  }

 private:
  char read_opcode() {
    for (opcode_ = reader_.u8(); kOneByteOpcodes[opcode_] == 'p'; opcode_ = reader_.u8()) {
      rex_ = opcode_ >> 4 == 4 ? opcode_ : 0;
      short_operand_ = short_operand_ || opcode_ == 0x66;
      short_address_ = short_address_ || opcode_ == 0x67;
    }
    if (kOneByteOpcodes[opcode_] != 'e') return kOneByteOpcodes[opcode_];
    vector_ = opcode_ != 0x0f;
    const uint8_t next = reader_.u8();
    if (vector_) {  // VEX of two or three bytes, or EVEX of four
      table_ = opcode_ == 0xc5 ? 1 : next & 7;
      reader_.take(opcode_ == 0xc5 ? 0 : (opcode_ == 0xc4 ? 1 : 2));
    } else {
      table_ = next == 0x38 ? 2 : (next == 0x3a ? 3 : 1);
    }
    opcode_ = !vector_ && table_ == 1 ? next : reader_.u8();
    if (table_ == 1) return kOpcodesAfter0F[opcode_] == 'e' ? 'x' : kOpcodesAfter0F[opcode_];
    return table_ == 0 ? 'x' : (table_ == 3 ? 'M' : 'm');
  }

  int64_t read_signed(size_t size) {
    if (size == 1) return reader_.read<int8_t>();
    if (size == 4) return reader_.read<int32_t>();
    reader_.take(size);
    return 0;
  }

  void read_modrm() {
    const uint8_t modrm = reader_.u8();
    const int mode = modrm >> 6;
    operation_ = modrm >> 3 & 7;
    register_ = operation_ | (rex_ & 4) << 1;
    if (mode == 3) {
      operand_ = (modrm & 7) | (rex_ & 1) << 3;
      return;
    }
    const bool has_sib = (modrm & 7) == 4;
    const uint8_t sib = has_sib ? reader_.u8() : modrm;
    const bool indexed = has_sib && ((sib >> 3 & 7) | (rex_ & 2) << 2) != kRsp;
    const bool no_base = mode == 0 && (sib & 7) == 5;
    displacement_ = read_signed(mode == 1 ? 1 : (mode == 2 || no_base ? 4 : 0));
    if (!indexed && !no_base) base_ = (sib & 7) | (rex_ & 1) << 3;
  }

  void read_operands(char form) {
    if (form == 'm' || form == 'M' || form == 'Z' || form == 't') read_modrm();
    if (form == 't' && operation_ <= 1) form = opcode_ == 0xf6 ? 'M' : 'Z';
    const size_t word = short_operand_ && !wide() ? 2 : 4;
    if (form == 'b' || form == 'M') immediate_ = read_signed(1);
    if (form == 'z' || form == 'Z') immediate_ = read_signed(word);
    if (form == 'w') reader_.take(2);
    if (form == 'v') reader_.take(wide() ? 8 : word);
    if (form == 'a') reader_.take(short_address_ ? 4 : 8);
  }

  bool wide() const { return (rex_ & 8) != 0; }

  // to = from + amount
  Instruction assignment(int to, int from, int64_t amount) const {
    if (to == kRbp && from == kRsp && wide()) return {Effect::fp_from_sp, 0, amount};
    if (to != kRsp) return {Effect::none};
    if (from == kRsp) return {Effect::add_to_sp, 0, amount};
    return {from == kRbp ? Effect::sp_from_fp : Effect::lose_sp, 0, amount};
  }

  Instruction arithmetic_on_sp() const {
    // clang-format off
    switch (operation_) {
      case 0:  return {Effect::add_to_sp, 0, immediate_};
      case 4:  return {Effect::mask_sp, 0, immediate_};
      case 5:  return {Effect::add_to_sp, 0, -immediate_};
      case 7:  return {Effect::none};  // cmp
      default: return {Effect::lose_sp};
    }
    // clang-format on
  }

  Instruction ordinary_effect() const {
    const bool of_fp = (opcode_ & 7) == kRbp && (rex_ & 1) == 0;
    if (opcode_ >> 3 == 0x50 >> 3) return {of_fp ? Effect::push_fp : Effect::push};
    if (opcode_ >> 3 == 0x58 >> 3) return {of_fp ? Effect::pop_fp : Effect::pop};
    if (opcode_ >> 4 == 7 || opcode_ >> 2 == 0xe0 >> 2) return {Effect::branch, 0, immediate_};
    // clang-format off
    switch (opcode_) {
      // Two zeros are an `add` that no compiler writes, and most often data.
      case 0x00:                       return {base_ == 0 && register_ == 0 ? Effect::stop : Effect::none};
      case 0x68: case 0x6a: case 0x9c: return {Effect::push};
      case 0x8f: case 0x9d:            return {Effect::pop};
      case 0xc2: case 0xc3:            return {Effect::ret};
      case 0xc9:                       return {Effect::leave};
      case 0x90:                       return {Effect::padding};
      case 0xe8:                       return {Effect::call, 0, immediate_};
      case 0xe9: case 0xeb:            return {Effect::jump, 0, immediate_};
      case 0x81: case 0x83:            return operand_ == kRsp ? arithmetic_on_sp() : Instruction{Effect::none};
      case 0x89:                       return assignment(operand_, register_, 0);
      case 0x8b:                       return assignment(register_, operand_, 0);
      case 0x8d:                       return assignment(register_, base_, displacement_);
      case 0x01: case 0x21: case 0x29: return assignment(operand_, kNoRegister, 0);
      case 0x03: case 0x23: case 0x2b: return assignment(register_, kNoRegister, 0);
      case 0xff:
        if (operation_ == 2) return {Effect::call};
        if (operation_ == 4) return {Effect::jump_indirect};
        if (operation_ == 6) return {Effect::push};
        return {operation_ <= 1 ? Effect::none : Effect::stop};
      default:                         return {Effect::none};
    }
    // clang-format on
  }

  ByteReader reader_;
  uint8_t rex_ = 0;
  bool short_operand_ = false;
  bool short_address_ = false;
  bool vector_ = false;
  int table_ = 0;  // 0 for one-byte opcodes, then those after 0F, 0F 38 and 0F 3A
  uint8_t opcode_ = 0;
  int operation_ = 0;  // ModRM's middle field, where it extends the opcode
  int register_ = kNoRegister;
  int operand_ = kNoRegister;  // the other operand, if it is a register
  int base_ = kNoRegister;     // or, if it is a register plus `displacement_`, that register
  int64_t displacement_ = 0;
  int64_t immediate_ = 0;
};

}  // namespace

Instruction decode_instruction(std::string_view bytes) {
  return Decoder(bytes.substr(0, Instruction::kLongest)).decode();
}

}  // namespace hotstack
