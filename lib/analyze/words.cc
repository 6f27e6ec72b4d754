#include "analyze/words.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <map>

#include "os/parse.h"

namespace hotstack {
namespace {

// Runs of successive numbers, each as `first` or `first<dash>last`.
std::string number_ranges(std::vector<pid_t> numbers, std::string_view dash, size_t most) {
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  std::string text;
  for (size_t first = 0, ranges = 0; first < numbers.size(); ++ranges) {
    if (ranges > 0) text += ',';
    if (ranges == most) return text + "…";
    size_t last = first;
    while (last + 1 < numbers.size() && numbers[last + 1] - 1 == numbers[last]) ++last;
    text += std::to_string(numbers[first]);
    if (last > first) text += fmt::format("{}{}", dash, numbers[last]);
    first = last + 1;
  }
  return text;
}

// Threads whose names differ only in their last number.
struct NameFamily {
  std::string_view example;
  bool varied = false;
  std::vector<pid_t> numbers;
  size_t size = 0;
};

}  // namespace

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

std::string grouped_digits(uint64_t number) {
  return number < 1000 ? std::to_string(number)
                       : fmt::format("{},{:03}", grouped_digits(number / 1000), number % 1000);
}

std::string errno_words(std::string_view name) {
  for (int error = 1; error <= EHWPOISON; ++error) {
    const char* known = strerrorname_np(error);
    if (known != nullptr && name == known) return fmt::format(" ({})", strerrordesc_np(error));
  }
  return "";
}

double percent_of(double part, double whole) {
  return whole <= 0 ? 0 : std::round(1000 * part / whole) / 10;
}

std::string duration_words(Nanos span) {
  const double seconds = in_seconds(span);
  if (seconds < 0.0009995) return fmt::format("{:.0f} µs", seconds * 1e6);
  if (seconds < 0.00995) return fmt::format("{:.1f} ms", seconds * 1e3);
  if (seconds < 0.95) return fmt::format("{:.0f} ms", seconds * 1e3);
  if (seconds < 120) return fmt::format("{:.1f} s", seconds);
  const auto whole = std::chrono::duration_cast<std::chrono::seconds>(span).count();
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole / 60 % 60);
}

std::string size_words(uint64_t bytes) {
  constexpr std::array<std::string_view, 4> kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double size = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return fmt::format("{:.{}f} {}", size, size < 100 ? 1 : 0, kUnits[unit]);
}

std::string id_ranges(std::vector<pid_t> ids, size_t most) {
  return number_ranges(std::move(ids), "-", most);
}

std::string list_words(std::span<const std::string> items, size_t most) {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i == most) return fmt::format("{} and {} more", text, items.size() - most);
    text += (i == 0 ? "" : i + 1 == items.size() ? " and " : ", ") + items[i];
  }
  return text;
}

std::string thread_names(const ThreadList& threads) {
  constexpr std::string_view kDigits = "0123456789";
  std::map<std::pair<std::string_view, std::string_view>, NameFamily> families;
  for (const Thread* thread : threads) {
    const std::string_view name = thread->name;
    if (name.empty()) continue;
    const size_t end = name.find_last_of(kDigits) + 1;
    const size_t begin = end == 0 ? 0 : name.find_last_not_of(kDigits, end - 1) + 1;
    const std::string_view digits = name.substr(begin, end - begin);
    const auto number = parse_integer<pid_t>(digits);
    // A name without a number has a key that no numbered name has.
    NameFamily& family =
        number ? families[{name.substr(0, begin), name.substr(end)}] : families[{name, kDigits}];
    family.varied |= family.size++ > 0 && family.example != name;
    family.example = name;
    if (number) family.numbers.push_back(*number);
  }
  std::vector<std::pair<size_t, std::string>> ranked;
  ranked.reserve(families.size());
  for (const auto& [around, family] : families) {
    ranked.emplace_back(family.size,
                        family.varied
                            ? fmt::format("{}{{{}}}{}", around.first,
                                          number_ranges(family.numbers, "..", 3), around.second)
                            : std::string(family.example));
  }
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.first; });
  std::string text;
  for (size_t i = 0; i < ranked.size(); ++i) {
    if (i == 3) return text + ", …";
    text += (i == 0 ? "" : ", ") + ranked[i].second;
  }
  return text;
}

std::string inner_id_words(const Profile& profile, const ThreadList& threads, size_t most) {
  std::vector<pid_t> ids;
  bool contained = true;
  for (const Thread* thread : threads) {
    if (thread->inner_tid == 0) continue;
    ids.push_back(thread->inner_tid);
    contained = contained && !profile.processes[thread->process].container.empty();
  }
  if (ids.empty()) return "";
  return id_ranges(ids, most) + (contained ? " in the container" : " in the pid namespace");
}

std::string noun_of(const Thread& thread) { return thread.noun.empty() ? "thread" : thread.noun; }

std::string thread_words(const Profile& profile, const ThreadList& threads) {
  std::vector<pid_t> ids;
  for (const Thread* thread : threads) ids.push_back(thread->tid);
  const std::string inner = inner_id_words(profile, threads);
  std::string text;
  if (threads.size() == 1) {
    text = fmt::format("{} {}", noun_of(*threads[0]), ids[0]);
    if (!threads[0]->name.empty()) text += fmt::format(" \"{}\"", threads[0]->name);
    if (!inner.empty()) text += " (" + inner + ")";
  } else {
    const std::string names = thread_names(threads);
    text = fmt::format("{}{} ({}{})", counted(threads.size(), noun_of(*threads[0])),
                       names.empty() ? "" : " \"" + names + '"', id_ranges(ids),
                       inner.empty() ? "" : "; " + inner);
  }
  const pid_t pid = profile.processes[threads.at(0)->process].pid;
  if (profile.processes.size() > 1 && ids != std::vector{pid}) {
    text += fmt::format(" of process {}", pid);
  }
  return text;
}

std::string process_words(const Process& process) {
  return fmt::format("process {} \"{}\"", process.pid, process.name);
}

std::string_view file_words(std::string_view path) {
  if (path.starts_with("node:")) return path;
  const std::string_view name = base_name(path);
  if (name.size() == path.size() || (name != "__init__.py" && name != "mod.rs")) return name;
  const std::string_view folder = base_name(path.substr(0, path.size() - name.size() - 1));
  return path.substr(path.size() - name.size() - 1 - folder.size());
}

std::string frame_words(const Frame& frame) {
  if (frame.line == 0) {
    const bool with_file =
        frame.shows_file && frame.role == FrameRole::program && !frame.file.empty();
    return with_file ? fmt::format("{} ({})", frame.function, file_words(frame.file))
                     : frame.function;
  }
  return fmt::format("{} ({}:{})", frame.function, file_words(frame.file), frame.line);
}

}  // namespace hotstack
