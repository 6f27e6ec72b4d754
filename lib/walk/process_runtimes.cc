#include "walk/process_runtimes.h"

#include <algorithm>

#include "modules/snapshot_code.h"
#include "os/verbose.h"
#include "runtimes/language.h"
#include "unwind/function_parts.h"
#include "walk/walk_context.h"

namespace hotstack {

class ProcessRuntimes::RegionModule final : public MappedModule {
 public:
  RegionModule(ProcessRuntimes& host, std::shared_ptr<Region> region)
      : host_(host), region_(std::move(region)) {}

  const std::string& path() const override { return region_->mapping.path; }
  AddressRange code() const override { return region_->mapping.range; }
  bool is_program() const override { return path() == host_.space_.executable(); }

  std::optional<AddressRange> symbol(const std::string& name) override {
    LoadedModule* module = loaded();
    if (module == nullptr || !region_->header) return std::nullopt;
    const bool answers = module->loaded() && !module->stalled();
    const auto range = module->symbol(name);
    if (!range && !answers) host_.unanswered_ = path();
    if (!range) return std::nullopt;
    const Address bias = *region_->header - module->address_of(0);
    return AddressRange{bias + range->start, bias + range->end};
  }

  std::optional<AddressRange> function_at(Address code) override {
    const Snapshot now{.source = Snapshot::Source::asleep, .taken = Clock::now()};
    return SnapshotCode(host_.space_, now, host_.tid_).function_at(code);
  }
  std::vector<AddressRange> parts_of(AddressRange function) override {
    const Snapshot now{.source = Snapshot::Source::asleep, .taken = Clock::now()};
    SnapshotCode code(host_.space_, now, host_.tid_);
    return function_parts(function, code);
  }

  bool has_language_table() override {
    return loaded() != nullptr && region_->header && loaded()->has_language_table();
  }
  std::optional<FrameShape> frame_shape_at(Address code) override {
    return has_language_table() ? loaded()->frame_shape_at(in_file(code)) : std::nullopt;
  }
  std::vector<std::string> function_names_at(Address code) override {
    if (!has_language_table()) return {};
    return loaded()->function_names_at(in_file(code));
  }
  PlaceId place_at(Address code) override {
    if (!has_language_table()) return host_.place({{.function = "[unknown]"}});
    return PlaceId{host_.all_.places.in_module(*loaded(), in_file(code))};
  }

 private:
  LoadedModule* loaded() { return host_.space_.module_of(*region_, host_.tid_); }
  uint64_t in_file(Address code) {
    return code - region_->header.value_or(code) + loaded()->address_of(0);
  }

  ProcessRuntimes& host_;
  const std::shared_ptr<Region> region_;
};

bool ProcessRuntimes::update(pid_t tid) {
  tid_ = tid;
  if (updated_ == space_.refreshed()) return false;
  std::erase_if(runtimes_, [&](const Detected& detected) {
    return space_.region_at(detected.home->start()) != detected.home;
  });
  bool found = false;
  for (const std::shared_ptr<Region>& region : space_.regions()) found = examine(region) || found;
  updated_ = space_.refreshed();
  return found;
}

void ProcessRuntimes::recover_from_stall() {
  if (std::exchange(unanswered_, "").empty()) return;
  runtimes_.clear();
  for (const std::shared_ptr<Region>& region : space_.regions()) region->examined = false;
  updated_ = {};
}

bool ProcessRuntimes::examine(const std::shared_ptr<Region>& region) {
  if (region->examined || region->repeats || region->mapping.inode == 0) return false;
  bool found = false;
  RegionModule module(*this, region);
  for (const Language* language : languages()) {
    const RuntimeDetector detector = language->detect;
    if (detector == nullptr) continue;
    // A file can have several executable mappings.
    const auto same = [&](const Detected& known) {
      return known.detector == detector && known.home->header == region->header;
    };
    if (std::ranges::any_of(runtimes_, same)) continue;
    if (auto runtime = detector(*this, module)) {
      verbose("process {}: {} is a runtime for {}", pid(), module.path(), language->name);
      runtimes_.push_back({region, detector, std::move(runtime)});
      found = true;
    }
  }
  if (!found) verbose("process {}: {} adds no runtime that hotstack reads", pid(), module.path());
  region->examined = true;
  return found;
}

void ProcessRuntimes::prepare(pid_t tid, CopyPlan& plan) {
  update(tid);
  plan.followers.clear();
  for (const Detected& detected : runtimes_) detected.runtime->prepare(tid, plan);
}

std::optional<Step> ProcessRuntimes::step(const Snapshot& snapshot, const RawFrame& frame,
                                          CodeMap& code, StackReader& stack) {
  for (const Detected& detected : runtimes_) {
    if (auto step = detected.runtime->step(tid_, snapshot, frame, code, stack)) return step;
  }
  return step_by_language_table(frame, code, stack);
}

void ProcessRuntimes::describe(MixedStack& stack) {
  for (const Detected& detected : runtimes_) detected.runtime->describe(stack);
}

std::optional<RuntimeWait> ProcessRuntimes::wait_of(pid_t tid, const KernelCall& call) {
  for (const Detected& detected : runtimes_) {
    if (!detected.runtime->sleeps_in(call.syscall)) continue;
    if (auto wait = detected.runtime->wait_of(tid, call)) return wait;
  }
  return std::nullopt;
}

void ProcessRuntimes::call_roll(TaskRoll& roll) {
  for (const Detected& detected : runtimes_) detected.runtime->call_roll(roll);
}

HeapUse ProcessRuntimes::heap() {
  for (const Detected& detected : runtimes_) {
    if (const auto heap = detected.runtime->heap()) return *heap;
  }
  return {};
}

void ProcessRuntimes::check() {
  for (const Detected& detected : runtimes_) detected.runtime->check();
}

void ProcessRuntimes::forget(pid_t tid) {
  inner_tids_.erase(tid);
  for (const Detected& detected : runtimes_) detected.runtime->forget(tid);
}

bool ProcessRuntimes::wants_values() const { return all_.options.locals && !all_.places.hushed; }

size_t ProcessRuntimes::max_depth() const { return all_.options.max_depth; }

std::vector<std::shared_ptr<MappedModule>> ProcessRuntimes::modules() {
  std::vector<std::shared_ptr<MappedModule>> modules;
  for (const std::shared_ptr<Region>& region : space_.regions()) {
    if (region->mapping.inode == 0 || region->repeats) continue;
    modules.push_back(std::make_shared<RegionModule>(*this, region));
  }
  return modules;
}

std::shared_ptr<MappedModule> ProcessRuntimes::module_at(Address code) {
  const std::shared_ptr<Region> region = space_.region_at(code);
  if (!region || space_.module_of(*region, tid_) == nullptr) return nullptr;
  return std::make_shared<RegionModule>(*this, region);
}

pid_t ProcessRuntimes::inner_tid(pid_t tid) {
  if (has_our_ids_) return tid;
  if (const auto known = inner_tids_.find(tid); known != inner_tids_.end()) return known->second;
  const auto status = access_->dir().thread_status(tid);
  if (!status) return tid;
  has_our_ids_ = status->inner_id() == 0;
  return inner_tids_[tid] = status->own_id(tid);
}

std::string ProcessRuntimes::kernel_name(pid_t tid) const {
  return access_->dir().thread_status(tid).value_or({}).name;
}

PlaceId ProcessRuntimes::place(std::vector<Frame> frames) {
  return PlaceId{all_.places.in_runtime(std::move(frames))};
}

PlaceId ProcessRuntimes::place_later(Frame stand_in, Naming naming) {
  if (!naming_hazard_) naming_hazard_ = std::make_shared<Hazard>(kNamingPatience);
  return PlaceId{all_.places.named_by(std::move(stand_in), {0, std::move(naming), naming_hazard_})};
}

void ProcessRuntimes::warn(const std::string& text) {
  warned_ = true;
  if (unanswered_.empty()) return all_.warn(text);
  // The runtime would blame the build for a symbol that could not be looked up.
  all_.warn("some stacks may lack their language's frames: reading " + unanswered_ +
            " did not return");
}

}  // namespace hotstack
