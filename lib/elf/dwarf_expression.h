#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace hotstack {

// What an expression reads: the registers of one frame, by DWARF number, and the stack.
class FrameAccess {
 public:
  virtual std::optional<uint64_t> register_value(unsigned number) = 0;
  virtual std::optional<uint64_t> word_at(uint64_t address) = 0;

 protected:
  ~FrameAccess() = default;
};

// The DWARF expressions of unwind tables, which say how to find one value of the caller's frame.
class DwarfExpression {
 public:
  struct Operation {
    uint8_t code = 0;
    uint64_t first = 0;
    uint64_t second = 0;
    uint64_t position = 0;  // in the encoded expression, which branches count in
  };

  DwarfExpression() = default;
  explicit DwarfExpression(std::vector<Operation> operations)
      : operations_(std::move(operations)) {}
  // The commonest forms: a register plus an offset, and the slot at an offset from the CFA.
  std::optional<std::pair<unsigned, int64_t>> as_register_plus() const;
  std::optional<int64_t> as_cfa_plus() const;

  // The value that it computes: how a frame's CFA is given. Nothing, if it reads what is unknown.
  std::optional<uint64_t> compute(FrameAccess& frame) const;
  // The value at the location that it describes: how a saved register is given.
  std::optional<uint64_t> fetch(FrameAccess& frame, uint64_t cfa) const;

 private:
  std::optional<uint64_t> run(FrameAccess& frame, std::optional<uint64_t> cfa) const;

  std::vector<Operation> operations_;
};

}  // namespace hotstack
