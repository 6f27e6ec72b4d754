// What is hard to bring about with real jobs: made-up profiles, and streams that are cut to pieces.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <map>
#include <random>
#include <sstream>

#include "analyze/analyze.h"
#include "analyze/jobs/classes.h"
#include "analyze/jobs/merged_tree.h"
#include "formats/graph/tree.h"
#include "formats/text/text.h"
#include "hosts/envelope.h"
#include "hosts/host_list.h"
#include "os/error.h"
#include "os/fd.h"
#include "profile/ranks.h"
#include "support/compiled.h"
#include "support/made_profile.h"
#include "support/require.h"

namespace hotstack::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class MadeJob : public MadeProfile {
 public:
  MadeJob() { profile.processes.clear(); }

  // The next `count` ranks, each at `stack` throughout.
  MadeJob& ranks(int count, std::string_view stack, uint32_t samples = 10) {
    for (; count > 0; --count) {
      const int rank = static_cast<int>(profile.processes.size());
      profile.processes.push_back({.pid = 100 + rank, .name = "app"});
      profile.processes.back().facts.environment = {{"PMI_RANK", std::to_string(rank)}};
      thread(100 + rank, "app").add(stack, samples);
    }
    return *this;
  }

  std::vector<std::string> outliers(const View& view = {}) const {
    std::vector<std::string> found;
    for (const Finding& finding : analyze(profile, view)) {
      if (finding.kind == FindingKind::outlier) found.push_back(finding.text.substr(9, 6));
    }
    return found;
  }
};

TEST(Outlier, IsTheRankOutsideMpiAndNotThoseThatItHoldsUp) {
  MadeJob ring;
  ring.ranks(1, "main;PMPI_Barrier;poll").ranks(1, "main;stall").ranks(1, "main;PMPI_Waitall");
  EXPECT_THAT(ring.ranks(5, "main;PMPI_Barrier;yield").outliers(), ElementsAre("rank 1"));
  MadeJob scattered;
  scattered.ranks(2, "main;MPI_Recv").ranks(2, "main;MPI_Send").ranks(1, "main;io");
  EXPECT_THAT(scattered.outliers(), ElementsAre("rank 4"));
  EXPECT_THAT(MadeJob().ranks(1, "main;MPI_Barrier").ranks(1, "main;io").outliers(),
              ElementsAre("rank 1"));
  EXPECT_THAT(MadeJob().ranks(3, "main;MPI_Barrier").ranks(1, "main;MPI_Recv").outliers(),
              ElementsAre("rank 3"));
  EXPECT_THAT(MadeJob().ranks(3, "main;MPI_Barrier", 1).ranks(1, "main;solve", 1).outliers(),
              ElementsAre("rank 3"));
}

TEST(Outlier, IsNotFoundInAJobThatGetsOn) {
  EXPECT_THAT(MadeJob().ranks(4, "main;a").ranks(4, "main;b").outliers(), IsEmpty());
  EXPECT_THAT(MadeJob().ranks(7, "main;sin", 1).ranks(1, "main;cos", 1).outliers(), IsEmpty());
  EXPECT_THAT(MadeJob().ranks(1, "main;MPI_Barrier", 1).ranks(1, "main;solve", 1).outliers(),
              IsEmpty());
  MadeJob slower;
  slower.ranks(7, "main;solve").ranks(1, "main;solve").add("main;halo", 3);
  EXPECT_THAT(slower.outliers(), IsEmpty());
  MadeJob with_writer;
  with_writer.ranks(4, "main;solve").thread(999, "writer").add("clone;write", 10);
  EXPECT_THAT(with_writer.outliers(), IsEmpty());
  MadeJob cut;
  cut.ranks(4, "main;solve").add("solve", 30, ThreadState::running, StackEnd::no_unwind_info);
  EXPECT_THAT(cut.outliers(), IsEmpty());
}

TEST(Classes, EndAtTheInterfaceAndSplitByLineOnRequest) {
  MadeJob job;
  job.ranks(3, "main@a.c:5;ncclAllReduce;spin").ranks(1, "main@a.c:5;ncclAllReduce;yield");
  job.ranks(1, "main@a.c:9;ncclAllReduce;spin").ranks(1, "main@a.c:7;___pthread_mutex_lock;a");
  job.ranks(1, "main@a.c:7;___pthread_mutex_lock;b");
  const auto labels = [&](const View& view) {
    std::vector<std::string> found;
    for (const ProcessClass& one : classify(job.profile, view)) found.push_back(id_label(one.ids));
    return found;
  };
  EXPECT_THAT(labels({}), ElementsAre("4:[0-2,4]", "2:[5-6]", "1:[3]"));
  EXPECT_THAT(labels({.prune = {"nccl"}}), ElementsAre("5:[0-4]", "2:[5-6]"));
  EXPECT_THAT(labels({.lines = true, .prune = {"nccl"}}),
              ElementsAre("4:[0-3]", "2:[5-6]", "1:[4]"));
}

TEST(JobReport, NamesRanksAndHostsAndTellsASharedTroubleOnce) {
  MadeJob job;
  for (int rank = 0; rank < 40; ++rank) {
    const bool stuck = rank % 8 == 5;
    job.profile.processes.push_back(
        {.pid = 100, .name = "app", .host = "n" + std::to_string(rank)});
    job.profile.processes.back().facts.environment = {{"PMI_RANK", std::to_string(rank)}};
    job.thread(100, "app")
        .add(stuck ? "main;save" : "main;MPI_Barrier", 200,
             stuck ? ThreadState::uninterruptible : ThreadState::sleeping);
  }
  std::ostringstream out;
  write_text(job.profile, {}, {}, out);
  const std::string text = out.str();
  EXPECT_THAT(text,
              AllOf(HasSubstr("40 processes on 40 hosts"),
                    HasSubstr("This is rank 5 on n5. 5 ranks (5,13,21,29,37) are alike in this."),
                    HasSubstr("outlier  app (100; rank 5)"),
                    HasSubstr("35 threads  app (ranks 0-4,6-12,14-20,…)")));
  EXPECT_EQ(text.find("Uninterruptible:"), text.rfind("Uninterruptible:"));
  // Scripts get one for each process.
  EXPECT_EQ(std::ranges::count(analyze(job.profile), FindingKind::uninterruptible, &Finding::kind),
            5);
}

TEST(Ranks, ABatchScriptsNumberDoesNotCountBesideMpi) {
  MadeJob job;
  job.ranks(2, "main").profile.processes[0].facts.environment = {{"SLURM_PROCID", "0"}};
  EXPECT_THAT(ranks_of(job.profile), ElementsAre(std::nullopt, 1));
  job.profile.processes[1].facts.environment = {{"PMI_RANK", "-1"}, {"SLURM_PROCID", "5"}};
  EXPECT_THAT(ranks_of(job.profile), ElementsAre(0, 5));
}

TEST(Ranks, AreThoseOfTheInnermostLauncher) {
  for (const auto& [outer, inner] : {std::pair{"PMIX_RANK", "PMI_RANK"},
                                     {"PMI_RANK", "PMIX_RANK"},
                                     {"SLURM_PROCID", "RANK"},
                                     {"OMPI_COMM_WORLD_RANK", "RANK"},
                                     {"SLURM_PROCID", "FLUX_TASK_RANK"},
                                     {"SLURM_PROCID", "PALS_RANKID"}}) {
    MadeJob job;
    job.ranks(4, "main");
    for (int rank = 0; rank < 4; ++rank) {
      job.profile.processes[rank].facts.environment = {{outer, std::to_string(rank / 2)},
                                                       {inner, std::to_string(rank)}};
    }
    EXPECT_THAT(ranks_of(job.profile), ElementsAre(0, 1, 2, 3)) << inner << " in " << outer;
  }
}

TEST(MergedTree, LongListsAreShortInThePictureAndWholeInTheData) {
  REQUIRE_PROGRAM("dot");
  MadeJob job;
  for (int i = 0; i < 4000; ++i) job.ranks(1, "main;ev\"en\\N&lt", 1).ranks(1, "main;odd", 1);
  std::ostringstream dot;
  write_dot(job.profile, {}, {}, dot);
  const TempDir folder;
  folder.write("a.dot", dot.str());
  const std::string picture = shell(folder, "dot -Tsvg a.dot");
  EXPECT_THAT(picture, HasSubstr(">4000:[0,2,4,6,…]</text>"));
  EXPECT_THAT(picture, HasSubstr(",7996,7998]\""));
  EXPECT_THAT(picture, HasSubstr(">ev&quot;en\\N&amp;lt</text>"));
  EXPECT_EQ(shell(folder, "grep -o 'fillcolor=\"[^\"]*' a.dot | uniq | sort -u | wc -l"), "3\n");
}

TEST(Envelopes, SurviveBeingCutAtAnyByteAndMixed) {
  std::mt19937 chance(1);
  std::vector<std::string> streams;
  std::vector<std::string> sent;
  for (int host = 0; host < 8; ++host) {
    std::string& letter = sent.emplace_back();
    while (letter.size() < 120000) letter += static_cast<char>(chance());
    const Fd file(memfd_create("stream", MFD_CLOEXEC));
    LetterWriter(file.get()).send(LetterKind::profile, letter);
    lseek(file.get(), 0, SEEK_SET);
    streams.push_back(*read_all(file.get()));
  }
  std::map<uint64_t, std::string> letters;
  EnvelopeScanner scanner;
  // One byte more than a line, so that the cut falls on each place in turn.
  for (size_t at = 0; at < streams[0].size(); at += 513) {
    for (const std::string& stream : streams) {
      scanner.feed("[1,0]<stdout>:" + stream.substr(at, 513),
                   [&](const Envelope& envelope) { letters[envelope.sender] += envelope.bytes; });
    }
  }
  ASSERT_EQ(letters.size(), sent.size());
  for (const auto& entry : letters) EXPECT_EQ(std::ranges::count(sent, entry.second), 1);
}

TEST(HostLists, AreReadAsLaunchersWriteThem) {
  EXPECT_THAT(expand_hosts("login,n[08-10,1]x,login"),
              ElementsAre("login", "n08x", "n09x", "n10x", "n1x"));
  for (const char* bad : {"", "a,,b", "n[3-1]", "n[1-2", "n[0-999999999]", "$(x)", "-oProxy"}) {
    EXPECT_THROW(expand_hosts(bad), UsageError) << bad;
  }
  EXPECT_THAT(hosts_named_in("sudo /bin/pdsh -w 'ssh:n[1-2]'"), ElementsAre("n1", "n2"));
  EXPECT_THAT(hosts_named_in("mpirun -x PATH --host a:2,b:2"), ElementsAre("a", "b"));
  EXPECT_THAT(hosts_named_in("srun --nodelist=a"), ElementsAre("a"));
  for (const char* vague : {"ssh -w 0 a", "clush -w @all", "pdsh -w a,b -x b", "srun -w $NODES"}) {
    EXPECT_THAT(hosts_named_in(vague), IsEmpty()) << vague;
  }
}

}  // namespace
}  // namespace hotstack::test
