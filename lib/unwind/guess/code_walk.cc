#include "unwind/guess/code_walk.h"

#include <algorithm>

#include "arch/byte_reader.h"

namespace hotstack {
namespace {

constexpr size_t kMostInstructions = 2000;

}  // namespace

CodeWalk::CodeWalk(CodeMap& code, const Position& start, std::optional<Address> original_fp)
    : code_(code), original_fp_(original_fp), ahead_{start} {}

std::optional<CodeWalk::Position> CodeWalk::next() {
  while (!ahead_.empty() && seen_.size() < kMostInstructions) {
    Position position = ahead_.front();
    ahead_.pop_front();
    if (!seen_.insert(position.pc.value).second) continue;
    position.instruction = window_.at(position.pc);
    go_on(position);
    return position;
  }
  incomplete_ = incomplete_ || !ahead_.empty();
  return std::nullopt;
}

std::optional<CodeWalk::Position> CodeWalk::arrive_at(const RawFrame& frame) {
  while (auto at = next()) {
    // A call that never returns may be the last instruction, so it is the call that must be met.
    const Address pc = frame.is_calling() ? at->pc + at->instruction.size : at->pc;
    if (pc == frame.code.value()) return at;
  }
  return std::nullopt;
}

std::optional<Address> CodeWalk::value_of(const RegisterValue& fp) const {
  if (fp.kind == RegisterValue::Kind::known) return fp.at;
  return fp.kind == RegisterValue::Kind::original ? original_fp_ : std::nullopt;
}

void CodeWalk::go_on(Position position) {
  using Effect = Instruction::Effect;
  using Kind = RegisterValue::Kind;
  constexpr int64_t kSlot = kSlotSize;
  const auto [effect, size, amount, slots] = position.instruction;
  auto& [pc, sp, fp, link, highest_call, instruction] = position;
  const auto plus = [](std::optional<Address> base, int64_t bytes) {
    return base ? std::optional(*base + bytes) : base;
  };
  pc = pc + size;
  const auto transfer = slots.loaded ? &TrackedRegister::load : &TrackedRegister::store;
  if (slots.fp) (fp.*transfer)(plus(sp, *slots.fp));
  if (slots.link) (link.*transfer)(plus(sp, *slots.link));

  switch (effect) {
    case Effect::jump_indirect:
      incomplete_ = true;
      return;
    case Effect::stop:
    case Effect::ret:
      return;
    case Effect::none:
    case Effect::padding:
      break;
    case Effect::call:
      link.now.kind = Kind::lost;
      highest_call = std::max(highest_call, sp.value_or(Address{}));
      return ahead_.push_back(position);
    case Effect::branch:
      ahead_.push_front(position);
      [[fallthrough]];
    case Effect::jump:
      pc = pc + amount;
      break;
    case Effect::push_fp:
    case Effect::push:
      sp = plus(sp, -kSlot);
      if (effect == Effect::push_fp) fp.store(sp);
      break;
    case Effect::leave:
      sp = value_of(fp.now);
      [[fallthrough]];
    case Effect::pop_fp:
      if (!sp) return;
      fp.load(sp);
      [[fallthrough]];
    case Effect::pop:
      sp = plus(sp, kSlot);
      break;
    case Effect::add_to_sp:
      sp = plus(sp, amount);
      break;
    case Effect::mask_sp:
      if (sp) sp->value &= amount;
      break;
    case Effect::sp_from_fp:
      sp = plus(value_of(fp.now), amount);
      break;
    case Effect::fp_from_sp:
      if (sp) fp.now = {Kind::known, *sp + amount};
      break;
    case Effect::lose_sp:
      sp.reset();
      break;
  }
  ahead_.push_front(position);
}

}  // namespace hotstack
