#include "runtimes/node/node.h"

namespace hotstack {
namespace {

void classify_node(Frame& frame, std::string_view module) {
  if (module != "node" && module != "nodejs" && !module.starts_with("libnode.")) return;
  const std::string& name = frame.function;
  const bool collects = name == "v8::internal::Heap::CollectGarbage" ||
                        name.starts_with("v8::internal::ConcurrentMarking::") ||
                        name.starts_with("v8::internal::ScavengerCollector::");
  frame.role = collects ? FrameRole::collector : FrameRole::runtime;
  frame.collected = true;
}

}  // namespace

const Language kNode{
    .name = "JavaScript", .classify = classify_node, .spawning = {.function = "uv_spawn"}};

}  // namespace hotstack
