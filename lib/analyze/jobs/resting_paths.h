#pragma once

#include <span>
#include <vector>

#include "analyze/stacks/call_paths.h"

namespace hotstack {

// Where each thread of a profile stays: the longest path, cut at the first library interface, that
// holds nine in ten of its samples. Only the later half of a process's time counts, since a job
// runs for a while before it hangs.
class RestingPaths {
 public:
  struct Stay {
    const Thread* thread = nullptr;
    PathId path = PathId::root;
    const Run* run = nullptr;  // the longest there
    std::vector<std::pair<PathId, uint64_t>> samples;
  };

  // Of the view it takes `lines` and `prune`. `profile` must outlive this.
  RestingPaths(const Profile& profile, const View& view);
  RestingPaths(const RestingPaths&) = delete;

  const Profile& profile() const { return profile_; }
  const CallPaths& paths() const { return paths_; }
  // The main thread first.
  std::span<const Stay> of(uint32_t process) const { return stays_[process]; }
  // The largest share of its time that any thread of the process spent at or below `path`.
  double share_in(uint32_t process, PathId path) const;
  // Whether it is in a call to MPI; for a process, whether any of its stays is.
  bool in_mpi(const Stay& stay) const;
  bool in_mpi(uint32_t process) const;
  // The frames of the stay's path, root first.
  std::vector<FrameId> frames(const Stay& stay) const;
  // The innermost of them that is the program's own, if any is.
  const Frame* own_frame(const Stay& stay) const;
  // `read_input (io.c:31)` or `PMPI_Barrier, called from step (main.c:12)`.
  std::string words(const Stay& stay) const;

 private:
  Stay find_stay(const Thread& thread, Nanos since);
  PathId usual_path(const Stay& stay) const;

  const Profile& profile_;
  const View view_;
  CallPaths paths_;
  std::vector<std::vector<Stay>> stays_;
};

}  // namespace hotstack
