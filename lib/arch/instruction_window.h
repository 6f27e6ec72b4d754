#pragma once

#include <functional>
#include <string>

#include "arch/address.h"
#include "arch/byte_reader.h"
#include "arch/instruction.h"

namespace hotstack {

// Gives up to that many bytes of code.
using CodeReader = std::function<std::string(Address, size_t)>;

// Decodes instructions along a path through code, with few reads.
class InstructionWindow {
 public:
  explicit InstructionWindow(CodeReader read) : read_(std::move(read)) {}

  Instruction at(Address pc) {
    constexpr size_t kSize = 256;
    if (slice(bytes_, pc - start_).size() < Instruction::kLongest)
      bytes_ = read_(start_ = pc, kSize);
    return decode_instruction(slice(bytes_, pc - start_));
  }

 private:
  CodeReader read_;
  Address start_;
  std::string bytes_;
};

}  // namespace hotstack
