#include <cstring>
#include <fstream>
#include <random>

#include "symbolize/jit/gdb_jit_list.h"
#include "symbolize/jit/jit_dump.h"
#include "symbolize/jit/jit_name.h"
#include "symbolize/jit/perf_map.h"
#include "symbolize/naming.h"

namespace hotstack::test {
namespace {

template <class Source>
class JitFile {
 public:
  JitFile() : path_(folder_.write("jit", "")), source_(path_, shared_file(path_)) {}

  void write(const std::string& bytes, std::ios::openmode mode = std::ios::app) {
    std::ofstream(path_, mode) << bytes;
    source_.update();
  }
  std::string name(uint64_t address, const JitMoment& moment = {}) {
    return describe(source_.name({address}, moment));
  }
  const std::string& problem() const { return source_.problem(); }

 private:
  TempDir folder_;
  std::string path_;
  Source source_;
};

TEST(PerfMap, IsFollowedAsItGrowsEvenInMidLine) {
  JitFile<PerfMap> map;
  map.write("1000 20 first one\n0x2000 0x10 sec");
  EXPECT_EQ(map.name(0x101f), "first one");
  EXPECT_EQ(map.name(0x1020), "");
  EXPECT_EQ(map.name(0x2000), "");
  map.write("ond\r\n");
  EXPECT_EQ(map.name(0x2000), "second");
  EXPECT_EQ(map.problem(), "");
}

TEST(PerfMap, AReusedAddressHasTheNameThatItHadWhenSampled) {
  JitFile<PerfMap> map;
  const std::string first = "1000 100 old\n";
  map.write(first + "1040 10 new\n");
  EXPECT_EQ(map.name(0x1044, {.perf_map_size = first.size()}), "old");
  EXPECT_EQ(map.name(0x1044), "new");
  EXPECT_EQ(map.name(0x1044, {.perf_map_size = 0}), "old");
}

TEST(PerfMap, IsReadAgainWhenItIsWrittenAnew) {
  JitFile<PerfMap> map;
  map.write("1000 10 old\n");
  map.write("3000 10 other\n1000 10 new\n", std::ios::trunc);
  EXPECT_EQ(map.name(0x1000), "new");
  EXPECT_EQ(map.name(0x3000), "other");
}

TEST(PerfMap, BadLinesCostOnlyThemselves) {
  JitFile<PerfMap> map;
  map.write("1000 10 good\nnonsense\nffffffffffffffff 10 wraps\n2000 10 also good\n");
  EXPECT_EQ(map.name(0x2000), "also good");
  EXPECT_THAT(map.problem(), HasSubstr("line 2 is not `START SIZE name`"));
}

TEST(PerfMap, ALineOfHotSpotsThatIsOutOfDateNamesNothing) {
  constexpr uint64_t kCache = 0x100000;
  std::string cache(0x4000, '\0');
  const auto put_header = [&](uint64_t at, uint64_t start, uint64_t end) {
    const uint64_t words[] = {kCache + start, kCache + end};
    std::memcpy(&cache[at], words, sizeof words);
  };
  const TempDir folder;
  const std::string path =
      folder.write("map", "100100 100 Interpreter\n101100 2000 void app.Old.run()\n");
  PerfMap map(path, shared_file(path), [&](Address at, size_t size) {
    return std::string(slice(cache, at.value - kCache, size));
  });
  map.update();
  const auto name = [&] { return describe(map.name({kCache + 0x2800}, {})); };
  EXPECT_EQ(name(), "app.Old.run") << "headers that cannot be read prove nothing";
  put_header(0x20, 0x100, 0x200);
  put_header(0xf20, 0x1100, 0x3100);
  EXPECT_EQ(name(), "app.Old.run");
  EXPECT_EQ(map.problem(), "");

  put_header(0x2020, 0x2100, 0x2900);
  EXPECT_EQ(name(), "") << "a newer header lies within it";
  put_header(0x2020, 0, 0);
  put_header(0xf20, 0x1100, 0x2900);
  EXPECT_EQ(name(), "") << "its header is another's";
  EXPECT_THAT(map.problem(), HasSubstr("run jcmd PID Compiler.perfmap again"));
}

TEST(JitName, TheTiersOfOneFunctionGroup) {
  for (const char* name : {"JS:*get size /my app/a.js:3:9", "JS:~get size /my app/a.js:3:9",
                           "LazyCompile:*get size /my app/a.js:3"}) {
    EXPECT_EQ(jit_frame(name),
              (Frame{.function = "get size", .file = "/my app/a.js", .kind = FrameKind::jit}));
  }
  EXPECT_EQ(jit_frame("JS:^ /app/a.js:7:1").function, "(anonymous a.js:7)");
  EXPECT_EQ(jit_frame("long app.Main.spin(long, java.lang.String)").function, "app.Main.spin");
  EXPECT_EQ(jit_frame("Builtin:ArrayMap").function, "Builtin:ArrayMap");
}

template <class... Plain>
std::string packed(Plain... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof values) + ...);
}

std::string dump_record(uint32_t kind, uint64_t time, const std::string& body) {
  return packed(kind, static_cast<uint32_t>(16 + body.size()), time) + body;
}

std::string load_record(uint64_t time, uint64_t start, const std::string& name) {
  return dump_record(0, time, packed(0UL, start, start, 0x100UL, 0UL) + name + '\0' + "code");
}

std::string lines_record(uint64_t start, uint64_t shift) {
  return dump_record(2, 0,
                     packed(start, 2UL, start + shift, 7U, 0U) + "a.js" + '\0' +
                         packed(start + shift + 0x10, 8U, 0U) + "\xff" + '\0');
}

const std::string kDumpHeader = packed(0x4a695444U, 1U, 40U, 62U, 0U, 1U, 0UL, 0UL);

TEST(JitDump, NamesCodeAsOfTheSamplesTimeAndFollowsMoves) {
  JitFile<JitDump> dump;
  const std::string second = load_record(200, 0x1000, "new");
  dump.write(kDumpHeader + load_record(100, 0x1000, "old") + second.substr(0, 30));
  EXPECT_EQ(dump.name(0x1001), "old");
  dump.write(second.substr(30) +
             dump_record(1, 300, packed(0UL, 0UL, 0x1000UL, 0x5000UL, 0x100UL)));
  EXPECT_EQ(dump.name(0x1001, {.time = Instant(Nanos(150))}), "old");
  EXPECT_EQ(dump.name(0x1001, {.time = Instant(Nanos(250))}), "new");
  EXPECT_EQ(dump.name(0x5001), "new");
  EXPECT_EQ(dump.problem(), "");
}

TEST(JitDump, HasLinesWhetherOrNotTheWriterShiftsThem) {
  for (const uint64_t shift : {0, 0x40}) {
    JitFile<JitDump> dump;
    dump.write(kDumpHeader + lines_record(0x1000, shift) + load_record(1, 0x1000, "f"));
    EXPECT_EQ(dump.name(0x100f), "f a.js:7");
    EXPECT_EQ(dump.name(0x1010), "f a.js:8");
  }
}

TEST(JitDump, TakesLinesThatBeginLateAsTheyAreWritten) {
  JitFile<JitDump> dump;
  dump.write(kDumpHeader + lines_record(0x1000, 0x48) + load_record(1, 0x1000, "f"));
  EXPECT_EQ(dump.name(0x1050), "f a.js:7");
}

TEST(JitDump, OnAnotherClockGivesTheNewestName) {
  constexpr uint64_t kIn2020 = 1'600'000'000'000'000'000;
  JitFile<JitDump> dump;
  dump.write(packed(0x4a695444U, 1U, 40U, 62U, 0U, 1U, kIn2020, 0UL) +
             load_record(kIn2020 + 1, 0x1000, "old") + load_record(kIn2020 + 2, 0x1000, "new"));
  EXPECT_EQ(dump.name(0x1001, {.time = Clock::now()}), "new");
}

TEST(JitDump, KeepsLinesThatWereFlushedBeforeTheirCode) {
  const TempDir folder;
  const std::string path = folder.write("jit", kDumpHeader + lines_record(0x1000, 0));
  std::string buffer;
  JitDump dump(path, shared_file(path), [&] { return buffer; });
  for (const uint64_t start : {0x1000, 0x2000}) {
    buffer += load_record(1, start, "f");
    dump.update();
    EXPECT_EQ(describe(dump.name({0x1001}, {})), "f a.js:7");
  }
  std::ofstream(path, std::ios::app) << std::exchange(buffer, "");
  dump.update();
  EXPECT_EQ(describe(dump.name({0x1001}, {})), "f a.js:7");
}

TEST(JitDump, HasLinesWhenV8GarblesTheirFileNames) {
  JitFile<JitDump> dump;
  const std::string garbled("\x09\0\x03\0x\0", 6);
  dump.write(kDumpHeader +
             dump_record(2, 0,
                         packed(0x1000UL, 2UL, 0x1040UL, 7U, 0U) + garbled +
                             packed(0x1050UL, 8U, 0U) + garbled) +
             load_record(1, 0x1000, "JS:*f /a.js:3:1"));
  EXPECT_EQ(dump.name(0x1010), "f a.js:8");
}

TEST(JitDump, DamageEndsItAndKeepsWhatCameBefore) {
  JitFile<JitDump> dump;
  dump.write(kDumpHeader + load_record(1, 0x1000, "f") + std::string(64, '\0'));
  EXPECT_EQ(dump.name(0x1000), "f");
  EXPECT_THAT(dump.problem(), HasSubstr("is damaged at byte"));
}

TEST(JitDump, RandomDamageNeverCrashesOrLoops) {
  std::mt19937 random(1);
  int noticed = 0;
  for (int round = 0; round < 500; ++round) {
    std::string bytes = kDumpHeader + lines_record(0x1000, 0) + load_record(1, 0x1000, "JS:*f a:1");
    for (int i = 0; i < 4; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    JitFile<JitDump> dump;
    dump.write(bytes);
    dump.name(0x1010);
    noticed += dump.problem().empty() ? 0 : 1;
  }
  EXPECT_GT(noticed, 50);
}

// The memory of a process that lists one object: the descriptor, its entry, and the image.
class GdbJit : public testing::Test {
 protected:
  static constexpr uint64_t kEntry = 24;
  static constexpr uint64_t kImage = 56;
  static constexpr uint64_t kCode = 0x7000'0000;

  void list(const std::string& image, uint64_t next = 0) {
    memory_ = packed(1U, 1U, kEntry, kEntry, next, 0UL, kImage, image.size()) + image;
    list_.update();
  }
  std::string object(const std::string& function) {
    folder_.write("f.c", "int " + function + "(int n) { return n + 1; }\n");
    shell(folder_,
          fmt::format("gcc -g -c f.c; objcopy --change-section-address .text={} f.o", kCode));
    return folder_.read("f.o");
  }
  std::string name(const JitMoment& moment = {}) {
    return describe(list_.name({kCode + 4}, moment));
  }

  TempDir folder_;
  std::string memory_;
  GdbJitList list_{
      {0}, [this](Address at, size_t size) { return std::string(slice(memory_, at.value, size)); }};
};

TEST_F(GdbJit, AnObjectThatTakesAnothersMemoryHasItsOwnNames) {
  list(object("one"));
  const Instant sampled = Clock::now();
  list_.update();
  list(object("two"));
  EXPECT_EQ(name({.time = sampled}), "one f.c:1");
  EXPECT_EQ(name(), "two f.c:1");
}

TEST_F(GdbJit, ARingOfDamagedObjectsIsReportedAndLeft) {
  list("not an object", kEntry);
  EXPECT_EQ(name(), "");
  EXPECT_THAT(list_.problem(), HasSubstr("damaged object"));
}

}  // namespace
}  // namespace hotstack::test
