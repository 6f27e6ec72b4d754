#include "os/limits/headroom.h"

#include <gtest/gtest.h>

#include "support/temp_dir.h"

namespace hotstack {
namespace {

class SharedHeadroom : public testing::Test {
 protected:
  void add(const std::string& cgroup,
           std::initializer_list<std::pair<const char*, const char*>> files) const {
    root_.write(cgroup + "/cgroup.procs", "");
    for (const auto& [name, text] : files) root_.write(cgroup + "/" + name, text);
  }
  SharedCgroups shared(const std::string& controller, const std::string& own,
                       const std::string& other) const {
    return {{{controller, own}},
            [&] {
              return std::vector<SharedCgroups::Memberships>{{{controller, other}}};
            },
            {{controller, "/", root_.path()}}};
  }

  const test::TempDir root_;
};

TEST_F(SharedHeadroom, IsTheTightestOfTheCgroupsThatHoldBoth) {
  add("pod",
      {{"memory.max", "1000"},
       {"memory.high", "900"},
       {"memory.current", "800"},
       {"memory.stat", "file_mapped 40\nactive_file 30\ninactive_file 70\nslab_reclaimable 5\n"},
       {"pids.max", "max"},
       {"pids.current", "9"}});
  add("pod/a",
      {{"memory.max", "50"}, {"memory.current", "40"}, {"pids.max", "7"}, {"pids.current", "4"}});
  add("pod/b", {});
  add("apart", {});

  const SharedCgroups siblings = shared("", "/pod/a", "/pod/b");
  EXPECT_EQ(siblings.memory().value().left, 185U);
  EXPECT_EQ(siblings.memory().value().setting, "memory.high");
  EXPECT_FALSE(siblings.tasks());
  EXPECT_EQ(shared("", "/pod/a", "/pod/a").memory().value().left, 10U);
  EXPECT_EQ(shared("", "/pod/a", "/pod/a").tasks().value().left, 3U);
  EXPECT_FALSE(shared("", "/pod/a", "/apart").memory());
}

TEST_F(SharedHeadroom, CountsTheKernelsMemoryAsUsedInVersion1) {
  add("a", {{"memory.limit_in_bytes", "1000"},
            {"memory.usage_in_bytes", "900"},
            {"memory.kmem.usage_in_bytes", "300"},
            {"memory.stat", "inactive_file 1\ntotal_inactive_file 50\n"}});
  EXPECT_EQ(shared("memory", "/a", "/a").memory().value().left, 150U);
}

}  // namespace
}  // namespace hotstack
