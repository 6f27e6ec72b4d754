#pragma once

#include <map>
#include <memory>
#include <vector>

#include "modules/address_space.h"
#include "runtimes/runtime.h"

namespace hotstack {

class WalkContext;

// Finds the language runtimes of one process as its modules come and go, and serves them.
class ProcessRuntimes final : public RuntimeHost {
 public:
  ProcessRuntimes(WalkContext& all, std::shared_ptr<ProcessAccess> access, AddressSpace& space)
      : all_(all), access_(std::move(access)), space_(space) {}
  ProcessRuntimes(const ProcessRuntimes&) = delete;

  // Catches up with the address space, and reads through `tid` from now on. True if a runtime is
  // new.
  bool update(pid_t tid);
  // Has the runtimes detected afresh, if a stall kept a symbol from one.
  void recover_from_stall();
  bool warned() const { return warned_; }
  bool empty() const { return runtimes_.empty(); }

  // See Runtime.
  void prepare(pid_t tid, CopyPlan& plan);
  std::optional<Step> step(const Snapshot& snapshot, const RawFrame& frame, CodeMap& code,
                           StackReader& stack);
  void describe(MixedStack& stack);
  std::optional<RuntimeWait> wait_of(pid_t tid, const KernelCall& call);
  void call_roll(TaskRoll& roll);
  HeapUse heap();
  void check();
  void forget(pid_t tid);

  pid_t pid() const override { return access_->pid(); }
  TargetMemory memory() const override { return {access_, tid_}; }
  size_t max_depth() const override;
  bool wants_values() const override;
  std::vector<std::shared_ptr<MappedModule>> modules() override;
  std::shared_ptr<MappedModule> module_at(Address code) override;
  pid_t inner_tid(pid_t tid) override;
  std::string kernel_name(pid_t tid) const override;
  PlaceId place(std::vector<Frame> frames) override;
  PlaceId place_later(Frame stand_in, Naming naming) override;
  void warn(const std::string& text) override;

 private:
  class RegionModule;
  struct Detected {
    std::shared_ptr<Region> home;
    RuntimeDetector detector;
    std::unique_ptr<Runtime> runtime;
  };

  bool examine(const std::shared_ptr<Region>& region);

  WalkContext& all_;
  const std::shared_ptr<ProcessAccess> access_;
  AddressSpace& space_;
  pid_t tid_ = 0;
  bool warned_ = false;
  Instant updated_{};
  std::string unanswered_;  // the path of a file that stalled when it was asked for a symbol
  std::vector<Detected> runtimes_;
  std::map<pid_t, pid_t> inner_tids_;
  bool has_our_ids_ = false;  // it is known to be in our pid namespace
  std::shared_ptr<Hazard> naming_hazard_;
};

}  // namespace hotstack
