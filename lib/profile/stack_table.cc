#include "profile/stack_table.h"

namespace hotstack {

std::string_view describe(StackEnd end) {
  switch (end) {
    case StackEnd::root:
      return "complete";
    case StackEnd::kernel_only:
      return "the thread runs only kernel code";
    case StackEnd::max_depth:
      return "deeper than --max-depth";
    case StackEnd::no_unwind_info:
      return "no unwind information";
    case StackEnd::unknown_code:
      return "code outside any known module";
    case StackEnd::unreadable:
      return "stack memory could not be read";
    case StackEnd::damaged:
      return "the stack is damaged";
    case StackEnd::in_kernel:
      return "the thread did not leave the kernel";
    case StackEnd::not_stopped:
      return "the running thread was not stopped";
    case StackEnd::refused:
      return "access was refused";
    case StackEnd::blocked:
      return "reading the thread would block";
    case StackEnd::unknown:
      break;
  }
  return "reason unknown";
}

StackId StackTable::intern(std::span<const FrameId> leaf_first, StackEnd end) {
  NodeId node = NodeId::none;
  for (size_t i = leaf_first.size(); i-- > 0;) node = intern(Node{leaf_first[i], node});
  return intern(Stack{node, end});
}

std::vector<FrameId> StackTable::frames(StackId stack) const {
  constexpr size_t kUsualDepth = 64;
  std::vector<FrameId> frames;
  frames.reserve(kUsualDepth);
  for (NodeId node = stacks_[stack].leaf; node != NodeId::none; node = nodes_[node].caller) {
    frames.push_back(nodes_[node].frame);
  }
  return frames;
}

}  // namespace hotstack
