// The whole way from bytes to frames and unwind rules, on real files with seeded damage. A crash,
// a sanitizer's report or the test's time limit is the failure.
#include <random>

#include "elf/unwind_table.h"
#include "runtimes/go/go_table.h"
#include "symbolize/module_coverage.h"
#include "symbolize/naming.h"

namespace hotstack::test {
namespace {

class Damager {
 public:
  // Only sections whose names hold `focus` are hit, besides the headers.
  Damager(std::string image, const std::string& focus) : image_(std::move(image)) {
    const auto file = ElfFile::from_image(image_);
    for (const Section& section : file->sections()) {
      if (section.bytes.empty() || section.executable()) continue;
      if (section.name.find(focus) == std::string_view::npos) continue;
      const uint64_t start = section.bytes.data() - file->contents().data();
      parts_.push_back({start, start + section.bytes.size()});
    }
    parts_.push_back({0, 1024});
    parts_.push_back({image_.size() - 64 * file->sections().size(), image_.size()});
  }

  std::string damaged(unsigned seed) const {
    std::mt19937_64 random(seed);
    std::string image = image_;
    for (unsigned hits = 1 + random() % 8; hits > 0; --hits) {
      const FileRange part = parts_[random() % parts_.size()];
      // Half of the hits go near the start of a part, where its header is.
      const uint64_t reach = random() % 2 == 0 ? 96 : part.end - part.start;
      const uint64_t at = part.start + random() % reach;
      const uint64_t kind = random() % 4;
      for (uint64_t i = at; i < std::min(at + (1 << random() % 4), image.size()); ++i) {
        image[i] = static_cast<char>(kind == 0 ? 0 : kind == 1 ? 0xff : random());
      }
    }
    if (random() % 16 == 0) image.resize(random() % image.size());
    return image;
  }

 private:
  std::string image_;
  std::vector<FileRange> parts_;
};

// Returns the names found.
std::string read_everything(const ModuleSource& source, FileRange code) {
  module_coverage(source);
  ModuleNamer namer(source);
  const auto file = source.open();
  std::optional<UnwindTable> table;
  if (file) table.emplace(*file);
  const auto go = file ? GoTable::find(*file) : std::nullopt;
  if (file) find_variable(*file, "sink");

  std::string names;
  for (uint64_t at = code.start - 512; at < code.end; at += at < code.start ? 16 : 3) {
    const std::vector<Frame> frames = namer.name(at);
    EXPECT_TRUE(!frames.empty() && !frames.back().inlined && !frames.back().function.empty());
    names += describe(frames);
    if (go) go->shape_at(at);
    if (const UnwindRule* rule = table ? table->rule_at(at) : nullptr) {
      Registers registers;
      for (unsigned number = 0; number < kRegisterCount; ++number) registers.set(number, at);
      rule->apply(registers, [](Address address) { return address.value; });
    }
  }
  EXPECT_LE(namer.take_warnings().size(), 1U);
  return names;
}

struct Victim {
  std::string name;
  std::string build;
  std::string symbol = "outer";
  std::string file = "app";
  std::string focus{};
  unsigned rounds = 400;
};

class DamagedFile : public testing::TestWithParam<Victim> {};

// HOTSTACK_DAMAGE_FACTOR=100 makes a longer search of it.
TEST_P(DamagedFile, NeverCrashesOrLoopsAndWarnsAtMostOnce) {
  const Victim& victim = GetParam();
  REQUIRE_PROGRAM(victim.build.substr(0, victim.build.find(' ')));
  if (victim.build.find("dwz") != std::string::npos) REQUIRE_PROGRAM("dwz");
  const TempDir folder;
  shell(folder, victim.build);
  const FileRange code = range_of(folder, "app", victim.symbol);
  ModuleSource source{
      .path = folder / "app", .image = folder.read("app"), .find_table = find_language_table};
  const std::string intact = read_everything(source, code);
  ASSERT_THAT(intact, HasSubstr("leaf"));

  const char* factor = std::getenv("HOTSTACK_DAMAGE_FACTOR");
  const unsigned rounds =
      victim.rounds * parse_integer<unsigned>(factor != nullptr ? factor : "").value_or(1);
  const Damager damager(folder.read(victim.file), victim.focus);
  unsigned changed = 0;
  for (unsigned seed = 0; seed < rounds; ++seed) {
    SCOPED_TRACE(seed);
    if (victim.file == "app") {
      source.image = damager.damaged(seed);
    } else {
      unlink((folder / victim.file).c_str());  // ext4 flushes a file that is written over
      folder.write(victim.file, damager.damaged(seed));
    }
    changed += read_everything(source, code) != intact ? 1 : 0;
  }
  EXPECT_GT(changed, rounds / 20) << "the damage misses what is read";
}

INSTANTIATE_TEST_SUITE_P(
    , DamagedFile,
    testing::Values(
        Victim{"Gcc", "g++ -O2 -g $PROGRAMS/chain.cc -o app", "UlvE"},
        Victim{"GccDwarf4", "g++ -O2 -gdwarf-4 $PROGRAMS/chain.cc -o app", "UlvE", "app", "debug"},
        Victim{"Clang", "clang -O2 -g $PROGRAMS/chain.c -o app", "outer", "app", "debug"},
        Victim{"Compressed", "gcc -O2 -g -gz $PROGRAMS/chain.c -o app"},
        Victim{"UnwindTables",
               "gcc -O2 -g -fno-asynchronous-unwind-tables $PROGRAMS/chain.c -o app", "outer",
               "app", "frame"},
        Victim{"SplitUnit", "gcc -O2 -g -gsplit-dwarf $PROGRAMS/chain.c -o app", "outer",
               "app-chain.dwo"},
        Victim{"Package",
               "clang -O2 -g -gsplit-dwarf $PROGRAMS/chain.c -o app; llvm-dwp -e app -o app.dwp;"
               "rm *.dwo",
               "outer", "app.dwp"},
        Victim{"Supplement",
               "gcc -O2 -g $PROGRAMS/chain.c -o app; cp app twin; dwz -m common app twin", "outer",
               "common"},
        Victim{"Go", "go build -ldflags=-w -o app $PROGRAMS/chain.go", "main.outer", "app",
               "gopclntab", 100}),
    [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace hotstack::test
