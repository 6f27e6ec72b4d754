#include "runtimes/hotspot/virtual/containers.h"

namespace hotstack::hotspot {
namespace {

constexpr const char* kVirtualThreadClass = "java/lang/VirtualThread";
constexpr const char* kRegistryClass = "jdk/internal/vm/ThreadContainers";
constexpr const char* kRootContainerClass =
    "jdk/internal/vm/ThreadContainers$RootContainer$TrackingRootContainer";

}  // namespace

// The boot loader's list is newest first, and none of its classes is ever unloaded.
void Containers::find_new_classes() {
  constexpr int kMostBootClasses = 1 << 16;
  const TargetMemory memory = jvm_.vm.memory();
  const auto& layout = jvm_.vm.layout.klass;
  const Address loader = memory.pointer(memory.pointer(layout.thread_class) + layout.loader);
  const Address newest = memory.pointer(loader + layout.first_of_loader);
  Address klass = newest;
  for (int i = 0; i < kMostBootClasses && klass != Address{} && klass != newest_class_; ++i) {
    Evidence unused;
    const std::string name = read_symbol(jvm_.vm, memory.pointer(klass + layout.name), unused);
    if (name == kVirtualThreadClass || name == kRegistryClass || name == kRootContainerClass)
      classes_[name] = jvm_.objects.classes().at(klass);
    klass = memory.pointer(klass + layout.next_of_loader);
  }
  newest_class_ = newest;
}

std::shared_ptr<JavaClass> Containers::virtual_thread_class() {
  constexpr uint8_t kFullyInitialized = 4;
  const TargetMemory memory = jvm_.vm.memory();
  const auto& layout = jvm_.vm.layout.klass;
  if (jvm_.vm.layout.version < 21) return nullptr;
  if (!classes_.contains(kVirtualThreadClass)) find_new_classes();
  const auto found = classes_.find(kVirtualThreadClass);
  if (found == classes_.end() || !found->second) return nullptr;
  const bool is_ready =
      memory.read<uint8_t>(found->second->address + layout.init_state) == kFullyInitialized;
  return is_ready ? found->second : nullptr;
}

// Of the key set of a ConcurrentHashMap, which has two tables while it grows.
bool Containers::for_each_key(const Object& set, const Visit& visit) {
  Objects& objects = jvm_.objects;
  const auto visit_bin = [&](const Object& bin) {
    Evidence unused;
    const bool is_tree = bin.type->name.ends_with("$TreeBin");
    for (Object node = is_tree ? objects.field(bin, "first", unused) : bin; node.current;
         node = objects.field(node, "next", unused)) {
      if (nodes_left_ == 0) return false;
      --nodes_left_;
      const Object key = objects.field(node, "key", unused);
      if (key.current && !visit(key)) return false;
      unused = {};
    }
    return true;
  };
  Evidence unused;
  const Object map = objects.field(set, "map", unused);
  return objects.for_each_element(objects.field(map, "table", unused), visit_bin) &&
         objects.for_each_element(objects.field(map, "nextTable", unused), visit_bin);
}

void Containers::for_each_thread(const Visit& visit) {
  constexpr size_t kMostSetEntries = 1 << 17;
  nodes_left_ = kMostSetEntries;
  if (classes_.size() < 3) find_new_classes();
  Objects& objects = jvm_.objects;
  const auto static_set = [&](const char* name, std::string_view field) {
    const auto type = classes_.find(name);
    return type != classes_.end() && type->second ? objects.static_field(*type->second, field)
                                                  : Object{};
  };
  if (!for_each_key(static_set(kRootContainerClass, "VTHREADS"), visit)) return;
  for_each_key(static_set(kRegistryClass, "CONTAINER_REGISTRY"), [&](const Object& reference) {
    Evidence unused;
    const Object container = objects.field(reference, "referent", unused);
    const bool is_shared = container.is_a("jdk/internal/vm/SharedThreadContainer");
    return for_each_key(objects.field(container, is_shared ? "virtualThreads" : "threads", unused),
                        visit);
  });
}

}  // namespace hotstack::hotspot
