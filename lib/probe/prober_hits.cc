// What a Prober makes of a hit.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "arch/function_arguments.h"
#include "probe/prober.h"
#include "walk/stack_walk.h"

namespace hotstack::probe {
namespace {

constexpr uint64_t kMostListed = 10000;

std::vector<NamedValue> argument_registers_of(const Registers& registers,
                                              CallingConvention convention) {
  std::vector<NamedValue> values;
  for (const ArgumentRegister& one : argument_registers(convention)) {
    values.push_back({.name = std::string(one.name),
                      .type = "register",
                      .value = fmt::format("{:#x}", registers.get(one.number).value_or(0)),
                      .argument = true});
  }
  return values;
}

std::string spell_bytes(std::string_view bytes, NumberKind number_kind) {
  uint64_t number = 0;
  if (bytes.size() > sizeof number) return to_hex(bytes);
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  const size_t unused_bits = 8 * (sizeof number - bytes.size());
  if (number_kind == NumberKind::natural) return std::to_string(number);
  if (number_kind == NumberKind::integer)
    return std::to_string(static_cast<int64_t>(number << unused_bits) >> unused_bits);
  if (number_kind == NumberKind::real && bytes.size() == sizeof(double))
    return fmt::format("{}", std::bit_cast<double>(number));
  if (number_kind == NumberKind::real && bytes.size() == sizeof(float))
    return fmt::format("{}", std::bit_cast<float>(static_cast<uint32_t>(number)));
  return fmt::format("{:#x}", number);
}

// The kernel copies nothing but the stack at a hit.
std::vector<NamedValue> watched_value(const std::string& name, const Location& location,
                                      ProcessAccess& process, pid_t tid) {
  const std::vector<Breakpoint>& watched = location.breakpoints;
  if (watched.empty()) return {};
  const AddressRange range{watched.front().address,
                           watched.back().address + watched.back().watched};
  const std::string bytes = process.read_bytes(tid, range);
  if (bytes.size() != range.size()) return {{.name = name, .lack = std::string(kUnavailable)}};
  return {{.name = name, .value = spell_bytes(bytes, location.number_kind), .read_later = true}};
}

// The instruction that wrote is the one before, and may be of another line.
void step_back(message::Sample& sample, Address pc, WalkedProcess& process, pid_t tid) {
  const std::shared_ptr<Region> region = process.space.region_at(pc);
  const LoadedModule* module =
      region && !sample.stack.empty() ? process.space.module_of(*region, tid) : nullptr;
  if (module == nullptr) return;
  Places& places = process.all.places;
  const uint64_t address = region->file_address(pc, *module);
  if (sample.stack[0].place == places.in_module(*module, address))
    sample.stack[0].place = places.in_module(*module, address - 1);
}

}  // namespace

// Hits that come faster than this are left to be counted without a stack.
void Prober::deliver(Nanos longest) {
  for (const Instant deadline = Clock::now() + longest; collector_ && Clock::now() < deadline;) {
    const std::optional<Collector::Hit> hit = collector_->take();
    if (!hit) return;
    report_hit(*hit);
  }
}

// A child that has just been forked has its code where its ancestor has.
Prober::Probed* Prober::process_of(const Collector::Hit& hit) {
  Probed* ancestor = nullptr;
  uint64_t nearest = 0;
  for (Probed& process : processes_) {
    const std::shared_ptr<BreakpointSet>& set = process.armed[hit.probe].set;
    if (process.pid() == hit.pid && (set || !setting_.children) &&
        (!process.ended || hit.snapshot.taken < *process.ended))
      return &process;
    if (!set || set->first_event() > hit.event || set->first_event() <= nearest) continue;
    nearest = set->first_event();
    ancestor = &process;
  }
  return ancestor;
}

const Prober::ThreadName& Prober::name_of(const Collector::Hit& hit) {
  constexpr size_t kMostNames = 100000;
  if (names_.size() > kMostNames) names_.clear();
  ThreadName& known = names_[hit.tid];
  if (hit.snapshot.taken - known.read < std::chrono::milliseconds(100)) return known;
  known.read = hit.snapshot.taken;
  const auto dir = ProcDir::open(hit.pid);
  if (const auto status = dir ? dir->thread_status(hit.tid) : dir.error()) {
    known.name = status->name;
    known.inner_tid = status->inner_id();
  }
  return known;
}

// A signal that comes during a trap is delivered at the breakpoint. Go then fakes a call from
// there, whose return meets the breakpoint a second time.
bool Prober::is_call(const Collector::Hit& hit, const Location& location) {
  constexpr size_t kMostPreempted = 4096;
  auto& preempted = probes_[hit.probe].preempted;
  const Address sp = hit.snapshot.registers.sp();
  if (location.preemption == Address{} || hit.snapshot.registers.pc() != location.preemption) {
    return preempted.erase({hit.pid, sp}) == 0;
  }
  const Address back =
      return_address_on_entry(hit.snapshot.registers, hit.snapshot.memory.word_at(sp + kSlotSize));
  if (back == location.breakpoints[0].address && preempted.size() < kMostPreempted) {
    preempted.emplace(hit.pid, sp + location.preemption_depth);
  }
  return false;
}

void Prober::report_hit(const Collector::Hit& hit) {
  const ProbeRequest& request = options_.requests[hit.probe];
  Probed* process = process_of(hit);
  if (process == nullptr) return;
  const bool is_own = process->pid() == hit.pid;
  const Location& location = process->armed[hit.probe].location;
  // Before Linux 5.13, every child inherits the breakpoints.
  if ((!is_own && !setting_.children) || !is_call(hit, location)) {
    ++probes_[hit.probe].accounted;
    return;
  }
  const Snapshot& snapshot = hit.snapshot;
  const ThreadName thread = name_of(hit);
  message::Hit told{static_cast<uint32_t>(hit.probe),
                    snapshot.taken - setting_.start,
                    hit.pid,
                    hit.tid,
                    thread.inner_tid,
                    process->pid(),
                    thread.name};
  told.listed = !options_.alone || (options_.values && listed_++ < kMostListed);
  if (told.listed && options_.values) {
    if (!request.writes) {
      told.raw = argument_registers_of(
          snapshot.registers, location.is_go ? CallingConvention::go : CallingConvention::c);
    } else if (is_own) {
      told.raw = watched_value(request.place, location, *process->walked.access, process->reader);
    }
  }
  told.size = request.size_arguments.empty() ? 0 : 1;
  for (const unsigned argument : request.size_arguments) {
    told.size *= snapshot.registers.get(argument_registers(CallingConvention::c)[argument].number)
                     .value_or(0);
  }

  // The thread may have ended since. Only a language's runtime needs to know which it was.
  const pid_t reader = process->walked.runtimes.empty() ? process->reader : hit.tid;
  CopyPlan unused;
  StackWalk walk = walk_stack(snapshot, reader, process->walked, unused, Occasion::probe);
  // A breakpoint stays at its address when other code takes the place of a library.
  const Armed& armed = process->armed[hit.probe];
  const auto region = process->walked.space.region_at(snapshot.registers.pc());
  const bool foreign =
      armed.set && armed.location.breakpoints[0].address == snapshot.registers.pc() &&
      (!region || region->mapping.inode != armed.file || walk.sample.stack.empty());
  if (!request.writes &&
      (foreign || (!armed.set && location.may_come && probes_[hit.probe].seen.partial))) {
    ++probes_[hit.probe].accounted;
    return note_unloading(hit.probe);
  }
  told.sample = std::move(walk.sample);
  if (request.writes && kWriteIsReportedAfter)
    step_back(told.sample, snapshot.registers.pc(), process->walked, reader);
  // Nothing else in a stack tells one variable from another.
  if (request.writes && options_.alone && probes_.size() > 1) {
    told.sample.stack.insert(
        told.sample.stack.begin(),
        {walk_.places.in_runtime({{.function = "[write to " + request.place + "]"}})});
  }
  ++probes_[hit.probe].accounted;
  report_(told);

  // What a pointer of a forked child leads to is not in its ancestor's memory.
  if (!told.listed || !options_.values || !is_own || (options_.alone && request.writes)) return;
  const auto done = [report = report_, probe = told.probe, time = told.time,
                     tid = told.tid](std::vector<message::PlaceValues> places) {
    report(message::HitValues{probe, time, tid, std::move(places)});
  };
  read_values(snapshot, walk.frames, process->reader, process->walked,
              {.most_frames = options_.alone ? 1 : values::kMostFrames, .done = done});
}

}  // namespace hotstack::probe
