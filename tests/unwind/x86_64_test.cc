// The steppers that have no table, on glibc's code, with its tables as the judge.
#include <gtest/gtest.h>

#include <cstring>
#include <iostream>
#include <random>

#include "arch/code_patterns.h"
#include "arch/instruction.h"
#include "arch/x86_64/frame_patterns.h"
#include "elf/unwind_table.h"
#include "os/parse.h"
#include "support/compiled.h"
#include "support/require.h"
#include "unwind/unwind.h"

namespace hotstack::test {
namespace {

class Glibc : public testing::Test, public CodeMap {
 protected:
  struct Listed {
    uint64_t address;
    std::string text;
  };

  void SetUp() override {
    const TempDir folder;
    const std::string path(trim(shell(folder, "gcc -print-file-name=libc.so.6")));
    file_ = ElfFile::open(std::make_shared<const Fd>(std::move(*Fd::open(path))));
    // Every fifth thousand of its instructions.
    const std::string listing = shell(
        folder, "objdump -d -z -j .text --no-show-raw-insn " + path + " | awk 'NR % 5000 < 1000'");
    for (std::string_view rest = listing; !rest.empty();) {
      std::string_view line = take_until(rest, '\n');
      if (const auto address = parse_integer<uint64_t>(trim(take_until(line, ':')), 16)) {
        listed_.push_back({*address, std::string(trim(line))});
      }
    }
    ASSERT_GT(listed_.size(), 30000U);
  }

  bool is_code(Address address) override { return file_->is_code(address.value); }
  const UnwindRule* rule_at(Address /*address*/) override { return nullptr; }
  std::optional<AddressRange> function_at(Address /*address*/) override { return {}; }
  std::string bytes_at(Address address, size_t size) override {
    return std::string(file_->bytes_at(address.value, size));
  }
  std::optional<Address> entry_of(Address /*address*/) override { return {}; }

  std::unique_ptr<ElfFile> file_;
  std::vector<Listed> listed_;
};

TEST_F(Glibc, InstructionsHaveTheSizesThatObjdumpGives) {
  size_t refused = 0;
  for (size_t i = 0; i + 1 < listed_.size(); ++i) {
    const auto& [address, text] = listed_[i];
    const Instruction instruction = decode_instruction(file_->bytes_at(address, 16));
    if (listed_[i + 1].address - address > Instruction::kLongest) continue;
    refused += instruction.effect == Instruction::Effect::stop ? 1 : 0;
    // objdump lists fwait as a part of the instruction after it.
    if (instruction.effect == Instruction::Effect::stop || text.starts_with("fst")) continue;
    ASSERT_EQ(instruction.size, listed_[i + 1].address - address) << std::hex << address << text;
    ASSERT_EQ(instruction.effect == Instruction::Effect::call, text.starts_with("call")) << text;
  }
  EXPECT_LT(refused, listed_.size() / 1000);
}

TEST_F(Glibc, TheCallerIsFoundAmongStaleReturnAddresses) {
  constexpr uint64_t kSlot = 8;
  UnwindTable table(*file_);
  std::vector<uint64_t> returns;
  uint64_t after_indirect_call = 0;
  for (size_t i = 0; i + 1 < listed_.size(); ++i) {
    if (listed_[i].text.starts_with("call")) returns.push_back(listed_[i + 1].address);
    if (listed_[i].text.starts_with("call   *%r")) after_indirect_call = returns.back();
  }

  std::mt19937 random(1);
  int right = 0;
  int wrong = 0;
  int none = 0;
  while (right + wrong + none < 2000) {
    const Listed& place = listed_[random() % listed_.size()];
    const UnwindRule* rule = table.rule_at(place.address);
    const auto cfa = rule != nullptr ? rule->cfa : std::nullopt;
    const bool padding =
        place.text.find("nop") != std::string::npos || place.text.starts_with("xchg");
    if (!cfa || cfa->from != kStackPointer || cfa->bytes < 8 || padding) continue;

    // One word in eight is a stale return address. The true one gives the least help that it can.
    std::vector<uint64_t> stack(cfa->bytes / kSlot + 64);
    for (uint64_t& word : stack) word = random() % 8 == 0 ? returns[random() % returns.size()] : 0;
    stack[cfa->bytes / kSlot - 1] = after_indirect_call;
    const Address caller_sp{0x7000'0000};
    Snapshot snapshot;
    snapshot.registers.set(kProgramCounter, place.address);
    snapshot.registers.set(kStackPointer, caller_sp.value - cfa->bytes);
    snapshot.memory =
        CopiedMemory(snapshot.registers.sp(),
                     {reinterpret_cast<const char*>(stack.data()), stack.size() * kSlot});
    const Unwound result = unwind(snapshot, *this, 2);
    ++(result.frames.size() < 2 ? none
                                : (result.frames[1].registers.sp() == caller_sp ? right : wrong));
  }
  std::cout << right << " right, " << wrong << " wrong, " << none << " not found\n";
  EXPECT_GT(right, 1940);
  EXPECT_LT(wrong, 50);
}

TEST(Unwind, AConstantIsNeverTakenForAnInstruction) {
  const std::string_view function =
      "\x55\x48\x89\xe5"      // push %rbp; mov %rsp,%rbp
      "\xbf\x48\x83\xec\x70"  // mov to %edi what reads as sub $0x70,%rsp
      "\x48\x83\xec\x20"      // sub $0x20,%rsp
      "\xbe\xeb\x40\xff\xe0"  // mov to %esi what reads as two jumps
      "\x74\x10"              // je
      "\xc9\xc3";             // leave; ret
  EXPECT_EQ(size_of_locals(function), 0x20U);
  EXPECT_FALSE(has_variable_frame(function));
  const Jumps jumps = jumps_in(function, Address{0x1000});
  EXPECT_FALSE(jumps.indirect);
  EXPECT_EQ(jumps.targets, std::vector{Address{0x1024}});
}

}  // namespace
}  // namespace hotstack::test
