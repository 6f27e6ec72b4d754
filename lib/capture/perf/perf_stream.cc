#include "capture/perf/perf_stream.h"

#include <fmt/format.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>

#include "arch/byte_reader.h"
#include "arch/kernel_interface.h"
#include "arch/syscall_name.h"
#include "capture/perf/perf_record.h"
#include "os/parse.h"
#include "os/seccomp.h"

namespace hotstack {
namespace {

constexpr uint32_t kStackAtFaults = 16 << 10;
constexpr uint32_t kStackAtCalls = 768;

perf_event_attr software_event(uint64_t counter, uint64_t period) {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = counter;
  attributes.sample_period = period;
  return attributes;
}

std::optional<int> forbidding_paranoia(Errno error) {
  const std::string text = read_file("/proc/sys/kernel/perf_event_paranoid").value_or("");
  const int level = parse_integer<int>(trim(text)).value_or(0);
  return error.code == EACCES && level > 2 ? std::optional(level) : std::nullopt;
}

}  // namespace

Result<std::unique_ptr<PerfStream>> PerfStream::on_timer(pid_t tid, Nanos period,
                                                         uint32_t stack_size) {
  return open(tid, software_event(PERF_COUNT_SW_CPU_CLOCK, period.count()), stack_size);
}

Result<std::unique_ptr<PerfStream>> PerfStream::on_faults(pid_t tid, uint64_t every) {
  return open(tid, software_event(PERF_COUNT_SW_PAGE_FAULTS, every), kStackAtFaults);
}

Result<std::unique_ptr<PerfStream>> PerfStream::on_context_switches(pid_t tid) {
  auto stream = open(tid, software_event(PERF_COUNT_SW_CONTEXT_SWITCHES, 1), 0);
  if (stream && !(*stream)->sees_kernel()) return Errno{EACCES};
  return stream;
}

Result<std::unique_ptr<PerfStream>> PerfStream::on_call_ends(pid_t tid, const std::string& filter) {
  return on_tracepoint(tid, end_of_call(), filter, kStackAtCalls);
}

Result<std::unique_ptr<PerfStream>> PerfStream::on_first_call_ends(pid_t tid,
                                                                   const std::string& filter,
                                                                   int most) {
  return on_tracepoint(tid, end_of_call(), filter, kStackAtFaults, -1, most);
}

Result<std::unique_ptr<PerfStream>> PerfStream::on_descendants(pid_t tid, int cpu,
                                                               const Tracepoint& tracepoint,
                                                               const std::string& filter) {
  return on_tracepoint(tid, tracepoint, filter, kStackAtCalls, cpu);
}

Result<std::unique_ptr<PerfStream>> PerfStream::on_paths_of(pid_t tid, const std::string& syscall) {
  const Tracepoint tracepoint("syscalls/sys_enter_" + syscall);
  const auto offset = tracepoint.text_field();
  if (!offset) return Errno{ENOTSUP};
  auto stream = on_entry_tracepoint(tid, tracepoint);
  if (stream) (*stream)->text_field_ = *offset;
  return stream;
}

Result<std::unique_ptr<PerfStream>> PerfStream::on_call_starts(pid_t tid) {
  static const Tracepoint tracepoint("raw_syscalls/sys_enter");
  return on_entry_tracepoint(tid, tracepoint);
}

Result<std::unique_ptr<PerfStream>> PerfStream::on_entry_tracepoint(pid_t tid,
                                                                    const Tracepoint& tracepoint) {
  auto stream = on_tracepoint(tid, tracepoint, "", 0);
  if (stream) (*stream)->at_call_starts_ = true;
  return stream;
}

// The kernel lets an event be inherited only if it is bound to one CPU.
Result<std::unique_ptr<PerfStream>> PerfStream::on_tracepoint(pid_t tid,
                                                              const Tracepoint& tracepoint,
                                                              const std::string& filter,
                                                              uint32_t stack_size, int cpu,
                                                              int most) {
  constexpr size_t kRecordsKept = 11;
  if (!tracepoint.id()) return Errno{ENOTSUP};
  perf_event_attr attributes = software_event(*tracepoint.id(), 1);
  attributes.type = PERF_TYPE_TRACEPOINT;
  attributes.sample_type = PERF_SAMPLE_RAW | PERF_SAMPLE_TID;
  attributes.inherit = cpu >= 0;
  attributes.disabled = 1;
  auto stream = open(tid, attributes, stack_size, kRecordsKept, cpu);
  if (!stream) return stream;
  const int event = (*stream)->event_.get();
  if ((!filter.empty() && ioctl(event, PERF_EVENT_IOC_SET_FILTER, filter.c_str()) != 0) ||
      ioctl(event, most > 0 ? PERF_EVENT_IOC_REFRESH : PERF_EVENT_IOC_ENABLE, most) != 0) {
    return Errno{};
  }
  return stream;
}

Result<std::unique_ptr<PerfStream>> PerfStream::on_writes(pid_t tid, Address address, int most) {
  perf_event_attr attributes = software_event(0, 1);
  attributes.type = PERF_TYPE_BREAKPOINT;
  attributes.bp_type = HW_BREAKPOINT_W;
  attributes.bp_addr = address.value;
  attributes.bp_len = HW_BREAKPOINT_LEN_1;
  attributes.disabled = 1;
  auto stream = open(tid, attributes, kStackAtFaults);
  if (stream && ioctl((*stream)->event_.get(), PERF_EVENT_IOC_REFRESH, most) != 0) return Errno{};
  return stream;
}

Result<std::unique_ptr<PerfStream>> PerfStream::open(pid_t tid, perf_event_attr attributes,
                                                     uint32_t stack_size, size_t records, int cpu) {
  attributes.size = sizeof attributes;
  if (stack_size > 0 && attributes.sample_type == 0) {
    attributes.sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN;
  }
  attributes.sample_type |= PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER;
  if (stack_size > 0) attributes.sample_type |= PERF_SAMPLE_STACK_USER;
  // With this, and a ring that we cannot write to, the newest record is always at the head.
  attributes.write_backward = 1;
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
    return Fd(syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC));
  };
  if (filtered_calls().perf_event_open) return Errno{EPERM};
  std::unique_ptr<PerfStream> stream(new PerfStream);
  stream->event_ = open_event();
  if (!stream->event_ && Errno{}.refused()) {
    attributes.exclude_kernel = attributes.exclude_callchain_kernel = 1;
    stream->event_ = open_event();
  }
  if (!stream->event_) return Errno{};

  // Room for the newest records, and for one that is being written.
  const size_t largest_record = std::min<size_t>(stack_size + 2048, UINT16_MAX);
  stream->records_size_ = std::max(std::bit_ceil(records * largest_record), page_size());
  void* ring = mmap(nullptr, page_size() + stream->records_size_, PROT_READ, MAP_SHARED,
                    stream->event_.get(), 0);
  if (ring == MAP_FAILED) return Errno{ENOMEM};
  stream->ring_ = static_cast<char*>(ring);
  stream->sample_type_ = attributes.sample_type;
  stream->sees_kernel_ = attributes.exclude_kernel == 0;
  return stream;
}

// The fields come in the order that perf_event_open(2) gives for PERF_RECORD_SAMPLE.
Snapshot PerfStream::parse(std::string_view record, Extras& extras) const {
  const bool has_stacks = (sample_type_ & PERF_SAMPLE_CALLCHAIN) != 0;
  Snapshot snapshot{.source = Snapshot::Source::perf, .lack = StackEnd::not_stopped};
  if ((sample_type_ & PERF_SAMPLE_TID) != 0) extras.pid = static_cast<pid_t>(take_number(record));
  snapshot.taken = Instant(Nanos(take_number(record)));
  if (has_stacks) extras.address = {take_number(record)};
  if (has_stacks) extras.count = take_number(record);
  for (uint64_t count = has_stacks ? take_number(record) : 0; count > 0 && !record.empty();
       --count) {
    const uint64_t address = take_number(record);
    if (address < PERF_CONTEXT_MAX) snapshot.kernel_addresses.push_back(address);
  }
  if ((sample_type_ & PERF_SAMPLE_RAW) != 0) {
    constexpr size_t kCallNumberAt = 8;  // after what every tracepoint has
    const std::string_view raw = slice(record, sizeof(uint32_t), ByteReader(record).u32());
    record = slice(record, sizeof(uint32_t) + raw.size());
    snapshot.call.syscall = syscall_name(ByteReader(raw, kCallNumberAt).read<int>());
    std::string_view text = text_field_ != 0 ? slice(raw, ByteReader(raw, text_field_).u16()) : "";
    extras.text = take_until(text, '\0');
    extras.record = raw;
  }
  read_user_side(record, snapshot);
  const bool of_call = !snapshot.call.syscall.empty();
  if (at_call_starts_) {
    snapshot.registers = inside_call(snapshot.registers);
  } else if (of_call || (has_stacks && snapshot.kernel_addresses.empty())) {
    snapshot.registers = at_end_of_call(snapshot.registers);
  }
  if (of_call) snapshot.call.arguments = arguments_of(snapshot.registers);
  return snapshot;
}

void read_user_side(std::string_view record, Snapshot& snapshot) {
  const uint64_t abi = take_number(record);
  std::array<uint64_t, kPerfRegisterCount> values{};
  if (abi != PERF_SAMPLE_REGS_ABI_NONE) {
    for (uint64_t& value : values) value = take_number(record);
  }
  const Registers registers = registers_of(values);
  if (abi != PERF_SAMPLE_REGS_ABI_64 || registers.pc() == Address{}) {
    snapshot.lack = abi == PERF_SAMPLE_REGS_ABI_32 ? StackEnd::unreadable : StackEnd::kernel_only;
    return;
  }
  snapshot.registers = registers;
  const uint64_t room = take_number(record);
  const std::string_view stack = record.substr(0, room);
  record.remove_prefix(stack.size());
  snapshot.memory = CopiedMemory(registers.sp(), stack.substr(0, take_number(record)));
}

PerfStream::~PerfStream() {
  if (ring_ != nullptr) munmap(ring_, page_size() + records_size_);
}

std::string PerfStream::copy_out(uint64_t position, size_t size) const {
  const std::string_view records(ring_ + page_size(), records_size_);
  std::string bytes(records.substr(position % records_size_, size));
  return bytes.append(records.substr(0, size - bytes.size()));
}

uint64_t PerfStream::head() const {
  auto* control = reinterpret_cast<perf_event_mmap_page*>(ring_);
  return std::atomic_ref(control->data_head).load(std::memory_order_acquire);
}

// Empty if there is none, or if the kernel keeps overwriting it.
std::string PerfStream::newest_record() const {
  constexpr int kMostTries = 4;
  // The kernel also writes a short record when it throttles an event, and when it stops doing so.
  constexpr uint64_t kMostSkipped = 256;
  for (int tries = 0; tries < kMostTries; ++tries) {
    const uint64_t start = head();
    std::string record;
    perf_event_header header{};
    // The head counts down from zero.
    for (uint64_t at = start; at != 0 && at - start < kMostSkipped; at += header.size) {
      std::memcpy(&header, copy_out(at, sizeof header).data(), sizeof header);
      if (header.size < sizeof header) break;
      if (header.type != PERF_RECORD_SAMPLE) continue;
      record = copy_out(at + sizeof header, header.size - sizeof header);
      break;
    }
    std::atomic_thread_fence(std::memory_order_acquire);
    if (head() == start) return record;
  }
  return {};
}

std::optional<Snapshot> PerfStream::newest() const {
  const std::string record = newest_record();
  if (record.empty()) return std::nullopt;
  Extras unused;
  return parse(record, unused);
}

bool PerfStream::ended() const {
  pollfd event{.fd = event_.get()};
  return poll(&event, 1, 0) > 0 && (event.revents & POLLHUP) != 0;
}

std::optional<Snapshot> PerfStream::take() {
  const uint64_t at = head();
  if (std::exchange(taken_at_, at) == at) return std::nullopt;
  const std::string record = newest_record();
  if (record.empty()) return std::nullopt;
  return parse(record, extras_);
}

std::vector<PerfStream::TracedCall> PerfStream::take_all() {
  // The kernel drops what comes meanwhile, and so overwrites nothing that is being read.
  if (head() == taken_at_) return {};
  ioctl(event_.get(), PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
  const uint64_t start = head();
  // One that was being written before the pause may have taken the place of the oldest.
  const uint64_t size =
      std::min<uint64_t>(std::exchange(taken_at_, start) - start, records_size_ * 7 / 8);
  const std::string records = copy_out(start, size);
  ioctl(event_.get(), PERF_EVENT_IOC_PAUSE_OUTPUT, 0);

  std::vector<TracedCall> snapshots;
  perf_event_header header{};
  for (std::string_view rest = records; rest.size() >= sizeof header;
       rest.remove_prefix(header.size)) {
    std::memcpy(&header, rest.data(), sizeof header);
    if (header.size < sizeof header || header.size > rest.size()) break;
    if (header.type != PERF_RECORD_SAMPLE) continue;
    Snapshot snapshot = parse(rest.substr(sizeof header, header.size - sizeof header), extras_);
    snapshots.push_back({std::move(snapshot), extras_.text, extras_.pid, extras_.record});
  }
  std::ranges::reverse(snapshots);
  return snapshots;
}

uint64_t PerfStream::read_count() const {
  uint64_t count = 0;
  return read(event_.get(), &count, sizeof count) == sizeof count ? count : 0;
}

void PerfStream::set_period(Nanos period) const {
  uint64_t nanoseconds = period.count();
  ioctl(event_.get(), PERF_EVENT_IOC_PERIOD, &nanoseconds);
}

std::set<int> cpus_for_rings() {
  constexpr int kMostCpus = 8192;
  std::set<int> cpus;
  const std::string online = read_file("/sys/devices/system/cpu/online").value_or("");
  for (std::string_view rest = trim(online); !rest.empty();) {
    std::string_view range = take_until(rest, ',');
    const int first = parse_integer<int>(take_until(range, '-')).value_or(0);
    const int last = std::min(parse_integer<int>(range).value_or(first), kMostCpus);
    for (int cpu = first; cpu <= last; ++cpu) cpus.insert(cpu);
  }
  const long assumed = cpus.empty() ? sysconf(_SC_NPROCESSORS_CONF) : 0;
  cpu_set_t own{};
  sched_getaffinity(0, sizeof own, &own);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (cpu < assumed || CPU_ISSET(cpu, &own)) cpus.insert(cpu);
  }
  return cpus;
}

std::string explain_perf_failure(Errno error) {
  if (error.code == ENOMEM) return "perf events need more locked memory than is allowed";
  if (!error.refused()) return "perf events are not available (" + error.text() + ")";
  if (filtered_calls().perf_event_open) return "perf events are not allowed by a seccomp filter";
  if (const auto level = forbidding_paranoia(error)) {
    return fmt::format("perf events are not allowed, as kernel.perf_event_paranoid is {}", *level);
  }
  return "perf events are not allowed here";
}

Errno try_perf_events() {
  const auto stream = PerfStream::on_timer(gettid(), std::chrono::seconds(1), 0);
  return stream ? Errno{0} : stream.error();
}

}  // namespace hotstack
