#include "analyze/stacks/call_paths.h"

#include <algorithm>

#include "os/parse.h"

namespace hotstack {
namespace {

// Libraries define their functions under inner names: ___pthread_mutex_lock, PMPI_Barrier.
std::string_view public_name(std::string_view name) {
  if (name.starts_with("__GI_")) name.remove_prefix(5);
  while (name.starts_with('_')) name.remove_prefix(1);
  if (name.starts_with("PMPI_")) name.remove_prefix(1);
  return name;
}

}  // namespace

Interface interface_of(const Profile& profile, const Frame& frame,
                       std::span<const std::string> chosen) {
  if (frame.kind == FrameKind::kernel) return Interface::none;
  const std::string_view name = public_name(frame.function);
  for (const std::string& prefix : chosen) {
    if (frame.function.starts_with(prefix) || name.starts_with(prefix)) return Interface::chosen;
  }
  if (name.starts_with("MPI_")) return Interface::mpi;
  if (name.starts_with("pthread_")) return Interface::threads;
  // Fortran's bindings are in lower case, as a function of the program's own may be.
  const bool in_mpi = frame.module != ModuleId::none &&
                      base_name(profile.modules[frame.module].path).starts_with("libmpi");
  const bool binding = name.starts_with("mpi_") || name.starts_with("pmpi_") ||
                       (name.starts_with("ompi_") && name.ends_with("_f"));
  return in_mpi && binding ? Interface::mpi : Interface::none;
}

CallPaths::CallPaths(const Profile& profile, const View& view, Cut cut)
    : profile_(profile),
      view_(view),
      cut_(cut),
      labeller_(profile, view),
      of_stack_(profile.stacks.size()) {
  paths_.intern({.label = labeller_.intern("/")});
  interfaces_.reserve(profile.frames.size());
  for (const Frame& frame : profile.frames) {
    interfaces_.push_back(interface_of(profile, frame, view.prune));
  }
}

std::vector<FrameId> CallPaths::frames(StackId stack) const {
  std::vector<FrameId> frames = profile_.stacks.frames(stack);
  std::ranges::reverse(frames);
  if (!view_.kernel) {
    std::erase_if(frames,
                  [&](FrameId id) { return profile_.frames[id].kind == FrameKind::kernel; });
  }
  const auto last = std::ranges::find_if(frames, [&](FrameId id) {
    const Interface interface = interfaces_[index_of(id)];
    return cut_ == Cut::at_chosen ? interface == Interface::chosen : interface != Interface::none;
  });
  if (last != frames.end()) frames.erase(last + 1, frames.end());
  return frames;
}

PathId CallPaths::of(StackId stack) {
  std::optional<PathId>& known = of_stack_[index_of(stack)];
  if (known) return *known;
  const StackEnd end = profile_.stacks.end(stack);
  const bool partial = !is_complete(end);
  const std::vector<FrameId> kept = frames(stack);
  PathId path = PathId::root;
  if (partial || kept.empty()) {
    const std::string_view mark = kept.empty() ? label_of_empty_stack(end) : kTruncatedLabel;
    path = extend(path, labeller_.intern(std::string(mark)), Interface::none, partial);
  }
  for (const FrameId frame : kept) {
    path = extend(path, labeller_.label(frame), interfaces_[index_of(frame)], partial);
    if (profile_.frames[frame].guessed) guessed_.insert(path);
  }
  known = path;
  return path;
}

PathId CallPaths::extend(PathId parent, LabelId label, Interface interface, bool partial) {
  return paths_.intern({parent, label, paths_[parent].depth + 1, interface, partial});
}

PathId CallPaths::common(PathId a, PathId b) const {
  while (a != b) {
    PathId& deeper = paths_[a].depth > paths_[b].depth ? a : b;
    deeper = paths_[deeper].parent;
  }
  return a;
}

}  // namespace hotstack
