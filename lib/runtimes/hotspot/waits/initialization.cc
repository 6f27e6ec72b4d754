#include "runtimes/hotspot/waits/initialization.h"

#include <set>
#include <vector>

#include "profile/names.h"

namespace hotstack::hotspot {
namespace {

constexpr uint8_t kBeingInitialized = 3;

// Those words in the JVM's own frames, below the last Java frame, that may point to a class which
// is being initialized.
std::vector<Address> classes_in_native_frames(const Vm& vm, Address thread) {
  constexpr uint64_t kPagesOfNativeFrames = 4;
  const TargetMemory memory = vm.memory();
  const Address java_sp = memory.pointer(thread + vm.layout.thread.anchor + vm.layout.anchor.sp);
  if (java_sp == Address{}) return {};
  std::set<Address> words;
  for (uint64_t page = 0; page < kPagesOfNativeFrames; ++page) {
    const std::string bytes = memory.bytes(java_sp.page() - page * kPageSize, kPageSize);
    for (size_t at = 0; const auto word = value_in<Address>(bytes, at); at += sizeof(Address)) {
      if (word->value >= kPageSize && word->value % sizeof(Address) == 0) words.insert(*word);
    }
  }
  std::vector<Address> classes;
  for (const Address word : words) {
    if (memory.read<uint8_t>(word + vm.layout.klass.init_state) == kBeingInitialized)
      classes.push_back(word);
  }
  return classes;
}

}  // namespace

// The lock is an empty int[] in the class's java.lang.Class, and nothing leads back from it.
std::optional<RuntimeWait> wait_for_initialization(Jvm& jvm, Address thread, Address monitor,
                                                   const Object& lock, Evidence& evidence) {
  if (!lock.current || !lock.is_a("[I")) return std::nullopt;
  const TargetMemory memory = jvm.vm.memory();
  const auto& layout = jvm.vm.layout.klass;
  for (const Address klass : classes_in_native_frames(jvm.vm, thread)) {
    const auto type = jvm.objects.classes().at(klass);
    if (!type) continue;
    const Object mirror = jvm.objects.mirror_of(*type);
    if (!mirror.current || !jvm.objects.refers_to(mirror, lock)) continue;

    const auto initializer = evidence.read<Address>(memory, klass + layout.init_thread);
    if (initializer == thread ||
        evidence.read<uint8_t>(memory, klass + layout.init_state) != kBeingInitialized)
      break;
    RuntimeWait wait{.kind = Awaited::lock,
                     .what = std::string(kInitializationOf) + type->short_name(),
                     .address = monitor.value};
    if (const auto id = jvm.threads.id_of(initializer, evidence)) wait.holders.push_back(*id);
    return wait;
  }
  return std::nullopt;
}

}  // namespace hotstack::hotspot
