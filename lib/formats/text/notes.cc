#include "formats/text/notes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analyze/words.h"
#include "formats/text/summary.h"

namespace hotstack {
namespace {

constexpr size_t kMostNotedThreads = 3;
constexpr size_t kMostDetails = 2;

struct NotedActivity {
  uint64_t samples = 0;
  std::map<const Thread*, uint64_t> threads;
  std::map<std::string_view, uint64_t> details;
};

template <class Key>
std::vector<std::pair<Key, uint64_t>> commonest_first(const std::map<Key, uint64_t>& counts) {
  std::vector<std::pair<Key, uint64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<Key, uint64_t>::second);
  return sorted;
}

std::string noted_share(uint64_t part, uint64_t whole) {
  const double percent = 100.0 * static_cast<double>(part) / static_cast<double>(whole);
  return fmt::format("{:.{}f}%", percent, percent < 1 ? 1 : 0);
}

void print_activity(const Profile& profile, std::string_view name, const NotedActivity& activity,
                    TextPage& page) {
  const bool snapshot = is_snapshot(profile);
  // A thread that lived for one sample has not had anything for all of the time.
  std::vector<uint64_t> longest_lives(profile.processes.size());
  for (const Thread& thread : profile.threads)
    longest_lives[thread.process] = std::max(longest_lives[thread.process], thread.samples());
  std::vector<std::string> threads;
  for (const auto& [thread, samples] : commonest_first(activity.threads)) {
    threads.push_back(thread_words(profile, {thread}));
    if (snapshot) continue;
    threads.back() +=
        fmt::format(" {} of the time", noted_share(samples, longest_lives[thread->process]));
  }
  page.paragraph(
      {{fmt::format("{}: ", name), Ink::strong}, {list_words(threads, kMostNotedThreads) + "."}},
      2);
  const auto details = commonest_first(activity.details);
  for (const auto& [detail, samples] :
       std::span(details).first(std::min(details.size(), kMostDetails))) {
    const std::string share = snapshot ? "" : noted_share(samples, activity.samples) + " of that: ";
    page.paragraph({{"  "}, {share + std::string(detail)}}, 4);
  }
}

}  // namespace

void print_notes(const Profile& profile, const Profile& shown, TextPage& page) {
  if (profile.notes.size() == 0) return;
  std::map<std::string_view, NotedActivity> activities;
  for (const Thread& thread : profile.threads) {
    if (shown.threads[&thread - profile.threads.data()].runs.empty()) continue;
    for (const Run& run : thread.runs) {
      if (run.note == NoteId::none || profile.notes[run.note].activity.empty()) continue;
      const Note& note = profile.notes[run.note];
      NotedActivity& activity = activities[note.activity];
      activity.samples += run.count;
      activity.threads[&thread] += run.count;
      if (!note.detail.empty()) activity.details[note.detail] += run.count;
    }
  }
  std::map<std::string_view, uint64_t> samples;
  for (const auto& [name, activity] : activities) samples[name] = activity.samples;
  const auto names = commonest_first(samples);
  if (!names.empty()) page.gap();
  for (const auto& entry : names) {
    print_activity(profile, entry.first, activities[entry.first], page);
  }
}

}  // namespace hotstack
