#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analyze/jobs/members.h"
#include "profile/views/view.h"

namespace hotstack {

// The stacks of many processes or threads as one tree, which says who was seen in each call.
struct MergedTree {
  struct Node {
    std::string label;    // any bytes
    uint32_t parent = 0;  // the root is its own
    uint32_t children = 0;
    uint32_t set = 0;        // index in `sets`
    bool last = true;        // of its parent's children
    bool interface = false;  // classes do not look below it
    bool guessed = false;    // in any of its samples
  };

  IdKind kind = IdKind::pid;
  // Depth first from the root `/`, and of a node's children the most visited first.
  std::vector<Node> nodes;
  std::vector<MemberId> members;
  std::vector<std::vector<uint32_t>> sets;  // each once; rising indexes in `members`

  std::vector<MemberId> ids(uint32_t set) const;
};

// One tree for the ranks and one for the processes without a rank, or one for the threads of a
// single process. None is empty. The ids point into `profile`.
std::vector<MergedTree> merged_trees(const Profile& profile, const View& view);

}  // namespace hotstack
