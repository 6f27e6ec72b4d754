#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analyze/findings/detectors.h"
#include "analyze/jobs/classes.h"
#include "analyze/jobs/resting_paths.h"

namespace hotstack {
namespace {

using Stay = RestingPaths::Stay;
using Peers = std::vector<const ProcessClass*>;  // the classes of one program, the largest first

// With more small classes than this, the processes are varied and none is odd.
constexpr size_t kMostOddClasses = 5;
// Unlike ranks, the processes of a server often have helpers among them, each with its own job.
constexpr size_t kMostOddClassesWithoutRanks = 2;
// In a smaller job, a snapshot often finds one rank still at work and the rest waiting for it.
constexpr size_t kFewestForOneSnapshot = 4;
constexpr double kSeldom = 0.1;
constexpr size_t kMostCompared = 16;

class OutlierFinder {
 public:
  OutlierFinder(const std::vector<Suspect>& suspects, const View& view)
      : suspects_(suspects),
        profile_(suspects[0].profile),
        resting_(profile_, view),
        classes_(classify(resting_)) {}

  void find(Findings& findings) const {
    std::map<std::string_view, Peers> programs;
    for (const ProcessClass& one : classes_) {
      if (one.exited || one.ids[0].kind != classes_[0].ids[0].kind) continue;
      programs[program_of(profile_.processes[one.representative])].push_back(&one);
    }
    for (const auto& entry : programs) find_among(entry.second, findings);
  }

 private:
  bool in_mpi(const ProcessClass* one) const { return resting_.in_mpi(one->representative); }

  void find_among(Peers peers, Findings& findings) const {
    const bool ranked = peers[0]->ids[0].kind != IdKind::pid;
    if (!ranked) {
      // A shell and its subshells each wait for the next.
      if (are_parents(*peers[0], peers)) return;
      // The parent of a pool of workers has another job than they.
      const Peers workers = {peers[0]};
      std::erase_if(peers, [&](const ProcessClass* one) { return are_parents(*one, workers); });
    }
    size_t total = 0;
    size_t waiting = 0;
    for (const ProcessClass* one : peers) {
      total += one->ids.size();
      if (in_mpi(one)) waiting += one->ids.size();
    }
    // Ranks that wait for one may do so in several calls, none of which has a majority.
    const bool held_up = waiting > 0 && waiting * 2 >= total;
    const ProcessClass* usual =
        held_up ? *std::ranges::find_if(peers, [&](auto one) { return in_mpi(one); }) : peers[0];
    const bool has_majority = usual->ids.size() * 2 > total;
    Peers odd;
    for (const bool inside : {false, true}) {
      Peers small;
      std::ranges::copy_if(peers, std::back_inserter(small), [&](const ProcessClass* one) {
        return one != usual && in_mpi(one) == inside &&
               one->ids.size() <= std::max<size_t>(total / 4, 1);
      });
      // Whoever waits in MPI while some rank is outside it is taken for a victim.
      const bool wanted = inside ? has_majority && odd.empty() : has_majority || held_up;
      if (wanted && small.size() <= (ranked ? kMostOddClasses : kMostOddClassesWithoutRanks))
        odd = std::move(small);
    }
    const size_t before = findings.size();
    for (const ProcessClass* one : odd) compare(*one, *usual, total, findings);
    if (findings.size() == before && total > 1 && waiting == total)
      find_standstill(peers, total, findings);
  }

  // Whether each of `parents` is the parent of one in `children`.
  bool are_parents(const ProcessClass& parents, const Peers& children) const {
    std::set<std::pair<std::string_view, pid_t>> found;
    for (const ProcessClass* one : children) {
      for (const uint32_t index : one->processes)
        found.emplace(profile_.processes[index].host, profile_.processes[index].parent);
    }
    return std::ranges::all_of(parents.processes, [&](uint32_t index) {
      return found.contains({profile_.processes[index].host, profile_.processes[index].pid});
    });
  }

  // The stays of `process` in places where no thread of `other` stays.
  std::vector<const Stay*> stays_apart(uint32_t process, uint32_t other) const {
    std::set<PathId> shared;
    for (const Stay& stay : resting_.of(other)) shared.insert(stay.path);
    std::vector<const Stay*> apart;
    for (const Stay& stay : resting_.of(process)) {
      if (shared.insert(stay.path).second) apart.push_back(&stay);
    }
    return apart;
  }

  bool seldom_in(const ProcessClass& one, PathId path) const {
    const size_t count = std::min(one.processes.size(), kMostCompared);
    double sum = 0;
    for (size_t i = 0; i < count; ++i) sum += resting_.share_in(one.processes[i], path);
    return sum <= kSeldom * static_cast<double>(count);
  }

  // Code that is getting on is somewhere else in each sample.
  bool just_passing(const Stay& stay) const {
    return stay.thread->samples() < 5 && stay.run->state == ThreadState::running &&
           resting_.paths()[stay.path].interface == Interface::none;
  }

  // One thread more or less makes no outlier: a thread must be elsewhere than its counterpart.
  void compare(const ProcessClass& odd, const ProcessClass& usual, size_t total,
               Findings& findings) const {
    const CallPaths& paths = resting_.paths();
    const auto theirs = stays_apart(usual.representative, odd.representative);
    if (theirs.empty()) return;
    for (const Stay* own : stays_apart(odd.representative, usual.representative)) {
      const Stay* other = std::ranges::max(theirs, {}, [&](const Stay* stay) {
        return paths[paths.common(stay->path, own->path)].depth;
      });
      if (paths[own->path].partial != paths[other->path].partial) continue;
      if (just_passing(*own) && (just_passing(*other) || total < kFewestForOneSnapshot)) continue;
      if (!seldom_in(odd, other->path) && !seldom_in(usual, own->path)) continue;
      findings.push_back(describe_outlier(odd, *own, usual, *other, total));
      return;
    }
  }

  std::string who_words(const ProcessClass& odd) const {
    const Process& process = profile_.processes[odd.representative];
    const bool ranked = odd.ids[0].kind == IdKind::rank;
    const std::string on = on_one_host(profile_) ? "" : " on " + process.host;
    if (odd.ids.size() > 1) {
      return fmt::format("{} {} (such as pid {}{}) are", ranked ? "ranks" : "processes",
                         id_list(odd.ids, 4), process.pid, on);
    }
    return ranked ? fmt::format("rank {} (pid {}{}) is", odd.ids[0].number, process.pid, on)
                  : fmt::format("{}{} is", process_words(process), on);
  }

  // The place, and the call by which it was reached if that tells more.
  std::string place_words(const Stay& stay, const Stay& other) const {
    const CallPaths& paths = resting_.paths();
    std::string text = resting_.words(stay);
    const std::vector<FrameId> frames = resting_.frames(stay);
    const size_t below = paths[stay.path].depth - paths[paths.common(stay.path, other.path)].depth;
    if (below == 0 || below > frames.size()) return text;
    const auto apart = std::span(frames).last(below);
    const auto named = std::ranges::find_if(
        apart, [&](FrameId id) { return profile_.frames[id].kind != FrameKind::unnamed; });
    const Frame& fork = profile_.frames[named != apart.end() ? *named : apart[0]];
    const bool same_words = text == resting_.words(other);
    if (text.find(fork.function) != std::string::npos) return text;
    if (is_system_frame(profile_, fork))
      return same_words ? text + ", calling " + fork.function : text;
    return text + ", under " + frame_words(fork);
  }

  Finding describe_outlier(const ProcessClass& odd, const Stay& own, const ProcessClass& usual,
                           const Stay& other, size_t total) const {
    const Suspect& suspect = suspects_[odd.representative];
    const IdKind kind = odd.ids[0].kind;
    const size_t rest = total - odd.ids.size();
    const std::string wait =
        is_waiting(own.run->state) ? suspect.waits.of(*own.thread, *own.run).what : "";
    const std::string others =
        rest == 1 ? fmt::format("the other {}", describe(kind))
        : rest == usual.ids.size()
            ? "the other " + counted(rest, describe(kind))
            : fmt::format("{} of the other {}", usual.ids.size(), counted(rest, describe(kind)));

    Finding finding = suspect.finding(FindingKind::outlier, {own.thread});
    finding.text =
        fmt::format("Outlier: {} in {}{}, while {} {} in {}.", who_words(odd),
                    place_words(own, other), wait.empty() ? "" : ", waiting " + wait, others,
                    usual.ids.size() == 1 ? "is" : "are", place_words(other, own));
    if (own.thread->samples() == 1) finding.text += " One snapshot cannot tell for how long.";
    if (kind == IdKind::rank) finding.facts.push_back({"rank", int64_t{odd.ids[0].number}});
    finding.facts.push_back({kind == IdKind::rank ? "ranks" : "pids", id_list(odd.ids)});
    finding.facts.push_back({"host", suspect.process.host});
    finding.facts.push_back({"count", static_cast<int64_t>(odd.ids.size())});
    finding.facts.push_back({"others", static_cast<int64_t>(rest)});
    if (const Frame* frame = resting_.own_frame(own)) {
      finding.facts.push_back({"function", frame->function});
    }
    finding.stacks = {{"outlier", own.thread->tid, own.run->stack}};
    finding.processes = odd.processes;
    return finding;
  }

  // Ranks that get on are seen outside their call now and then, or in another.
  void find_standstill(const Peers& peers, size_t total, Findings& findings) const {
    std::vector<std::string> places;
    Finding finding = suspects_[peers[0]->representative].finding(FindingKind::blocked, {});
    for (const ProcessClass* one : peers) {
      for (const uint32_t process : one->processes) {
        const Suspect& suspect = suspects_[process];
        const auto stays = resting_.of(process);
        const auto stay = std::ranges::find_if(stays, [&](auto& s) { return resting_.in_mpi(s); });
        if (suspect.is_snapshot() || suspect.span() < long_wait_in(suspect) ||
            stay->samples.size() > 1)
          return;
        if (process != one->representative) continue;
        places.push_back(fmt::format("{} {} in {}", one->ids.size() > 1 ? "ranks" : "rank",
                                     id_list(one->ids, 3), resting_.words(*stay)));
        finding.tids.push_back(stay->thread->tid);
        if (places.size() <= kMostOddClasses)
          finding.stacks.push_back({"waits", stay->thread->tid, stay->run->stack});
      }
    }
    finding.text = fmt::format("Blocked: none of the {} ranks has left its call to MPI: {}.", total,
                               list_words(places, 3));
    findings.push_back(std::move(finding));
  }

  const std::vector<Suspect>& suspects_;
  const Profile& profile_;
  const RestingPaths resting_;
  const std::vector<ProcessClass> classes_;
};

}  // namespace

void find_outliers(const std::vector<Suspect>& suspects, const View& view, Findings& findings) {
  if (suspects.size() > 1) OutlierFinder(suspects, view).find(findings);
}

}  // namespace hotstack
