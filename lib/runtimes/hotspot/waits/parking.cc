#include "runtimes/hotspot/waits/parking.h"

#include <fmt/format.h>

#include "runtimes/hotspot/waits/wording.h"

namespace hotstack::hotspot {
namespace {

// Whether it is the class of that name in java.util.concurrent.locks, or extends it.
bool is_of_locks(const Object& object, std::string_view name) {
  return object.is_a(fmt::format("java/util/concurrent/locks/{}", name));
}

// Users know a ReentrantLock$NonfairSync as a ReentrantLock.
std::string public_name_of(const Object& blocker) {
  const std::string name = blocker.type->short_name();
  return with_article(blocker.type->name.starts_with("java/") ? name.substr(0, name.find('$'))
                                                              : name);
}

class ParkedThread {
 public:
  ParkedThread(Jvm& jvm, const Object& thread, const NoteHolder& note_holder, Evidence& evidence)
      : jvm_(jvm),
        objects_(jvm.objects),
        evidence_(evidence),
        note_holder_(note_holder),
        self_(thread) {}

  std::optional<RuntimeWait> wait(bool timed) {
    const Object blocker = objects_.field(self_, "parkBlocker", evidence_);
    if (!blocker.current) return std::nullopt;
    RuntimeWait wait{.kind = Awaited::condition, .address = blocker.address.value, .timed = timed};
    if (is_of_locks(blocker, "AbstractQueuedSynchronizer$ConditionObject") ||
        is_of_locks(blocker, "AbstractQueuedLongSynchronizer$ConditionObject")) {
      // A signal moves the thread to the lock's queue. It sleeps on there, and no timeout helps it.
      const Object lock = objects_.field(blocker, "this$0", evidence_);
      if (is_held(lock) && node_in_queue(lock)) return wait_for_lock(lock, false);
      wait.what = "on a Condition";
    } else if (is_of_locks(blocker, "ReentrantLock$Sync") ||
               is_of_locks(blocker, "ReentrantReadWriteLock$Sync") ||
               is_of_locks(blocker, "StampedLock") || is_held(blocker)) {
      return wait_for_lock(blocker, timed);
    } else {
      wait.what = "on " + public_name_of(blocker);
      if (blocker.is_a("java/util/concurrent/FutureTask")) add_runner(blocker, wait);
      if (!timed && !wait.owed && wait.holders.empty() && holds_up_its_pool()) {
        wait.owed = true;
        wait.what += " while other tasks queue for its pool";
      }
    }
    return wait;
  }

 private:
  void add_runner(const Object& task, RuntimeWait& wait) {
    const Object runner = objects_.field(task, "runner", evidence_);
    note_holder_(runner, wait);
    // One that is scheduled waits for its time.
    wait.owed = !runner && objects_.number<int32_t>(task, "state", evidence_) == 0 &&
                !task.type->name.ends_with("ScheduledFutureTask");
    if (wait.owed) wait.what += " that no thread has begun";
  }

  // Tasks stay in the queue of a ThreadPoolExecutor only while all of its threads are taken.
  bool holds_up_its_pool() {
    Evidence unused;
    const auto field = [&](const Object& object, std::string_view name) {
      return objects_.field(object, name, unused);
    };
    const Object holder = field(self_, "holder");  // from Java 19 on
    const Object worker = holder ? field(holder, "task") : field(self_, "target");
    if (!worker.is_a("java/util/concurrent/ThreadPoolExecutor$Worker")) return false;
    const Object queue = field(field(worker, "this$0"), "workQueue");
    if (queue.is_a("java/util/concurrent/ArrayBlockingQueue"))
      return objects_.number<int32_t>(queue, "count", unused) > 0;
    return queue.is_a("java/util/concurrent/LinkedBlockingQueue") &&
           objects_.number<int32_t>(field(queue, "count"), "value", unused) > 0;
  }

  bool is_held(const Object& lock) {
    Evidence unused;
    return is_of_locks(lock, "AbstractOwnableSynchronizer") &&
           objects_.field(lock, "exclusiveOwnerThread", unused);
  }

  std::optional<RuntimeWait> wait_for_lock(const Object& lock, bool timed) {
    RuntimeWait wait{.kind = Awaited::lock,
                     .what = fmt::format("{} ({:#x})", public_name_of(lock), lock.address.value),
                     .address = lock.address.value,
                     .timed = timed};
    const bool shareable = is_of_locks(lock, "ReentrantReadWriteLock$Sync");
    Object holder = objects_.field(lock, "exclusiveOwnerThread", evidence_);
    if (holder.address == self_.address && (shareable || is_of_locks(lock, "ReentrantLock$Sync")))
      return std::nullopt;
    // Of the readers, the lock knows only the one that came first, while that one stays.
    if (!holder && shareable && wants_to_write(lock))
      holder = objects_.field(lock, "firstReader", evidence_);
    note_holder_(holder, wait);
    return wait;
  }

  bool wants_to_write(const Object& lock) {
    const Object node = node_in_queue(lock);
    if (!node) return false;
    if (jvm_.vm.layout.version <= 11) return !objects_.field(node, "nextWaiter", evidence_);
    return !node.type->name.ends_with("$SharedNode");
  }

  // The thread's entry among those that wait for the lock, if it is one of the first.
  Object node_in_queue(const Object& lock) {
    constexpr int kMostNodes = 32;
    const std::string_view waiter = jvm_.vm.layout.version <= 11 ? "thread" : "waiter";
    Evidence unused;
    Object node = objects_.field(lock, "head", unused);
    for (int i = 0; i < kMostNodes && node.current; ++i) {
      if (objects_.field(node, waiter, unused).address == self_.address) return node;
      node = objects_.field(node, "next", unused);
    }
    return {};
  }

  Jvm& jvm_;
  Objects& objects_;
  Evidence& evidence_;
  const NoteHolder& note_holder_;
  const Object& self_;
};

}  // namespace

std::optional<RuntimeWait> wait_of_parked(Jvm& jvm, const Object& thread, bool timed,
                                          const NoteHolder& note_holder, Evidence& evidence) {
  return ParkedThread(jvm, thread, note_holder, evidence).wait(timed);
}

}  // namespace hotstack::hotspot
