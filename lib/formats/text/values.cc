#include "formats/text/values.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "analyze/stacks/own_frames.h"
#include "analyze/words.h"
#include "os/parse.h"

namespace hotstack {
namespace {

constexpr size_t kDefaultStacksWithValues = 20;
constexpr size_t kFrameIndent = 4;
constexpr size_t kVariableIndent = 8;

struct TitledValues {
  const StackValues* stack;
  std::string title;
  size_t rank = 0;  // the lowest are shown
};

std::string place_with_line(const Frame& frame) {
  if (frame.file.empty()) return "";
  return fmt::format("  {}{}", base_name(frame.file),
                     frame.line != 0 ? fmt::format(":{}", frame.line) : "");
}

void print_variable(const NamedValue& variable, TextPage& page) {
  TextLine line = {{std::string(kVariableIndent, ' ')},
                   {variable.argument ? "arg " : "    ", Ink::faint},
                   {variable.name + " = "}};
  if (variable.lack.empty()) {
    line.push_back({variable.value, Ink::cool});
  } else {
    line.push_back({"<" + variable.lack + ">", Ink::faint});
  }
  if (variable.read_later) line.push_back({"  (read later)", Ink::hot});
  page.paragraph(line, kVariableIndent + 6);
}

bool passes_filters(const Profile& profile, const StackValues& stack, const View& view) {
  std::vector<FrameId> frames;
  for (const FrameValues& one : stack.frames) frames.push_back(one.frame);
  return view.threads.empty() && view.state != StateFilter::running &&
         passes_patterns(profile, view, frames);
}

std::vector<TitledValues> stacks_with_values(const Profile& whole, const Profile& shown,
                                             const View& view, const std::set<pid_t>& foremost) {
  std::map<std::pair<uint32_t, pid_t>, const Thread*> threads;
  for (const Thread& thread : shown.threads) {
    if (!thread.runs.empty()) threads[{thread.process, thread.tid}] = &thread;
  }
  std::vector<TitledValues> stacks;
  std::map<std::vector<FrameId>, size_t> alike;
  for (uint32_t i = 0; i < whole.processes.size(); ++i) {
    const Process& process = whole.processes[i];
    for (const StackValues& stack : process.values) {
      const auto thread = threads.find({i, stack.tid});
      if (stack.tid != 0 ? thread == threads.end() : !passes_filters(whole, stack, view)) continue;
      std::string title = stack.tid != 0
                              ? thread_label(*thread->second)
                              : fmt::format("{} {}", process.facts.roll.noun, stack.task);
      if (whole.processes.size() > 1) title += " of " + process_words(process);
      std::vector<FrameId> frames;
      for (const FrameValues& one : stack.frames) frames.push_back(one.frame);
      const bool own = std::ranges::any_of(
          frames, [&](FrameId id) { return !is_plumbing(whole, whole.frames[id]); });
      // One of each stack comes before a second of any.
      size_t rank = own ? 1 + alike[frames]++ : SIZE_MAX;
      if (stack.tid != 0 && foremost.contains(stack.tid) && rank <= 2) rank = 0;
      stacks.push_back({&stack, std::move(title), rank});
    }
  }
  std::ranges::stable_sort(stacks, {}, &TitledValues::rank);
  // A runtime's own threads.
  if (view.top != 0 && !stacks.empty() && stacks[0].rank != SIZE_MAX && view.threads.empty())
    std::erase_if(stacks, [](const TitledValues& one) { return one.rank == SIZE_MAX; });
  return stacks;
}

}  // namespace

void print_frame_values(const Profile& profile, std::span<const FrameValues> frames,
                        const View& view, TextPage& page) {
  const auto is_own = [&](const FrameValues& one) {
    const Frame& frame = profile.frames[one.frame];
    return !is_plumbing(profile, frame) || (is_language(frame.kind) && !one.variables.empty());
  };
  const bool folds = view.top != 0 && std::ranges::any_of(frames, is_own);
  const std::string indent(kFrameIndent, ' ');
  for (size_t i = 0; i < frames.size(); ++i) {
    const FrameValues& one = frames[i];
    const Frame& frame = profile.frames[one.frame];
    if (folds && !is_own(one)) {
      const size_t first = i;
      while (i + 1 < frames.size() && !is_own(frames[i + 1])) ++i;
      std::string names = frame.function;
      if (i > first) names += (i > first + 1 ? " < … < " : " < ") + frames[i].function;
      page.line({{indent}, {names, Ink::faint}});
      continue;
    }
    const bool lacks_all = one.variables.empty() && !one.lack.empty();
    page.paragraph({{indent},
                    {frame.function},
                    {place_with_line(frame) + (frame.inlined ? "  (inlined)" : ""), Ink::faint},
                    {lacks_all ? "  [" + one.lack + "]" : "", Ink::faint}},
                   kFrameIndent + 2);
    for (const NamedValue& variable : one.variables) print_variable(variable, page);
    if (!lacks_all && !one.lack.empty())
      page.line({{std::string(kVariableIndent + 4, ' ')}, {"… " + one.lack, Ink::faint}});
  }
}

void print_values(const Profile& whole, const Profile& shown, const View& view,
                  const std::set<pid_t>& foremost, TextPage& page) {
  const std::vector<TitledValues> stacks = stacks_with_values(whole, shown, view, foremost);
  if (stacks.empty()) return;
  const size_t most = view.top == 0 ? SIZE_MAX : view.top.value_or(kDefaultStacksWithValues);
  page.gap();
  page.line({{"Variables:", Ink::strong},
             {view.top == 0 ? "" : " of the program's own frames (--top 0 shows all)"}});
  bool lacks_debug_information = false;
  bool lacks_registers = false;
  for (const TitledValues& one : std::span(stacks).first(std::min(most, stacks.size()))) {
    page.line({{" " + one.title, Ink::strong}});
    print_frame_values(whole, one.stack->frames, view, page);
    bool innermost = true;
    for (const FrameValues& frame : one.stack->frames) {
      if (is_plumbing(whole, whole.frames[frame.frame])) continue;
      if (std::exchange(innermost, false))
        lacks_debug_information |=
            frame.lack == kNoDebugInformation || frame.lack == kNoVariablesInIt;
      lacks_registers |= std::ranges::count(frame.variables, kUnavailable, &NamedValue::lack) > 0;
    }
  }
  const auto remark = [&](const std::string& text) {
    page.paragraph({{" " + text, Ink::faint}}, 3);
  };
  if (stacks.size() > most)
    remark(fmt::format("… {} (--top 0 shows all)", counted(stacks.size() - most, "more stack")));
  if (lacks_debug_information) {
    remark(
        "Variables need debug information: build with -g, install the debug package, or use "
        "--debug-dir or --debuginfod.");
  }
  if (lacks_registers) {
    remark(
        "<unavailable> is in a register or in memory that could not be read. Of a thread that "
        "sleeps, only a core (--core) has all general registers.");
  }
}

}  // namespace hotstack
