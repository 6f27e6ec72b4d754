#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "fuzz/exercise.h"
#include "os/fd.h"

namespace hotstack::test {
namespace {

std::string mutation_of(std::string bytes, std::mt19937& random) {
  const std::vector<std::string> words = {"0",
                                          "-1",
                                          "4294967295",
                                          "2305843009213693951",
                                          "null",
                                          "[",
                                          "{",
                                          "\"",
                                          "(",
                                          ")",
                                          "<",
                                          "\n",
                                          " ",
                                          ";",
                                          "\\",
                                          "#0  ",
                                          "\xff",
                                          "operator",
                                          " at ",
                                          "\nThread 1 (LWP 1):\n",
                                          "\n\n",
                                          "\t",
                                          "> ",
                                          "]#",
                                          "[Switching to ",
                                          "\n   Mounted virtual thread #1\n"};
  for (unsigned changes = 1 + random() % 3; changes > 0 && !bytes.empty(); --changes) {
    const size_t at = random() % bytes.size();
    const size_t digits = bytes.find_first_of("0123456789", at);
    const unsigned kind = random() % 5;
    if (kind == 0) bytes.erase(at, random() % 30);
    if (kind == 1) bytes.insert(at, words[random() % words.size()]);
    if (kind == 2) bytes.insert(random() % bytes.size(), bytes.substr(at, random() % 100));
    if (kind >= 3 && digits != std::string::npos) {
      bytes.replace(digits, bytes.find_first_not_of("0123456789", digits) - digits,
                    words[random() % 4]);
    }
  }
  return bytes;
}

TEST(Readers, AcceptOrRefuseEveryMutationOfTheSamples) {
  for (const auto& file :
       std::filesystem::directory_iterator(HOTSTACK_SOURCE_DIR "/tests/formats/samples")) {
    const std::string sample = *read_file(file.path());
    std::mt19937 random(1);
    int accepted = 0;
    for (int i = 0; i < 500; ++i) {
      const std::string bytes = mutation_of(sample, random);
      ASSERT_NO_THROW(accepted += exercise_readers(bytes)) << bytes;
    }
    EXPECT_GT(accepted, 5) << "too few mutations reach the writers: " << file.path();
  }
}

}  // namespace
}  // namespace hotstack::test
