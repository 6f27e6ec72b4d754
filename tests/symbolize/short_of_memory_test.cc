#include <gtest/gtest.h>

#include "elf/symbol_table.h"
#include "os/limits/spare_memory.h"

namespace hotstack {
namespace {

TEST(ShortOfMemory, ASymbolTableWithoutItsIndexFindsTheSameSymbols) {
  const auto file =
      ElfFile::open(std::make_shared<const Fd>(Fd::open("/proc/self/exe").value_or({})));
  ASSERT_TRUE(file);
  const SymbolTable indexed(*file);
  set_spare_memory(0);
  const SymbolTable plain(*file);
  set_spare_memory(UINT64_MAX);
  ASSERT_TRUE(memory_was_denied());
  EXPECT_EQ(plain.complete(), indexed.complete());

  const auto name_at = [](const SymbolTable& table, uint64_t address) {
    const Symbol* symbol = table.find(address);
    return symbol != nullptr ? symbol->name : "";
  };
  const FileRange text = file->section(".text")->range;

  for (uint64_t at = text.start - 64; at < text.end + 64; at += 7 + (at - text.start + 64) / 256) {
    ASSERT_EQ(name_at(plain, at), name_at(indexed, at)) << at;
  }
}

}  // namespace
}  // namespace hotstack
