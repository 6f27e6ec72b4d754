#include "capture/perf_stream.h"

#include <fmt/format.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>

#include "os/parse.h"
#include "os/seccomp.h"

namespace hotstack {
namespace {

constexpr Nanos kFirstPeriod = std::chrono::microseconds(200);
constexpr uint32_t kStackAtFaults = 16 << 10;

uint64_t take_number(std::string_view& record) {
  uint64_t number = 0;
  record.remove_prefix(record.copy(reinterpret_cast<char*>(&number), sizeof number));
  return number;
}

// The fields come in the order that perf_event_open(2) gives for PERF_RECORD_SAMPLE.
Snapshot parse_sample(std::string_view record) {
  Snapshot snapshot{.source = Snapshot::Source::perf, .lack = StackEnd::not_stopped};
  snapshot.taken = Instant(Nanos(take_number(record)));
  for (uint64_t count = take_number(record); count > 0 && !record.empty(); --count) {
    const uint64_t address = take_number(record);
    if (address < PERF_CONTEXT_MAX) snapshot.kernel_addresses.push_back(address);
  }
  const uint64_t abi = take_number(record);
  std::array<uint64_t, kPerfRegisterCount> values{};
  if (abi != PERF_SAMPLE_REGS_ABI_NONE) {
    for (uint64_t& value : values) value = take_number(record);
  }
  const Registers registers = registers_of(values);
  if (abi != PERF_SAMPLE_REGS_ABI_64 || registers.pc() == Address{}) {
    snapshot.lack = abi == PERF_SAMPLE_REGS_ABI_32 ? StackEnd::unreadable : StackEnd::kernel_only;
    return snapshot;
  }
  snapshot.registers = registers;
  const uint64_t room = take_number(record);
  const std::string_view stack = record.substr(0, room);
  record.remove_prefix(stack.size());
  snapshot.memory = CopiedMemory(registers.sp(), stack.substr(0, take_number(record)));
  return snapshot;
}

}  // namespace

Result<std::unique_ptr<PerfStream>> PerfStream::open(pid_t tid, Nanos period, uint32_t stack_size) {
  auto stream = open_counter(tid, PERF_COUNT_SW_CPU_CLOCK, std::min(period, kFirstPeriod).count(),
                             stack_size);
  if (stream) (*stream)->later_period_ = period;
  return stream;
}

Result<std::unique_ptr<PerfStream>> PerfStream::open_on_faults(pid_t tid, uint64_t every) {
  return open_counter(tid, PERF_COUNT_SW_PAGE_FAULTS, every, kStackAtFaults);
}

Result<std::unique_ptr<PerfStream>> PerfStream::open_counter(pid_t tid, uint64_t counter,
                                                             uint64_t period, uint32_t stack_size) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = counter;
  attributes.sample_period = period;
  attributes.sample_type =
      PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.sample_regs_user = kPerfRegisterMask;
  attributes.sample_stack_user = stack_size;
  attributes.exclude_callchain_user = 1;
  attributes.exclude_hv = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  // Nobody waits on the event, and each wake-up would cost the thread one more interrupt.
  attributes.watermark = 1;
  attributes.wakeup_watermark = UINT32_MAX;
  const auto open_event = [&] {
    return Fd(syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC));
  };
  if (filtered_calls().perf_event_open) return Errno{EPERM};
  std::unique_ptr<PerfStream> stream(new PerfStream);
  stream->event_ = open_event();
  if (!stream->event_ && Errno{}.refused()) {
    attributes.exclude_kernel = attributes.exclude_callchain_kernel = 1;
    stream->event_ = open_event();
  }
  if (!stream->event_) return Errno{};

  stream->records_size_ = std::bit_ceil(4 * size_t{stack_size} + 1024);
  void* ring = mmap(nullptr, kPageSize + stream->records_size_, PROT_READ | PROT_WRITE, MAP_SHARED,
                    stream->event_.get(), 0);
  if (ring == MAP_FAILED) return Errno{ENOMEM};
  stream->ring_ = static_cast<char*>(ring);
  stream->stack_size_ = stack_size;
  stream->sees_kernel_ = attributes.exclude_kernel == 0;
  return stream;
}

PerfStream::~PerfStream() {
  if (ring_ != nullptr) munmap(ring_, kPageSize + records_size_);
}

std::string PerfStream::copy_out(uint64_t position, size_t size) const {
  const std::string_view records(ring_ + kPageSize, records_size_);
  std::string bytes(records.substr(position % records_size_, size));
  return bytes.append(records.substr(0, size - bytes.size()));
}

std::optional<Snapshot> PerfStream::take() {
  auto* control = reinterpret_cast<perf_event_mmap_page*>(ring_);
  const uint64_t head = std::atomic_ref(control->data_head).load(std::memory_order_acquire);
  uint64_t newest_at = 0;
  size_t newest_size = 0;
  perf_event_header header{};
  for (uint64_t at = control->data_tail; at < head; at += header.size) {
    std::memcpy(&header, copy_out(at, sizeof header).data(), sizeof header);
    if (header.size < sizeof header) break;
    if (header.type != PERF_RECORD_SAMPLE) continue;
    newest_at = at + sizeof header;
    newest_size = header.size - sizeof header;
  }
  std::optional<Snapshot> snapshot;
  if (newest_size > 0) snapshot = parse_sample(copy_out(newest_at, newest_size));
  std::atomic_ref(control->data_tail).store(head, std::memory_order_release);

  if (snapshot && later_period_) {
    uint64_t period = std::exchange(later_period_, std::nullopt)->count();
    ioctl(event_.get(), PERF_EVENT_IOC_PERIOD, &period);
  }
  return snapshot;
}

std::string explain_perf_failure(Errno error) {
  if (error.code == ENOMEM) {
    return "perf events need more locked memory than is allowed; raise `ulimit -l`";
  }
  if (!error.refused()) return "perf events are not available (" + error.text() + ")";
  const std::string text = read_file("/proc/sys/kernel/perf_event_paranoid").value_or("");
  const int level = parse_integer<int>(trim(text)).value_or(0);
  if (error.code == EACCES && level > 2) {
    return fmt::format(
        "perf events are not allowed, as kernel.perf_event_paranoid is {}; run as root, or: sudo "
        "sysctl kernel.perf_event_paranoid=2",
        level);
  }
  return "perf events are not allowed here; run as root, and in a container add `--cap-add "
         "PERFMON` or use `docker exec --privileged`";
}

}  // namespace hotstack
