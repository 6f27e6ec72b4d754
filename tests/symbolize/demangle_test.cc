#include "symbolize/demangle.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <csignal>
#include <thread>

namespace hotstack {
namespace {

TEST(Demangle, CxxNamesLoseParametersReturnTypesAndAbiTags) {
  EXPECT_EQ(demangle("_ZN5table5probeEPKcm"), "table::probe");
  EXPECT_EQ(demangle("_Z3maxIiET_S0_S0_"), "max<int>");
  EXPECT_EQ(demangle("_ZNK4User4nameB5cxx11Ev"), "User::name");
}

TEST(Demangle, SoDoThunksAndTheFunctionsAroundLambdas) {
  EXPECT_EQ(demangle("_ZThn8_NK1A1fEPKci"), "non-virtual thunk to A::f");
  EXPECT_EQ(demangle("_ZZN12_GLOBAL__N_13runEPKcENKUliE_clEi"),
            "(anonymous namespace)::run::{lambda(int)#1}::operator()");
  EXPECT_EQ(demangle("_ZN1AIFviEE1fEv"), "A<void (int)>::f");
  EXPECT_EQ(demangle("_ZN1AltERKS_"), "A::operator<");
}

TEST(Demangle, LongCxxNamesAreReadToo) {
  const std::string name(3000, 'n');
  EXPECT_EQ(demangle("_ZN3000" + name + "1fEv"), name + "::f");
}

TEST(Demangle, RustNamesLoseHashesAndEscapes) {
  EXPECT_EQ(demangle("_ZN5alloc3vec12Vec$LT$T$GT$4push17h0123456789abcdefE"),
            "alloc::vec::Vec<T>::push");
  EXPECT_EQ(demangle("_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.4711"),
            "app::main::{{closure}}");
  EXPECT_EQ(demangle("_RNvNtCs1234_3app6worker3run"), "app::worker::run");
}

TEST(Demangle, FortranProceduresHaveTheirModule) {
  EXPECT_EQ(demangle("__solver_MOD_relax"), "solver::relax");
  EXPECT_EQ(demangle("__solver.detail_MOD_relax.constprop.0"), "solver::relax");
  EXPECT_EQ(demangle("MAIN__"), "MAIN__");
}

TEST(Demangle, ClonesGetTheNameOfTheirFunction) {
  for (const char* symbol : {"hash.constprop.3", "hash.isra.0", "hash.cold", "hash.part.0.cold",
                             "hash.lto_priv.0", "_Z4hashPKc.constprop.0.isra.0", "hash.cold.1"}) {
    EXPECT_EQ(demangle(symbol), "hash") << symbol;
  }
  EXPECT_EQ(demangle("_Z5solvev._omp_fn.1"), "solve._omp_fn");
}

TEST(Demangle, OtherNamesStayAsTheyAre) {
  for (const char* symbol : {"", "main", "f", "_Z", "_Rubbish", ".cold", "runtime.main"}) {
    EXPECT_EQ(demangle(symbol), symbol);
  }
}

TEST(Demangle, ASymbolThatStandsForGigabytesStaysMangled) {
  // Each template argument is the one before it, twice.
  std::string symbol = "_Z1fI1AIiiE";
  for (const char earlier : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXY")) {
    symbol += fmt::format("S0_IS{0}_S{0}_E", earlier);
  }
  symbol += "Evv";
  EXPECT_EQ(demangle(symbol), symbol);
  EXPECT_EQ(demangle("_Z1fI1AIiiES0_IS1_S1_EEvv"), "f<A<int, int>, A<A<int, int>, A<int, int> > >");
}

TEST(Demangle, ASymbolThatWouldOverflowTheStackStaysMangled) {
  const auto packs = [](int count, std::string_view argument) {
    std::string pack = "J";
    for (int i = 0; i < 100; ++i) pack += argument;
    std::string all;
    for (int i = 0; i < count; ++i) all += pack + 'E';
    return all;
  };
  for (const std::string& references : {packs(12, "RT_"), packs(8, "RNT_E")}) {
    const std::string symbol = "_Z1fI" + packs(8, "1aIiE") + references + 'E';
    EXPECT_EQ(demangle(symbol), symbol);
  }
  EXPECT_TRUE(demangle("_Z1fI" + packs(8, "1aIiE") + "Evv").starts_with("f<a<int>, a<int>, "));
}

TEST(Demangle, SymbolsThatTakeForeverStayMangledHoweverManyThereAre) {
  // It binds 62^10 lifetimes, in a part that is counted through and not printed.
  const std::string endless = "_RNvMINvC1a1fFGzzzzzzzzzz_EuEu1g";
  // As in the capture worker: on a thread of its own, with signals blocked.
  std::thread([&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    EXPECT_EQ(demangle(endless), endless);
    EXPECT_EQ(demangle("_Z1av"), "a");
    for (int i = 0; i < 20; ++i) demangle(endless);
    EXPECT_EQ(demangle("_Z1bv"), "b");
    EXPECT_FALSE(demangler_has_given_up());
    for (int i = 0; i < 100'000; ++i) ASSERT_EQ(demangle(endless), endless);
    EXPECT_TRUE(demangler_has_given_up());
  }).join();
}

}  // namespace
}  // namespace hotstack
