#include "profile/views/view.h"

#include <fmt/format.h>

#include <algorithm>

#include "os/parse.h"

#include "profile/task_threads.h"

namespace hotstack {
namespace {

bool any_found_in(const std::vector<Pattern>& patterns, std::string_view text) {
  return std::ranges::any_of(patterns, [&](const Pattern& p) { return p.found_in(text); });
}

bool keeps_thread(const View& view, const Thread& thread) {
  // An id must match whole: thread 12 is not thread 4123.
  const auto has_id = [&](const Pattern& pattern) {
    return pattern.matches_all_of(std::to_string(thread.tid)) ||
           (thread.inner_tid != 0 && pattern.matches_all_of(std::to_string(thread.inner_tid)));
  };
  return view.threads.empty() || any_found_in(view.threads, thread.name) ||
         std::ranges::any_of(view.threads, has_id);
}

bool keeps_state(const View& view, ThreadState state) {
  if (view.state == StateFilter::all) return true;
  if (state == ThreadState::unknown) return false;
  return (state == ThreadState::running) == (view.state == StateFilter::running);
}

// What the view makes of a stack, worked out from the root down so that each node costs one step.
struct Path {
  StackTable::NodeId node = StackTable::NodeId::none;
  bool included = false;
  bool excluded = false;
};

std::vector<Path> filter_paths(const Profile& profile, const View& view, StackTable& kept) {
  struct Verdict {
    bool shown, included, excluded;
  };
  std::vector<Verdict> verdicts;
  verdicts.reserve(profile.frames.size());
  for (const Frame& frame : profile.frames) {
    const std::string label = frame_label(frame, view);
    verdicts.push_back(
        {view.shows(frame), any_found_in(view.include, label), any_found_in(view.exclude, label)});
  }
  std::vector<Path> paths;
  paths.reserve(profile.stacks.nodes().size());
  for (const StackTable::Node& node : profile.stacks.nodes()) {
    Path path = node.caller == StackTable::NodeId::none ? Path{} : paths[index_of(node.caller)];
    if (const Verdict& verdict = verdicts[index_of(node.frame)]; verdict.shown) {
      path = {kept.intern(StackTable::Node{node.frame, path.node}),
              path.included || verdict.included, path.excluded || verdict.excluded};
    }
    paths.push_back(path);
  }
  return paths;
}

// Calls `keep(thread's index, run, its stack in `kept`)` for each run that the view keeps.
template <class Keep>
void for_each_kept_run(const Profile& profile, const View& view, StackTable& kept,
                       const Keep& keep) {
  const std::vector<Path> paths = filter_paths(profile, view, kept);
  for (size_t i = 0; i < profile.threads.size(); ++i) {
    if (!keeps_thread(view, profile.threads[i])) continue;
    for (const Run& run : profile.threads[i].runs) {
      const StackTable::Stack& stack = profile.stacks[run.stack];
      const Path path =
          stack.leaf == StackTable::NodeId::none ? Path{} : paths[index_of(stack.leaf)];
      if (!keeps_state(view, run.state) || path.excluded) continue;
      if (view.tasks && gives_way_to_tasks(profile, profile.threads[i], run)) continue;
      if (view.include.empty() || path.included)
        keep(i, run, StackTable::Stack{path.node, stack.end});
    }
  }
}

}  // namespace

Profile apply_view(const Profile& profile, const View& view) {
  Profile kept = profile;
  kept.stacks = {};
  kept.followed = {};
  for (Process& process : kept.processes) process.facts.roll.tasks.clear();
  for (Thread& thread : kept.threads) {
    thread.runs.clear();
    thread.growth_sites.clear();
  }
  for_each_kept_run(profile, view, kept.stacks,
                    [&](size_t thread, Run run, StackTable::Stack stack) {
                      run.stack = kept.stacks.intern(stack);
                      kept.threads[thread].runs.push_back(run);
                    });
  kept.stacks.drop_index();
  return kept;
}

bool keeps_any_sample(const Profile& profile, const View& view) {
  if (view.state == StateFilter::all && view.threads.empty() && view.include.empty() &&
      view.exclude.empty()) {
    return profile.samples() > 0;
  }
  bool any = false;
  StackTable stacks;
  for_each_kept_run(profile, view, stacks, [&](auto&&...) { any = true; });
  return any;
}

std::string frame_label(const Frame& frame, const View& view) {
  if (frame.kind == FrameKind::kernel) return frame.function + "_[k]";
  if (!view.lines || frame.line == 0) {
    if (!frame.shows_file || frame.file.empty()) return frame.function;
    return fmt::format("{} ({})", frame.function, base_name(frame.file));
  }
  return fmt::format("{} ({}:{})", frame.function, base_name(frame.file), frame.line);
}

std::string thread_label(const Thread& thread) {
  if (thread.tid == 0) return thread.name.empty() ? "thread" : thread.name;
  return fmt::format("{} ({})", thread.name.empty() ? "thread" : thread.name, thread.tid);
}

bool passes_patterns(const Profile& profile, const View& view, std::span<const FrameId> frames) {
  const auto has = [&](const std::vector<Pattern>& patterns) {
    return !patterns.empty() && std::ranges::any_of(frames, [&](FrameId id) {
      return any_found_in(patterns, frame_label(profile.frames[id], view));
    });
  };
  return (view.include.empty() || has(view.include)) && !has(view.exclude);
}

}  // namespace hotstack
