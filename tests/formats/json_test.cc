#include <gmock/gmock.h>

#include <set>

#include "formats/read/input_limits.h"
#include "profile/fields.h"
#include "reading.h"
#include "support/full_profile.h"
#include "support/made_profile.h"

namespace hotstack::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

struct AnyMember {
  template <class T>
  operator T() const {  // NOLINT(google-explicit-constructor)
    std::abort();
  }
};

template <class T, class... Members>
constexpr size_t count_members() {
  if constexpr (requires { T{Members{}..., AnyMember{}}; }) {
    return count_members<T, Members..., AnyMember>();
  } else {
    return sizeof...(Members);
  }
}

template <class T>
void expect_all_members_listed(const std::string& path) {
  if constexpr (HasFields<T>) {
    const T value{};
    std::set<const void*> members;
    std::set<std::string_view> names;
    for_each_field<T>([&](std::string_view name, auto member) {
      members.insert(&(value.*member));
      names.insert(name);
      expect_all_members_listed<std::remove_cvref_t<decltype(value.*member)>>(path + "." +
                                                                              std::string(name));
    });
    EXPECT_EQ(names.size(), members.size()) << path;
    if constexpr (std::is_aggregate_v<T>) {
      // `role`, `collected` and `shows_file` follow from the rest, and so do the threads with a
      // `noun`.
      constexpr size_t kDerived = std::is_same_v<T, Frame> ? 3 : std::is_same_v<T, Thread> ? 1 : 0;
      EXPECT_EQ(members.size() + kDerived, count_members<T>())
          << "profile/fields.h lacks a member of " << path;
    }
  } else if constexpr (Sequence<T> || Optional<T>) {
    expect_all_members_listed<typename T::value_type>(path);
  }
}

std::string small_json() {
  return written_as("json", MadeProfile().add("main;work", 3).add("main;rest", 2).profile);
}

TEST(SavedProfile, ListsEveryMemberOfEveryStruct) { expect_all_members_listed<Profile>("profile"); }

TEST(SavedProfile, LosesNothing) {
  const Profile profile = full_profile();
  EXPECT_TRUE(read_bytes(written_as("json", profile)) == profile);
  EXPECT_TRUE(read_bytes(gzipped(written_as("json", profile))) == profile);
}

TEST(SavedProfile, KeepsEveryByteAndLargeNumbers) {
  MadeProfile made;
  made.add("f", 1, ThreadState::sleeping, StackEnd::root, {"read", {UINT64_MAX, 1ULL << 63}});
  std::string& name = made.profile.threads[0].name;
  for (int byte = 0; byte < 256; ++byte)
    name += {'\\', static_cast<char>(byte), '\\', 'x', '4', static_cast<char>(byte)};
  made.profile.stats.started = Nanos(1'798'000'000'123'456'789);
  made.profile.stats.rate = 0.1 + 0.2;
  const std::string json = written_as("json", made.profile);
  EXPECT_TRUE(read_bytes(json) == made.profile);
  EXPECT_TRUE(
      std::ranges::all_of(json, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
}

TEST(SavedProfile, IgnoresTheView) {
  const Profile profile = MadeProfile().add("main;+inner;!sys", 3).profile;
  EXPECT_EQ(written_as("json", profile, {.state = StateFilter::waiting, .inlined = false}),
            written_as("json", profile));
}

TEST(SavedProfile, SkipsKeysOfALaterRelease) {
  std::string json = replace_all(small_json(), "\"tid\":", R"("rank":{"a":[1,{"b":null}]},"tid":)");
  json = replace_all(json, "\"count\":", R"("cycles":[5,6],"count":)");
  EXPECT_TRUE(read_bytes(json) == read_bytes(small_json()));
}

TEST(SavedProfile, SeveralInOneStreamAreMerged) {
  EXPECT_EQ(read_bytes(small_json() + small_json()).samples(), 10);
  EXPECT_EQ(read_bytes(gzipped(small_json()) + gzipped(small_json())).samples(), 10);
}

TEST(SavedProfile, NewerVersionIsNamedWhereverItStands) {
  const auto newer = AllOf(HasSubstr("format version 2"), HasSubstr("use a newer hotstack"));
  EXPECT_THAT(refusal_of(replace_all(small_json(), "\"version\":1", "\"version\":2")), newer);
  EXPECT_THAT(refusal_of(R"({"format":"hotstack","threads":{"new":[]},"version":2})"), newer);
}

TEST(SavedProfile, OtherJsonIsToldApart) {
  EXPECT_THAT(refusal_of(R"({"frames":7,"version":"0.0.1"})"), HasSubstr("not a saved profile"));
}

TEST(SavedProfile, EveryCutIsRefusedWithItsPlace) {
  const std::string json = small_json();
  for (size_t size = 1; size < json.size() - 1; ++size) {
    ASSERT_THAT(refusal_of(json.substr(0, size)), HasSubstr("cut off at line")) << size;
  }
  const std::string packed = gzipped(json);
  for (size_t size = 2; size < packed.size(); ++size) {
    ASSERT_THAT(refusal_of(packed.substr(0, size)),
                HasSubstr("cut off at byte " + std::to_string(size)));
  }
}

TEST(SavedProfile, WrongChecksumIsRefused) {
  std::string packed = gzipped(small_json());
  packed[packed.size() - 6] ^= 1;
  EXPECT_THAT(refusal_of(packed), HasSubstr("gzip data is damaged"));
}

TEST(SavedProfile, DamageIsRefusedWithItsPlaceAndCause) {
  const std::vector<std::array<const char*, 3>> cases = {
      {"\"count\":[3,2]", "\"count\":[3,-2]",
       "(threads[0].runs.count[1]): expected a whole number"},
      {"\"count\":[3,2]", "\"count\":[3,2.5]", "expected a whole number"},
      {"\"count\":[3,2]", "\"count\":[3]", "shorter than those before it"},
      {"\"count\":[3,2]", "\"count\":[3,2,1]", "longer than those before it"},
      {"\"count\":[3,2]", "\"count\":[3,0]", "run 1 of threads[0] has no samples"},
      {"\"count\":[3,2]", "\"count\":[3 2]", "damaged at line"},
      {"\"stack\":[0,1]", "\"stack\":[0,9]", "threads[0] refers to tree.stacks[9]"},
      {"\"caller\":[null,", "\"caller\":[1,", "tree.nodes[0] comes before its caller"},
      {"\"process\":0", "\"process\":4", "refers to processes[4]"},
      {"\"module\":0", "\"module\":1", "frames[0] refers to modules[1]"},
      {"\"start_ns\":[0,", "\"start_ns\":[99999999999,", "starts before the run ahead of it"},
      {"\"period_ns\":[10000000,", "\"period_ns\":[2000000000000000000,", "impossible period"},
      {"\"running\"", "\"dancing\"", "\"dancing\" is not a value"},
      {"\"name\":\"app\"", "\"name\":[]", "(processes[0].name): expected a string"},
      {"\"threads\":", "\"thredds\":", "lacks \"threads\""},
  };
  for (const auto& [from, to, message] : cases) {
    EXPECT_THAT(refusal_of(replace_all(small_json(), from, to)), HasSubstr(message)) << to;
  }
}

TEST(SavedProfile, ChangedCountsAreWarnedOf) {
  EXPECT_THAT(read_bytes(replace_all(small_json(), "[3,2]", "[3,7]")).warnings,
              testing::ElementsAre(HasSubstr("saved with 5 samples but holds 10")));
}

TEST(SavedProfile, DeepNestingIsRefused) {
  EXPECT_THAT(refusal_of("{\"a\":" + std::string(1'000'000, '[')),
              HasSubstr("deeper than 32 levels"));
}

TEST(SavedProfile, EndlessValueIsRefused) {
  Input input("in", [first = true]() mutable {
    return std::exchange(first, false) ? "{\"a\":\"" : std::string(1 << 20, 'x');
  });
  EXPECT_THAT([&] { read_profile(input); },
              testing::ThrowsMessage<Error>(HasSubstr("longer than 16 MiB")));
}

TEST(SavedProfile, StacksThatWouldUnfoldBeyondTheLimitAreRefused) {
  Profile profile = MadeProfile().add("f", 1).profile;
  StackTable::NodeId node{0};
  for (uint64_t depth = 1; depth * depth / 2 < kMostStackFrames; ++depth) {
    node = profile.stacks.intern(StackTable::Node{FrameId{0}, node});
    profile.stacks.intern(StackTable::Stack{node});
  }
  EXPECT_THAT(refusal_of(written_as("json", profile)), HasSubstr("the limit is 268435456"));
}

}  // namespace
}  // namespace hotstack::test
