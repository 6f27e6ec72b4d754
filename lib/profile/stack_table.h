#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "profile/frame.h"
#include "profile/interned.h"

namespace hotstack {

enum class StackId : uint32_t {};

// Why a stack has no more frames.
enum class StackEnd : uint8_t {
  root,
  kernel_only,  // the thread runs no user code: an io_uring worker, or one that is exiting
  // The stack is cut:
  max_depth,
  no_unwind_info,
  unknown_code,
  unreadable,
  damaged,
  // No user frame could be had:
  in_kernel,
  not_stopped,
  refused,
  blocked,
  // Read from text that does not tell why.
  unknown,
};

inline bool is_complete(StackEnd end) { return end <= StackEnd::kernel_only; }

// The reason in words, to follow "cut: " or "no stack: ".
std::string_view describe(StackEnd end);

// All the stacks of a profile. They share their outer frames, as a tree from the root, so that a
// deep recursion costs its depth once and not once per sample.
class StackTable {
 public:
  enum class NodeId : uint32_t { none = UINT32_MAX };
  struct Node {
    FrameId frame{};
    NodeId caller = NodeId::none;

    bool operator==(const Node&) const = default;
    size_t hash() const { return hash_of(frame, caller); }
  };
  struct Stack {
    NodeId leaf = NodeId::none;
    StackEnd end = StackEnd::root;

    bool operator==(const Stack&) const = default;
    size_t hash() const { return hash_of(leaf, end); }
  };

  StackId intern(std::span<const FrameId> leaf_first, StackEnd end);
  // Leaf first. Kernel frames, if any, come before the user's.
  std::vector<FrameId> frames(StackId stack) const;
  StackEnd end(StackId stack) const { return stacks_[stack].end; }
  size_t size() const { return stacks_.size(); }
  bool operator==(const StackTable&) const = default;

  // The tree itself, for those that store or send it. A node comes after its caller.
  const Interned<Node, NodeId>& nodes() const { return nodes_; }
  const Stack& operator[](StackId stack) const { return stacks_[stack]; }
  NodeId intern(const Node& node) { return nodes_.intern(node); }
  StackId intern(const Stack& stack) { return stacks_.intern(stack); }
  // Halves the size of a table that is complete.
  void drop_index() {
    nodes_.drop_index();
    stacks_.drop_index();
  }

 private:
  Interned<Node, NodeId> nodes_;
  Interned<Stack, StackId> stacks_;

 public:
  // For fields.h.
  static constexpr auto kNodes = &StackTable::nodes_;
  static constexpr auto kStacks = &StackTable::stacks_;
};

}  // namespace hotstack
