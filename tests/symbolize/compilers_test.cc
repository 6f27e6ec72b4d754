#include <link.h>

#include <span>

#include "os/fd.h"
#include "runtimes/go/go_table.h"
#include "support/child.h"
#include "symbolize/naming.h"

namespace hotstack::test {
namespace {

Naming name_outer(const TempDir& folder, const std::string& symbol = "outer") {
  return name_all(source_at(folder / "app"), range_of(folder, "app", symbol));
}

struct Build {
  std::string name;
  std::string compiler;
  std::string flags;
  std::string afterwards = "true";
};

class CProgram : public testing::TestWithParam<Build> {};

TEST_P(CProgram, HasItsInlinedCallsAndLines) {
  const Build& build = GetParam();
  REQUIRE_PROGRAM(build.compiler);
  if (build.afterwards.starts_with("llvm-dwp")) REQUIRE_PROGRAM("llvm-dwp");
  const TempDir folder;
  // With a unit before it, nothing of ours begins at offset 0 of its section.
  folder.write("first.c",
               "volatile int n;\nstatic void g(void) { n++; }\n"
               "void f(void) { while (n) g(); }\n");
  shell(folder, fmt::format("{0} -O2 {1} -c first.c $PROGRAMS/chain.c; {0} -O2 {1} first.o chain.o "
                            "-o app; {2}",
                            build.compiler, build.flags, build.afterwards));
  const Naming naming = name_outer(folder);
  EXPECT_THAT(naming.places, Contains(chain_of("chain.c")));
  EXPECT_THAT(naming.places, Each(Not(HasSubstr("dropped"))));
  EXPECT_THAT(naming.warnings, IsEmpty());
}

const char* const kPackage = "llvm-dwp -e app -o app.dwp; rm *.dwo";

INSTANTIATE_TEST_SUITE_P(
    , CProgram,
    testing::Values(
        Build{"GccDwarf4", "gcc", "-gdwarf-4"}, Build{"GccDwarf5", "gcc", "-gdwarf-5"},
        Build{"GccDwarf64", "gcc", "-g -gdwarf64"}, Build{"GccLinkTime", "gcc", "-g -flto"},
        Build{"GccStatic", "gcc", "-g -static"}, Build{"ClangDwarf4", "clang", "-gdwarf-4"},
        Build{"ClangDwarf5", "clang", "-gdwarf-5"},
        Build{"ClangLinesOnly", "clang", "-gline-tables-only"}, Build{"Zlib", "gcc", "-g -gz=zlib"},
        Build{"ZlibOldStyle", "gcc", "-g", "objcopy --compress-debug-sections=zlib-gnu app"},
        Build{"Zstd", "gcc", "-g", "objcopy --compress-debug-sections=zstd app"},
        Build{"DroppedCode", "gcc", "-g -DLONG -ffunction-sections -Wl,--gc-sections"},
        Build{"GccSplit4", "gcc", "-gdwarf-4 -gsplit-dwarf"},
        Build{"GccSplit5", "gcc", "-gdwarf-5 -gsplit-dwarf"},
        Build{"ClangSplit4", "clang", "-gdwarf-4 -gsplit-dwarf"},
        Build{"ClangSplit5", "clang", "-gdwarf-5 -gsplit-dwarf"},
        Build{"GccPackage4", "gcc", "-gdwarf-4 -gsplit-dwarf", kPackage},
        Build{"ClangPackage5", "clang", "-gdwarf-5 -gsplit-dwarf", kPackage}),
    [](const auto& test) { return test.param.name; });

TEST(CxxProgram, LocalFunctionsHaveTheirScopes) {
  const TempDir folder;
  shell(folder, "g++ -O2 -g $PROGRAMS/chain.cc -o app");
  EXPECT_THAT(
      name_outer(folder, "UlvE").places,
      Contains(chain_of("chain.cc", "shapes::(anonymous namespace)::Counter::leaf",
                        "shapes::middle<unsigned int>", "shapes::run::{lambda()#1}::operator()")));
}

TEST(RustProgram, ReadsAlikeInBothManglingSchemes) {
  REQUIRE_PROGRAM("rustc");
  const TempDir folder;
  for (const std::string flags : {"", "-C symbol-mangling-version=v0"}) {
    shell(folder, "rustc -O -g " + flags + " $PROGRAMS/chain.rs -o app");
    const std::string tail = chain_of("chain.rs", "::leaf", "chain::middle", "chain::outer");
    EXPECT_THAT(name_outer(folder, "5chain5outer").places,
                Contains(AllOf(HasSubstr("chain::Counter<"), testing::EndsWith(tail))));
  }
}

TEST(FortranProgram, ProceduresHaveTheirModule) {
  REQUIRE_PROGRAM("gfortran");
  const TempDir folder;
  shell(folder, "gfortran -O2 -g $PROGRAMS/chain.f90 -o app");
  EXPECT_THAT(name_outer(folder, "relax").places,
              Contains(fmt::format("solver::leaf {} < solver::relax {}",
                                   place_in("chain.f90", "leaf"), place_in("chain.f90", "outer"))));
}

TEST(FortranProgram, TheProgramAndExternalProceduresHaveTheNamesOfTheSource) {
  REQUIRE_PROGRAM("gfortran");
  const TempDir folder;
  folder.write("a.f90", "program heat\ncall relax\nend\nsubroutine relax\nend\n");
  shell(folder, "gfortran -g a.f90 -o app");
  EXPECT_THAT(name_outer(folder, "MAIN__").places, Contains("heat a.f90:2"));
  EXPECT_THAT(name_outer(folder, "relax_").places, Contains("relax a.f90:4"));
}

TEST(GoProgram, KeepsNamesLinesAndInlinedCallsWhenStripped) {
  REQUIRE_PROGRAM("go");
  const TempDir folder;
  for (const std::string flags :
       {"", "-buildmode=pie", "-buildmode=pie -ldflags=-linkmode=external"}) {
    shell(folder, "go build " + flags + " -o full $PROGRAMS/chain.go; strip full -o app");
    shell(folder, "cp app bare;" + drop_section_headers("bare"));
    const FileRange outer = range_of(folder, "full", "main.outer");
    for (const char* file : {"app", "bare"}) {
      const Naming naming = name_all(source_at(folder / file), outer);
      EXPECT_THAT(naming.places,
                  Contains(chain_of("chain.go", "main.leaf", "main.middle", "main.outer")))
          << file << flags;
      EXPECT_FALSE(naming.lacked_symbols);
    }
  }
}

// In Go 1.27, the word that leads to the inlined calls is the module record's 43rd.
TEST(GoProgram, ItsInlinedCallsAreFoundWhereverItsVersionKeepsThem) {
  REQUIRE_PROGRAM("go");
  const TempDir folder;
  shell(folder, R"sh(go build -o full $PROGRAMS/chain.go; strip full -o app
    address() { echo 0x$(nm full | awk -v name="$1" '$3 ~ name { print $1; exit }'); }
    set -- $(objdump -h app | awk '$2 == ".noptrdata" { print "0x" $4, "0x" $6 }')
    python3 - $(($(address '^runtime.firstmoduledata$') - $1 + $2)) $(($(address '^go.func.\*$'))) <<'END'
import struct, sys
start, wanted = map(int, sys.argv[1:])
with open("app", "r+b") as file:
    file.seek(start)
    words = list(struct.unpack("48Q", file.read(384)))
    at = words.index(wanted)
    words[at:at] = [words[at - 1]] * (43 - at)
    file.seek(start)
    file.write(struct.pack("48Q", *words[:48]))
END)sh");
  EXPECT_THAT(name_all(source_at(folder / "app"), range_of(folder, "full", "main.outer")).places,
              Contains(chain_of("chain.go", "main.leaf", "main.middle", "main.outer")));
}

TEST(GoProgram, TheOlderTableOfGo116IsRead) {
  const TempDir folder;
  shell(folder, "gcc -nostdlib -static $PROGRAMS/go116.s -o full; strip full -o app");
  const ModuleSource source = source_at(folder / "app");
  const FileRange outer = range_of(folder, "full", "_start");
  EXPECT_THAT(name_all(source, outer).places,
              ElementsAre("main.leaf a.go:3 < main.outer a.go:9", "main.outer a.go:9"));
  const auto file = source.open();
  EXPECT_EQ(GoTable::find(*file).value().shape_at(outer.start).value().size, 24U);
}

TEST(GoProgram, ItsDwarfAgreesWithItsOwnTable) {
  REQUIRE_PROGRAM("go");
  const TempDir folder;
  shell(folder, "go build -o app $PROGRAMS/chain.go");
  const auto file = source_at(folder / "app").open();
  const auto table = GoTable::find(*file);
  ASSERT_TRUE(table);
  DebugInfo dwarf(*file, nullptr, {});
  const auto brief = [](const std::vector<SourceFrame>& frames) {
    std::string text;
    for (const auto& frame : frames) text += fmt::format("{}:{} ", frame.function, frame.line);
    return text;
  };
  const FileRange range = range_of(folder, "app", "runtime.findRunnable");
  for (uint64_t at = range.start; at < range.end; ++at) {
    ASSERT_EQ(brief(table->frames_at(at)), brief(dwarf.frames_at(at))) << at;
  }
}

TEST(Stub, IsNamedAfterWhatItCalls) {
  const TempDir folder;
  for (const std::string flags : {"", "-fcf-protection -Wl,-z,ibtplt"}) {
    shell(folder, "gcc -s " + flags + " $PROGRAMS/chain.c -o app");
    const std::string row = shell(folder, "objdump -d app | grep '<puts@plt>:'");
    const uint64_t stub = parse_integer<uint64_t>(row.substr(0, 16), 16).value();
    EXPECT_THAT(name_all(source_at(folder / "app"), {stub, stub + 6}).places,
                ElementsAre("puts@plt"));
  }
}

TEST(StrippedProgram, ItsPlacesGroupByTheStartOfTheirFunction) {
  const TempDir folder;
  shell(folder, "gcc -O2 $PROGRAMS/chain.c -o full; strip full -o app");
  const FileRange outer = range_of(folder, "full", "outer");
  const Naming naming = name_all(source_at(folder / "app"), outer);
  EXPECT_THAT(naming.places, ElementsAre(fmt::format("app+{:#x}", outer.start)));
  EXPECT_TRUE(naming.lacked_symbols);
}

TEST(StrippedProgram, ItsPlacesGroupWithoutUnwindTablesToo) {
  const TempDir folder;
  shell(folder,
        "gcc -O2 -fno-asynchronous-unwind-tables $PROGRAMS/waits.c -o full; strip full -o app");
  for (const char* function : {" main", " in_cond_wait"}) {
    const FileRange range = range_of(folder, "full", function);
    EXPECT_THAT(name_all(source_at(folder / "app"), range).places,
                ElementsAre(fmt::format("app+{:#x}", range.start)));
  }
}

TEST(StrippedProgram, WithoutSectionHeadersItsExportsKeepTheirNames) {
  const TempDir folder;
  for (const std::string hash : {"gnu", "sysv"}) {
    shell(folder, "gcc -O2 -shared -fPIC -Wl,--hash-style=" + hash +
                      " $PROGRAMS/chain.c -o full; cp full app;" + drop_section_headers("app"));
    const auto names_in = [&](const std::string& function) {
      return name_all(source_at(folder / "app"), range_of(folder, "full", function)).places;
    };
    EXPECT_THAT(names_in("main"), ElementsAre("main"));
    EXPECT_THAT(names_in("dropped"), ElementsAre("dropped"));
    EXPECT_THAT(names_in("outer"), ElementsAre(testing::StartsWith("app+0x")));
  }
}

// glibc's loader turns the addresses in the dynamic segment into those of the process.
TEST(CopyFromMemory, ItsExportsKeepTheirNames) {
  struct Copy {
    std::string image;
    uint64_t start = 0;
  } copy;
  const auto copy_libc = [](dl_phdr_info* module, size_t, void* opaque) {
    if (base_name(module->dlpi_name) != "libc.so.6") return 0;
    auto& [image, start] = *static_cast<Copy*>(opaque);
    start = module->dlpi_addr;
    const Fd memory = std::move(*Fd::open("/proc/self/mem"));
    for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD) continue;
      image.resize(segment.p_offset);
      image += read_at(memory, start + segment.p_vaddr, segment.p_filesz);
    }
    return 1;
  };
  ASSERT_EQ(dl_iterate_phdr(copy_libc, &copy), 1);
  const ModuleSource source{.image = copy.image, .image_address = copy.start};
  const auto file = source.open();
  const SymbolTable symbols(*file);
  const Symbol* symbol = symbols.find(reinterpret_cast<uint64_t>(&getppid) - copy.start);
  ASSERT_NE(symbol, nullptr);
  EXPECT_EQ(symbol->name, "getppid");
}

class Libc : public testing::Test {
 protected:
  void SetUp() override {
    library_ = trim(shell(folder_, "realpath $(gcc -print-file-name=libc.so.6)"));
    const std::string id = source_at(library_).open()->build_id();
    debug_file_ = "/usr/lib/debug/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) + ".debug";
    REQUIRE(access(debug_file_.c_str(), R_OK) == 0, "needs libc6-dbg");
  }

  TempDir folder_;
  std::string library_;
  std::string debug_file_;
};

TEST_F(Libc, OfSeveralAliasesThePublicOneWins) {
  ModuleNamer namer(source_at(library_));
  for (const auto& [internal, known] :
       {std::pair("__GI___libc_malloc", "malloc"), std::pair("__GI___libc_free", "free"),
        std::pair("__GI___libc_read", "read"), std::pair("__GI_raise", "raise"),
        std::pair("_IO_fputs.cold", "fputs")}) {
    EXPECT_EQ(namer.name(range_of(folder_, debug_file_, internal).start).back().function, known);
  }
}

TEST_F(Libc, AgreesWithLlvmSymbolizerOnThousandsOfAddresses) {
  REQUIRE_PROGRAM("llvm-symbolizer");
  const std::string script = HOTSTACK_SOURCE_DIR "/scripts/compare-symbols";
  const std::string namer = HOTSTACK_BUILD_DIR "/tests/name_addresses/name_addresses";
  const Outcome outcome =
      run({script, library_, "--debug-file", debug_file_, "--count=5000", "--namer", namer});
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("the same"));
}

}  // namespace
}  // namespace hotstack::test
