#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>

#include "analyze/rules/explain.h"

namespace hotstack::rules {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

using Cause = std::function<bool(const Process&)>;

// Generated processes on 50 hosts, which differ in a dozen ways and have no samples.
class Cluster {
 public:
  Cluster(size_t size, unsigned seed) : random_(seed) {
    const ModuleId libc = profile.modules.intern({"/lib/libc.so.6", "c0"});
    const std::vector<ModuleId> libz = {profile.modules.intern({"/lib/libz.so.1.2.11", "a1"}),
                                        profile.modules.intern({"/lib/libz.so.1.2.13", "b2"})};
    for (size_t i = 0; i < size; ++i) {
      const size_t host = random_() % 50;
      Process& process = profile.processes.emplace_back();
      process = {.pid = static_cast<pid_t>(100 + i), .host = "n" + std::to_string(host)};
      process.facts.setup = {
          .kernel = host % 3 == 0   ? "5.4.0-" + std::to_string(host % 2)
                    : host % 3 == 1 ? "5.15.0"
                                    : "6.1.0",
          .cpu = host % 4 == 0 ? "EPYC" : "Xeon",
          .cpus = host % 5 < 2 ? 64U : 128U,
          .memory = 1ULL << 38,
          .available_memory = random_(),
          .temp_size = 1ULL << 40,
          .temp_free = random_() % 1000 << 20,
          .start_ticks = 1 + i,
          .rlimits = {.open_files = 512 << random_() % 6,
                      .stack = random_() % 2 == 0 ? Rlimits::kUnlimited : 8 << 20},
          .modules = {libc, libz[random_() % 2]}};
      process.facts.environment = {{"OMP_NUM_THREADS", std::to_string(1 + random_() % 4)}};
    }
  }

  // The outcome follows `cause`, except for `noise` percent of the processes.
  Cluster& plant(const Cause& cause, unsigned noise) {
    for (Process& process : profile.processes) {
      process.outcome.status = cause(process) != (random_() % 100 < noise) ? 3 : 0;
    }
    return *this;
  }

  Cluster& shuffle_outcomes() {
    for (size_t i = profile.processes.size(); i > 1; --i) {
      std::swap(profile.processes[i - 1].outcome, profile.processes[random_() % i].outcome);
    }
    return *this;
  }

  Explanation explained() const {
    return explain(profile, std::vector(profile.processes.size(), Given::nothing));
  }

  Profile profile;

 private:
  std::mt19937_64 random_;
};

bool few_files(const Process& p) { return p.facts.setup.rlimits.open_files <= 1024; }
bool old_kernel(const Process& p) { return p.facts.setup.kernel.starts_with("5.4."); }
bool both_faults(const Process& p) { return few_files(p) && old_kernel(p); }

std::vector<std::string> rule_texts(const Account& account) {
  std::vector<std::string> texts;
  for (const StatedRule& rule : account.rules) {
    std::string& text = texts.emplace_back();
    for (const StatedCondition& condition : rule.conditions) {
      text += (text.empty() ? "" : " and ") + condition.statement.words();
    }
  }
  return texts;
}

TEST(Rules, PlantedCausesAreRecoveredUnderTenPercentNoise) {
  const std::pair<Cause, std::string> causes[] = {
      {few_files, "open-files limit ≤ 1024"},
      {[](const Process& p) { return p.facts.setup.modules[1] == ModuleId{1}; },
       "libz = libz.so.1.2.11 (build a1)"},
      {both_faults, "open-files limit ≤ 1024 and kernel = 5.4"},
      {[](const Process& p) { return p.facts.setup.rlimits.stack < 0 && p.facts.setup.cpus == 64; },
       "stack limit = unlimited and CPUs ≤ 64"}};
  for (const auto& [cause, words] : causes) {
    for (unsigned seed = 0; seed < 5; ++seed) {
      const Account account = Cluster(1000, seed).plant(cause, 10).explained().accounts.at(0);
      EXPECT_EQ(account.label, "exit status 3");
      EXPECT_THAT(rule_texts(account), ElementsAre(words)) << "seed " << seed;
      EXPECT_NEAR(account.held_out_errors, 100, 35) << words;
      EXPECT_LT(account.held_out_errors, account.majority_errors());
    }
  }
}

TEST(Rules, ThresholdOfAMeasurementIsFound) {
  const auto short_of_space = [](const Process& p) { return p.facts.setup.temp_free < 200 << 20; };
  const Account account = Cluster(2000, 1).plant(short_of_space, 10).explained().accounts.at(0);
  ASSERT_EQ(account.rules.size(), 1U);
  ASSERT_EQ(account.rules[0].conditions.size(), 1U);
  const Statement& statement = account.rules[0].conditions[0].statement;
  EXPECT_THAT(statement.words(), testing::StartsWith("free temporary space ≤ "));
  EXPECT_NEAR(statement.number.value_or(0), 200 << 20, 25 << 20);
}

TEST(Rules, DriftBetweenTwoMomentsIsNoCause) {
  Cluster cluster(200, 8);
  cluster.plant([](const Process& p) { return p.pid < 200; }, 0);
  for (Process& process : cluster.profile.processes) {
    process.facts.setup.available_memory = (20ULL << 30) + (process.outcome.bad() ? 0 : 50 << 20);
  }
  EXPECT_EQ(cluster.explained().accounts.at(0).verdict, Account::Verdict::no_rule);
}

TEST(Rules, SeparateCausesGetARuleEach) {
  const auto cause = [](const Process& p) {
    return both_faults(p) || p.host == "n7" || p.host == "n8";
  };
  const Account account = Cluster(3000, 2).plant(cause, 10).explained().accounts.at(0);
  EXPECT_THAT(rule_texts(account), UnorderedElementsAre("open-files limit ≤ 1024 and kernel = 5.4",
                                                        "host = n7", "host = n8"));
}

TEST(Rules, ShuffledLabelsGiveNoRule) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    const size_t size = 30 << seed % 6;
    const Account account =
        Cluster(size, seed).plant(few_files, 10).shuffle_outcomes().explained().accounts.at(0);
    EXPECT_EQ(account.verdict, Account::Verdict::no_rule) << "seed " << seed;
    EXPECT_THAT(rule_texts(account), IsEmpty());
  }
}

TEST(Rules, CountsAreThoseOfTheRows) {
  Cluster cluster(1000, 3);
  const Account account = cluster.plant(both_faults, 10).explained().accounts.at(0);
  Tally all;
  Tally covered;
  for (const Process& process : cluster.profile.processes) {
    const Tally one = process.outcome.bad() ? Tally{1, 0} : Tally{0, 1};
    all += one;
    if (both_faults(process)) covered += one;
  }
  EXPECT_EQ(account.rows, all);
  EXPECT_EQ(account.rules.at(0).covered, covered);
  EXPECT_EQ(account.unexplained, all.bad - covered.bad);
}

TEST(Rules, WhatGoesTogetherIsNamedTogether) {
  Cluster cluster(200, 4);
  for (Process& process : cluster.profile.processes) {
    process.facts.setup.system = few_files(process) ? "CentOS 7" : "Rocky 9";
  }
  const Account account = cluster.plant(few_files, 0).explained().accounts.at(0);
  const StatedCondition& condition = account.rules.at(0).conditions.at(0);
  ASSERT_EQ(condition.alike.size(), 1U);
  EXPECT_THAT((std::vector{condition.statement.words(), condition.alike[0].words()}),
              UnorderedElementsAre("distribution = CentOS 7", "open-files limit ≤ 1024"));
}

TEST(Rules, CopiesOfOneProcessAreNoEvidence) {
  Cluster cluster(100, 5);
  std::vector<Process>& processes = cluster.profile.processes;
  processes[0].outcome.trigger = "stall";
  processes[0].host = "odd";
  processes.insert(processes.end(), 30, Process(processes[0]));
  const Explanation explanation = cluster.explained();
  EXPECT_EQ(explanation.repeats, 30U);
  const Account& account = explanation.accounts.at(0);
  EXPECT_EQ(account.verdict, Account::Verdict::too_few);
  EXPECT_THAT(account.distinctions, Contains(testing::Field(&Statement::value, "odd")));
}

TEST(Rules, WhatWasNotRecordedIsNoCause) {
  Cluster cluster(400, 6);
  cluster.plant([](const Process& p) { return p.pid % 4 == 0; }, 0);
  for (Process& process : cluster.profile.processes) {
    if (process.outcome.bad()) process.facts = {};
  }
  const Explanation explanation = cluster.explained();
  EXPECT_EQ(explanation.without_setup, 100U);
  EXPECT_EQ(explanation.accounts.at(0).verdict, Account::Verdict::no_rule);
}

TEST(Rules, RareTroublesAreAlsoTriedTogether) {
  Cluster cluster(600, 7);
  int status = 0;
  for (Process& process : cluster.profile.processes) {
    process.outcome.status = old_kernel(process) ? 139 : process.host == "n1" ? ++status : 0;
  }
  const std::vector<Account> accounts = cluster.explained().accounts;
  EXPECT_EQ(accounts.front().label, "killed by SIGSEGV");
  EXPECT_THAT(rule_texts(accounts.front()), ElementsAre("kernel = 5.4"));
  EXPECT_EQ(accounts.back().label, "other trouble");
  EXPECT_THAT(rule_texts(accounts.back()), ElementsAre("host = n1"));
}

}  // namespace
}  // namespace hotstack::rules
