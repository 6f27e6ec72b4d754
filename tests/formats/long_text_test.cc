// Text that is longer than the parts in which folded stacks are read.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "formats/read/folded_reader.h"
#include "reading.h"

namespace hotstack::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr size_t kLongLines = kFoldedPartBytes * 5 / 2 / 1000;

std::string long_folded_text(bool numbered) {
  std::string text;
  for (size_t line = 1; line <= kLongLines; ++line) {
    if (numbered) text += fmt::format("{:6}\t", line);
    text += fmt::format("main;{};leaf{} 2\n", std::string(1000, 'f'), line % 7);
  }
  return text;
}

TEST(LongText, OfFoldedStacksIsTheSameInEveryForm) {
  const std::string text = long_folded_text(false);
  const Profile clean = read_bytes(text);
  EXPECT_EQ(clean.samples(), 2 * kLongLines);
  EXPECT_EQ(clean.stacks.size(), 7U);
  EXPECT_THAT(clean.warnings, ElementsAre());
  EXPECT_TRUE(read_bytes(replace_all(text, "\n", "\r\n")) == clean);
  EXPECT_TRUE(read_bytes(text.substr(0, text.size() - 1)) == clean);
  EXPECT_TRUE(read_bytes(long_folded_text(true)) == clean);
}

TEST(LongText, HasTheNumbersOfItsLastLines) {
  const std::string text = long_folded_text(false);
  const std::string line = fmt::format("line {}", kLongLines + 1);
  EXPECT_THAT(read_bytes(text + "main;cut").warnings, ElementsAre(HasSubstr(line + ": left out")));
  EXPECT_THAT(refusal_of(text + '\0'), HasSubstr(line + " holds binary data"));
}

TEST(LongText, OfAnotherKindIsReadWhole) {
  const std::string log = replace_all(long_folded_text(false), " 2\n", " done\n");
  EXPECT_EQ(stacks_in(log + "#0  0x0000000000401000 in main () at a.c:3\n", {}),
            "[truncated];main 1\n");
}

}  // namespace
}  // namespace hotstack::test
