#include "unwind/unwind.h"

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "arch/code_patterns.h"
#include "capture/copy_plan.h"
#include "elf/function_index.h"
#include "elf/unwind_table.h"
#include "os/proc/proc_text.h"

namespace hotstack::test {
namespace {

using testing::ElementsAre;

constexpr Address kStack{0x7000000};

Snapshot snapshot_of(uint64_t pc, const std::vector<uint64_t>& words) {
  Snapshot snapshot;
  snapshot.registers.set(kProgramCounter, pc);
  snapshot.registers.set(kStackPointer, kStack.value);
  snapshot.memory =
      CopiedMemory(kStack, {reinterpret_cast<const char*>(words.data()), words.size() * 8});
  return snapshot;
}

// Functions of 0x100 bytes, each with one rule.
class MadeCode : public CodeMap {
 public:
  UnwindRule& function(uint64_t start, uint64_t frame_size, uint64_t return_slot = 8) {
    UnwindRule& rule = rules_[start];
    rule.saved = uint64_t{1} << kLinkRegister;
    rule.apply = [=](Registers registers, const WordReader& read) {
      const Address cfa = registers.sp() + frame_size;
      const auto return_address = read(cfa - return_slot);
      registers.set(kStackPointer, cfa.value);
      registers.set(kProgramCounter, return_address);
      return return_address ? std::optional(registers) : std::nullopt;
    };
    return rule;
  }

  bool is_code(Address address) override { return rule_at(address) != nullptr; }
  const UnwindRule* rule_at(Address address) override {
    const auto rule = rules_.find(address.value & ~uint64_t{0xff});
    return rule != rules_.end() ? &rule->second : nullptr;
  }
  std::optional<AddressRange> function_at(Address /*address*/) override { return {}; }
  std::string bytes_at(Address /*address*/, size_t /*size*/) override { return ""; }
  std::optional<Address> entry_of(Address /*address*/) override { return {}; }

 private:
  std::map<uint64_t, UnwindRule> rules_;
};

std::vector<uint64_t> places_of(const Unwound& unwound) {
  std::vector<uint64_t> places;
  places.reserve(unwound.frames.size());
  for (const RawFrame& frame : unwound.frames) places.push_back(frame.code.inside().value);
  return places;
}

TEST(Unwind, AReturnAddressBelongsToTheCallBeforeIt) {
  MadeCode code;
  code.function(0x100, 16);
  code.function(0x200, 8);
  code.function(0x300, 800);
  code.function(0x400, 8).outermost = true;
  const Unwound unwound = unwind(snapshot_of(0x100, {0, 0x300, 0x410}), code, 10);
  EXPECT_THAT(places_of(unwound), ElementsAre(0x100, 0x2ff, 0x40f));
  EXPECT_EQ(unwound.end, StackEnd::root);
}

TEST(Unwind, AWordThatWasNotCopiedIsAskedForAndIsNoRoot) {
  MadeCode code;
  code.function(0x100, 4096);
  const Unwound unwound = unwind(snapshot_of(0x110, {0, 0}), code, 10);
  EXPECT_EQ(unwound.end, StackEnd::unreadable);
  EXPECT_EQ(unwound.missing, kStack + 4088);
}

TEST(Unwind, ARuleThatGoesNowhereIsDamage) {
  MadeCode code;
  code.function(0x100, 0, 0);
  EXPECT_EQ(unwind(snapshot_of(0x110, {0x120}), code, 1000).end, StackEnd::damaged);
}

TEST(Unwind, AStackOfExactlyMaxDepthIsComplete) {
  MadeCode code;
  code.function(0x100, 8);
  code.function(0x200, 8).outermost = true;
  EXPECT_EQ(unwind(snapshot_of(0x110, {0x110, 0x210}), code, 3).end, StackEnd::root);
  EXPECT_EQ(unwind(snapshot_of(0x110, {0x110, 0x210}), code, 2).end, StackEnd::max_depth);
}

bool covers(const std::vector<AddressRange>& ranges, Address address) {
  return std::ranges::any_of(ranges, [&](const AddressRange& r) { return r.contains(address); });
}

TEST(CopyPlan, LearnsToCopyAnotherStackThatLiesLowerInTheSameHeap) {
  for (const uint64_t distance : {4 << 10, 1 << 20}) {
    const Address sp = kStack + (2 << 20);
    const Address other = sp - distance;
    CopyPlan plan;
    plan.readable = std::make_shared<Readable>(Readable{{kStack, kStack + (4 << 20)}});
    std::vector<AddressRange> read = {{sp, sp + 64}};
    plan.learn(sp, read, other);
    EXPECT_TRUE(covers(plan.ranges(sp), other)) << distance;
    read.push_back({other, other + 64});
    plan.learn(sp, read, std::nullopt);
    EXPECT_TRUE(covers(plan.ranges(sp), other)) << distance;
    read.pop_back();
    for (int i = 0; i < 100; ++i) plan.learn(sp, read, std::nullopt);
    EXPECT_FALSE(covers(plan.ranges(sp), other)) << distance;
  }
}

TEST(CopyPlan, LearnsToCopyTheFramesBeyondAHugeOneAndNotTheHugeOne) {
  const Address far = kStack + (3 << 20);
  CopyPlan plan;
  plan.readable = std::make_shared<Readable>(Readable{{kStack - 4096, far + 4096}});
  EXPECT_FALSE(covers(plan.ranges(kStack), far));
  std::vector<AddressRange> read = {{kStack, kStack + 64}};
  plan.learn(kStack, read, far);
  EXPECT_TRUE(covers(plan.ranges(kStack), far));
  EXPECT_FALSE(covers(plan.ranges(kStack), far + 4096));

  read.push_back({far, far + 512});
  plan.learn(kStack, read, std::nullopt);
  for (const Address needed : {kStack - kRedZone, kStack + 56, far, far + 504}) {
    EXPECT_TRUE(covers(plan.ranges(kStack), needed));
  }
  EXPECT_FALSE(covers(plan.ranges(kStack), kStack + (1 << 20)));
}

// The C library that this test runs on, with its tables or without them.
class LibcCode : public CodeMap {
 public:
  LibcCode() {
    for (const Mapping& mapping : parse_maps(*read_file("/proc/self/maps"))) {
      if (!mapping.executable || mapping.path.find("/libc.so") == std::string::npos) continue;
      file_ = ElfFile::open(std::make_shared<const Fd>(std::move(*Fd::open(mapping.path))));
      const Address start{file_->address_of(mapping.offset).value()};
      text = {start, start + mapping.range.size()};
    }
    table_.emplace(*file_);
    functions_.emplace(*file_);
  }

  bool is_code(Address address) override { return text.contains(address); }
  const UnwindRule* rule_at(Address address) override {
    return with_tables ? table_->rule_at(address.value) : nullptr;
  }
  std::optional<AddressRange> function_at(Address address) override {
    const auto range = functions_->function_at(address.value);
    if (!range) return std::nullopt;
    return AddressRange{{range->start}, {range->end}};
  }
  std::string bytes_at(Address address, size_t size) override {
    return std::string(file_->bytes_at(address.value, size));
  }
  std::optional<Address> entry_of(Address /*address*/) override { return Address{file_->entry()}; }

  AddressRange text;
  bool with_tables = true;

 private:
  std::unique_ptr<ElfFile> file_;
  std::optional<UnwindTable> table_;
  std::optional<FunctionIndex> functions_;
};

TEST(Unwind, RandomStacksAndRegistersEndWithOnlyFramesInCode) {
  constexpr size_t kWords = 512;
  constexpr size_t kMaxDepth = 32;
  LibcCode code;
  std::mt19937_64 random(1);
  const auto in_code = [&] { return code.text.start.value + random() % code.text.size(); };
  const auto any_word = [&]() -> uint64_t {
    const uint64_t kind = random() % 16;
    if (kind < 11) return in_code();
    if (kind < 14) return kStack.value + random() % kWords * 8;
    return kind == 14 ? random() : random() % 16 - 8;
  };
  std::map<StackEnd, int> ends;
  CopyPlan plan;
  for (int round = 0; round < 3000; ++round) {
    std::vector<uint64_t> words(random() % kWords);
    std::ranges::generate(words, any_word);
    Snapshot snapshot = snapshot_of(in_code(), words);
    for (unsigned number = 0; number < kProgramCounter; ++number) {
      const bool is_sp = number == kStackPointer;
      if (random() % (is_sp ? 8 : 2) == 0) snapshot.registers.set(number, any_word());
    }
    code.with_tables = round % 8 != 0;

    const Unwound unwound = unwind(snapshot, code, kMaxDepth);
    ++ends[unwound.end];
    ASSERT_LE(unwound.frames.size(), kMaxDepth) << round;
    for (const RawFrame& frame : unwound.frames) {
      ASSERT_TRUE(code.is_code(frame.code.inside())) << round;
    }
    // Nor may nonsense teach the plan to make a stop long.
    plan.learn(snapshot.registers.sp(), unwound.read, unwound.missing);
    uint64_t size = 0;
    for (const AddressRange& range : plan.ranges(snapshot.registers.sp())) size += range.size();
    ASSERT_LE(size, 25U << 20) << round;
  }
  EXPECT_GE(ends.size(), 4U);
}

}  // namespace
}  // namespace hotstack::test
