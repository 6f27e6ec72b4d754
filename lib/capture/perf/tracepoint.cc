#include "capture/perf/tracepoint.h"

#include <linux/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/byte_reader.h"
#include "os/fd.h"
#include "os/keyed_text.h"

namespace hotstack {
namespace {

// Only tracefs tells. Where that is not mounted, a mount that is attached nowhere will do, unless a
// seccomp filter might answer those calls by killing us.
std::string format_of_tracepoint(const std::string& name) {
  const std::string path = "events/" + name + "/format";
  auto file = Fd::open("/sys/kernel/tracing/" + path);
  if (!file && prctl(PR_GET_SECCOMP) == 0) {
    const Fd context(syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC));
    syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0);
    const Fd mount(syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY));
    file = Fd::open_at(mount.get(), path.c_str());
  }
  return file ? read_all(file->get()).value_or("") : "";
}

// A line reads `field:__u8 daddr[4]; offset:36; size:4; signed:0;`, with tabs.
std::optional<size_t> take_attribute(std::string_view& line) {
  take_until(line, ':');
  return parse_integer<size_t>(take_until(line, ';'));
}

}  // namespace

Tracepoint::Tracepoint(const std::string& name)
    : format_(format_of_tracepoint(name)), id_(number_after(format_, "ID:")) {}

bool Tracepoint::has_made(std::string_view record) const { return id_ == ByteReader(record).u16(); }

std::string_view Tracepoint::field(std::string_view record, std::string_view name) const {
  for (std::string_view rest = format_; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    std::string_view declared = take_until(line, ';');
    declared.remove_prefix(declared.rfind(' ') + 1);
    if (take_until(declared, '[') != name) continue;
    const size_t offset = take_attribute(line).value_or(0);
    return slice(record, offset, take_attribute(line).value_or(0));
  }
  return {};
}

std::optional<size_t> Tracepoint::text_field() const {
  std::string_view line = line_after(format_, "\tfield:__data_loc char[]");
  return take_attribute(line);
}

const Tracepoint& end_of_call() {
  static const Tracepoint tracepoint("raw_syscalls/sys_exit");
  return tracepoint;
}

}  // namespace hotstack
