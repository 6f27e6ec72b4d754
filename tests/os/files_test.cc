#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/files/output_file.h"
#include "os/files/root_dir.h"
#include "os/proc/process_access.h"
#include "support/temp_dir.h"

namespace hotstack::test {
namespace {

TEST(RootDir, LinksAndDotsStayInside) {
  const TempDir folder;
  folder.write("secret", "outside");
  folder.write("root/secret", "inside");
  ASSERT_EQ(symlink("/secret", (folder / "root/absolute").c_str()), 0);
  ASSERT_EQ(symlink("../secret", (folder / "root/relative").c_str()), 0);
  ASSERT_EQ(mkfifo((folder / "root/pipe").c_str(), 0600), 0);
  const auto root = RootDir::open(folder / "root");
  for (const char* path : {"/absolute", "/relative", "/../secret"}) {
    EXPECT_EQ(*read_all(root->open_regular(path)->get()), "inside") << path;
  }
  EXPECT_EQ(root->open_regular("/pipe").error().code, EINVAL);
}

TEST(OutputFile, WritesThroughALinkAndKeepsTheOldFileWhenTheWriterFails) {
  const TempDir folder;
  folder.write("real", "old");
  ASSERT_EQ(symlink("real", (folder / "link").c_str()), 0);
  const OutputFile file(folder / "link");
  const auto fail = [](std::ostream& out) {
    out << "half" << std::flush;
    throw Error("no more");
  };
  EXPECT_THROW(file.write(fail), Error);
  EXPECT_EQ(folder.read("real"), "old");
  file.write([](std::ostream& out) { out << "new"; });
  EXPECT_EQ(folder.read("real"), "new");
}

TEST(ProcessAccess, AHoleEndsOneRangeAndNotThoseAfterIt) {
  auto* pages = static_cast<char*>(
      mmap(nullptr, 3 * kPageSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  pages[kPageSize - 1] = 'a';
  pages[2 * kPageSize] = 'b';
  munmap(pages + kPageSize, kPageSize);
  const Address hole{reinterpret_cast<uint64_t>(pages) + kPageSize};
  const auto self = std::make_shared<ProcessAccess>(getpid(), std::move(*ProcDir::open(getpid())));

  for (const bool resident_only : {false, true}) {
    if (resident_only) self->avoid_paging();
    std::array<char, 4> bytes{};
    std::array<Transfer, 3> transfers = {{{{hole - 1, hole + 1}, bytes.data()},
                                          {{hole + 5, hole + 6}, &bytes[2]},
                                          {{hole + kPageSize, hole + kPageSize + 1}, &bytes[3]}}};
    EXPECT_EQ(self->read_memory(getpid(), transfers).code, 0);
    EXPECT_EQ(transfers[0].copied + 10 * transfers[1].copied + 100 * transfers[2].copied, 101U);
    EXPECT_EQ(bytes, (std::array<char, 4>{'a', 0, 0, 'b'}));
  }
}

}  // namespace
}  // namespace hotstack::test
