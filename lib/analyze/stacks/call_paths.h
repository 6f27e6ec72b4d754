#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "profile/views/fold.h"

namespace hotstack {

// The libraries at whose door a program's own doings end.
enum class Interface : uint8_t { none, mpi, threads, chosen };

// Which of those the frame enters. `chosen` are the prefixes of --prune.
Interface interface_of(const Profile& profile, const Frame& frame,
                       std::span<const std::string> chosen);

enum class PathId : uint32_t { root };

// The stacks of a profile as one tree of labels, so that equal paths have equal ids.
class CallPaths {
 public:
  enum class Cut { at_chosen, at_any_interface };
  struct Path {
    PathId parent = PathId::root;
    LabelId label{};
    uint32_t depth = 0;
    Interface interface = Interface::none;  // of its last frame
    bool partial = false;                   // it does not begin at the thread's root

    bool operator==(const Path& other) const {
      return parent == other.parent && label == other.label && depth == other.depth;
    }
    size_t hash() const { return hash_of(parent, label); }
  };

  // Of the view it takes `lines`, `kernel` and `prune`. Both must outlive this.
  CallPaths(const Profile& profile, const View& view, Cut cut);

  PathId of(StackId stack);
  // The frames that make up that path, root first.
  std::vector<FrameId> frames(StackId stack) const;

  const Path& operator[](PathId id) const { return paths_[id]; }
  size_t size() const { return paths_.size(); }
  const std::string& label(PathId id) const { return labeller_.text(paths_[id].label); }
  // Whether its last frame was guessed in any of the stacks that `of` has been given.
  bool is_guessed(PathId id) const { return guessed_.contains(id); }
  // The longest path with which both begin.
  PathId common(PathId a, PathId b) const;

 private:
  PathId extend(PathId parent, LabelId label, Interface interface, bool partial);

  const Profile& profile_;
  const View& view_;
  const Cut cut_;
  Labeller labeller_;
  std::vector<Interface> interfaces_;  // by frame
  Interned<Path, PathId> paths_;
  std::vector<std::optional<PathId>> of_stack_;
  std::set<PathId> guessed_;
};

}  // namespace hotstack
