#include "formats/titles.h"

#include <fmt/format.h>

#include "analyze/words.h"
#include "profile/view.h"

namespace hotstack {

std::string process_title(const Process& process) {
  if (process.pid == 0) return process.name.empty() ? "stacks read from text" : process.name;
  return fmt::format("{}{}pid {}", process.name, process.name.empty() ? "" : ", ", process.pid);
}

std::string profile_title(const Profile& profile) {
  if (profile.processes.empty()) return "no process";
  const std::string first = process_title(profile.processes[0]);
  const size_t more = profile.processes.size() - 1;
  return more == 0 ? first : first + " and " + counted(more, "more process");
}

std::string profile_subtitle(const Profile& profile) {
  std::string text = samples_in_words(profile.samples());
  const size_t threads = profile.threads.size();
  if (threads > 1) text += fmt::format(" of {} threads", threads);
  if (profile.stats.rate == 0) return text;
  return fmt::format("{}, {:.1f} s at {:g} Hz", text, in_seconds(profile.stats.duration),
                     profile.stats.rate);
}

std::string thread_title(const Profile& profile, const Thread& thread) {
  if (profile.processes.size() == 1) return thread_label(thread);
  return fmt::format("{}: {}", process_title(profile.processes[thread.process]),
                     thread_label(thread));
}

std::string comparison_title(const Comparison& comparison) {
  return fmt::format("Difference: {} before, {} after", samples_in_words(comparison.totals[0]),
                     samples_in_words(comparison.totals[1]));
}

std::string samples_in_words(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits + (count == 1 ? " sample" : " samples");
}

}  // namespace hotstack
