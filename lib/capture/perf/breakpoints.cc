#include "capture/perf/breakpoints.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <set>

#include "capture/perf/perf_record.h"
#include "capture/perf/perf_stream.h"
#include "os/parse.h"
#include "os/seccomp.h"

namespace hotstack {
namespace {

constexpr size_t kSmallestHitRing = 256 << 10;
constexpr size_t kLargestHitRing = 16 << 20;

perf_event_attr user_event(uint32_t type) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = type;
  attributes.exclude_kernel = attributes.exclude_hv = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  return attributes;
}

perf_event_attr breakpoint_event(Breakpoint breakpoint) {
  perf_event_attr attributes = user_event(PERF_TYPE_BREAKPOINT);
  attributes.bp_type = breakpoint.watched > 0 ? HW_BREAKPOINT_W : HW_BREAKPOINT_X;
  attributes.bp_addr = breakpoint.address.value;
  // x86 insists on this length for an instruction, and aarch64 takes any for its own.
  attributes.bp_len = breakpoint.watched > 0 ? breakpoint.watched : sizeof(long);
  attributes.sample_period = 1;
  return attributes;
}

Result<Fd> open_perf_event(perf_event_attr attributes, pid_t tid, int cpu) {
  if (filtered_calls().perf_event_open) return Errno{EPERM};
  Fd event(syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC));
  if (!event) return Errno{};
  return event;
}

BreakpointHit parse_hit(std::string_view record) {
  BreakpointHit hit{.event = take_number(record)};
  const uint64_t ids = take_number(record);
  hit.pid = static_cast<pid_t>(ids & UINT32_MAX);
  hit.tid = static_cast<pid_t>(ids >> 32);
  hit.snapshot.source = Snapshot::Source::perf;
  hit.snapshot.taken = Instant(Nanos(take_number(record)));
  read_user_side(record, hit.snapshot);
  return hit;
}

// One write can touch two watched words, and a thread that is born while its process gets its
// breakpoints can have them twice. Such records follow each other, and differ in their event alone.
bool is_repeat_of(const BreakpointHit& hit, const BreakpointHit& before) {
  if (hit.tid != before.tid || hit.event == before.event) return false;
  for (unsigned number = 0; number < kRegisterCount; ++number) {
    if (hit.snapshot.registers.get(number) != before.snapshot.registers.get(number)) return false;
  }
  return true;
}

template <class Work>
Nanos typical_time_of(const Work& work) {
  std::array<Nanos, 15> times{};
  for (Nanos& time : times) {
    const Instant began = Clock::now();
    work();
    time = Clock::now() - began;
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

[[gnu::noinline]] void trial_function() { asm volatile("nop"); }

}  // namespace

std::vector<Breakpoint> watchpoints_over(AddressRange range) {
  std::vector<Breakpoint> watchpoints;
  for (Address at = range.start; at < range.end && watchpoints.size() <= kMostBreakpoints;) {
    uint8_t length = 8;
    while (at.value % length != 0 || length > range.end - at) length /= 2;
    watchpoints.push_back({at, length});
    at = at + length;
  }
  return watchpoints;
}

Result<std::unique_ptr<HitRings>> HitRings::open(Shape shape) {
  perf_event_attr attributes = user_event(PERF_TYPE_SOFTWARE);
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.disabled = 1;
  std::unique_ptr<HitRings> rings(new HitRings);
  for (const int cpu : cpus_for_rings()) {
    auto owner = open_perf_event(attributes, getpid(), cpu);
    if (!owner) return owner.error();
    rings->rings_.push_back({cpu, std::move(*owner)});
  }
  size_t size = std::bit_floor(shape.memory / std::max<size_t>(rings->size(), 1));
  for (size = std::clamp(size, 2 * kSmallestHitRing, kLargestHitRing); !rings->map(size);
       size /= 2) {
    rings->unmap();
    if (size <= kSmallestHitRing / 2) return Errno{ENOMEM};
  }
  // A record takes the whole size, however little of the stack is in use.
  shape.stack = std::min<size_t>(
      shape.stack, std::max<size_t>(size / 16 / shape.wake_after, PerfStream::kSmallestStack));
  rings->shape_ = shape;
  return rings;
}

bool HitRings::map(size_t ring_size) {
  ring_size_ = ring_size;
  for (Ring& ring : rings_) {
    void* memory = mmap(nullptr, page_size() + ring_size_, PROT_READ | PROT_WRITE, MAP_SHARED,
                        ring.owner.get(), 0);
    if (memory == MAP_FAILED) return false;
    ring.memory = static_cast<char*>(memory);
  }
  return true;
}

void HitRings::unmap() {
  for (Ring& ring : rings_) {
    if (ring.memory != nullptr) munmap(ring.memory, page_size() + ring_size_);
    ring.memory = nullptr;
  }
}

HitRings::~HitRings() { unmap(); }

HitRings::Batch HitRings::drain(size_t index) {
  Ring& ring = rings_[index];
  auto* control = reinterpret_cast<perf_event_mmap_page*>(ring.memory);
  const std::string_view records(ring.memory + page_size(), ring_size_);
  const uint64_t head = std::atomic_ref(control->data_head).load(std::memory_order_acquire);
  Batch batch;
  std::string wrapped;
  perf_event_header header{};
  for (uint64_t at = control->data_tail; at < head; at += header.size) {
    std::memcpy(&header, &records[at % ring_size_], sizeof header);
    if (header.size < sizeof header) break;
    std::string_view record = records.substr(at % ring_size_, header.size);
    if (record.size() < header.size) {
      record = wrapped.assign(record).append(records.substr(0, header.size - record.size()));
    }
    record.remove_prefix(sizeof header);
    if (header.type == PERF_RECORD_SWITCH && (header.misc & PERF_RECORD_MISC_SWITCH_OUT) == 0) {
      ++batch.switches;
    } else if (header.type == PERF_RECORD_FORK) {
      ++batch.births;
    } else if (header.type == PERF_RECORD_LOST) {
      take_number(record);
      batch.lost += take_number(record);
    } else if (header.type == PERF_RECORD_SAMPLE) {
      BreakpointHit hit = parse_hit(record);
      if (is_repeat_of(hit, ring.latest)) {
        ++batch.repeats;
        continue;
      }
      ring.latest = {hit.event, hit.pid, hit.tid, {.registers = hit.snapshot.registers}};
      batch.hits.push_back(std::move(hit));
    }
  }
  std::atomic_ref(control->data_tail).store(head, std::memory_order_release);
  return batch;
}

Errno BreakpointSet::add(pid_t tid) {
  const auto open = [&](const Breakpoint& breakpoint, int cpu) {
    perf_event_attr attributes = breakpoint_event(breakpoint);
    attributes.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                             PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_regs_user = kPerfRegisterMask;
    attributes.sample_stack_user = rings_->shape_.stack;
    attributes.wakeup_events = rings_->shape_.wake_after;
    attributes.disabled = 1;
    attributes.context_switch = 1;
    // A system call may write to the variable too.
    attributes.exclude_kernel = breakpoint.watched == 0 || !sees_kernel_;
    attributes.task = attributes.inherit = heirs_ != Heirs::none;
    // Both are new in Linux 5.13.
    attributes.inherit_thread = heirs_ == Heirs::threads && !old_kernel_;
    attributes.remove_on_exec = !old_kernel_;
    return open_perf_event(attributes, tid, cpu);
  };
  for (const HitRings::Ring& ring : rings_->rings_) {
    for (const Breakpoint& breakpoint : breakpoints_) {
      Result<Fd> event = open(breakpoint, ring.cpu);
      for (int tries = 0; tries < 2 && !event && events_.empty(); ++tries) {
        if (event.error().code == EINVAL) old_kernel_ = true;
        if (event.error().refused()) sees_kernel_ = false;
        event = open(breakpoint, ring.cpu);
      }
      if (!event) return event.error();
      if (ioctl(event->get(), PERF_EVENT_IOC_SET_OUTPUT, ring.owner.get()) != 0) {
        // Newer kernels refuse that once the thread has ended.
        return Errno{errno == ENODEV ? ESRCH : errno};
      }
      if (events_.empty()) ioctl(event->get(), PERF_EVENT_IOC_ID, &first_event_);
      events_.push_back(std::move(*event));
    }
  }
  return Errno{0};
}

void BreakpointSet::turn(bool on) const {
  for (const Fd& event : events_) {
    ioctl(event.get(), on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
  }
}

uint64_t BreakpointSet::read_count() const {
  uint64_t total = 0;
  for (const Fd& event : events_) {
    if (uint64_t count = 0; read(event.get(), &count, sizeof count) == sizeof count) total += count;
  }
  return total;
}

Result<BreakpointCosts> measure_breakpoints() {
  const Breakpoint trial{Address{reinterpret_cast<uintptr_t>(&trial_function)}};
  const auto event = open_perf_event(breakpoint_event(trial), 0, -1);
  if (!event) return event.error();
  const BreakpointCosts costs{typical_time_of(trial_function), typical_time_of([&] {
                                ioctl(event->get(), PERF_EVENT_IOC_DISABLE, 0);
                                ioctl(event->get(), PERF_EVENT_IOC_ENABLE, 0);
                              })};
  uint64_t count = 0;
  if (read(event->get(), &count, sizeof count) != sizeof count || count == 0) return Errno{ENODEV};
  return costs;
}

Result<Fd> signal_at(pid_t pid, Address address, int signal) {
  auto event = open_perf_event(breakpoint_event({address}), pid, -1);
  if (event &&
      (fcntl(event->get(), F_SETOWN, pid) != 0 || fcntl(event->get(), F_SETSIG, signal) != 0 ||
       fcntl(event->get(), F_SETFL, O_ASYNC) != 0)) {
    return Errno{};
  }
  return event;
}

std::string explain_breakpoint_failure(Errno error) {
  switch (error.code) {
    case ENOSPC:
      return "its threads have no hardware breakpoint to spare; end the debugger or the other "
             "probe that holds some, or give fewer probes";
    case ENOENT:
    case ENODEV:
    case ENOSYS:
    case EOPNOTSUPP:
      return "this machine gives no hardware breakpoints, as some sandboxes and virtual machines "
             "do not; `hotstack record --include FUNC` shows the callers of a function that takes "
             "time";
    case EINVAL:
      return "the kernel takes no breakpoint at that address; check it in /proc/PID/maps";
    case ENOMEM:
      return explain_perf_failure(error) + "; raise that (ulimit -l), or run as root";
    case EMFILE:
      return "a probe needs a descriptor for each thread and CPU; raise the limit on open files "
             "(ulimit -Hn), or name single threads by their ids";
    default:
      if (!error.refused()) return explain_perf_failure(error);
  }
  return explain_perf_failure(error) +
         (filtered_calls().perf_event_open
              ? "; run hotstack on the host, or in a container with --cap-add PERFMON"
              : "; run as root, or as the process's user after: sysctl "
                "kernel.perf_event_paranoid=2");
}

}  // namespace hotstack
