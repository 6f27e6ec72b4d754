#include "capture/ptrace/cut_call.h"

#include <sys/ptrace.h>

#include <algorithm>
#include <utility>

namespace hotstack {

void CutCall::begin_part() {
  const CallPart& part = rest_[parts_made_];
  write_registers(tid_, calling(cut_.user, part.number.value_or(cut_.syscall), part.arguments));
  entered_ = false;
  ptrace(PTRACE_SYSCALL, tid_, nullptr, nullptr);
}

bool CutCall::go_on() {
  if (!std::exchange(entered_, true)) {
    ptrace(PTRACE_SYSCALL, tid_, nullptr, nullptr);
    return true;
  }
  const std::optional<StoppedThread> made = read_registers(tid_);
  const uint64_t result = made ? std::max<int64_t>(made->result, 0) : 0;
  done_ += static_cast<int64_t>(result);
  if (result != rest_[parts_made_].size || ++parts_made_ == rest_.size()) return false;
  begin_part();
  return true;
}

void CutCall::end() { write_registers(tid_, with_result(cut_.user, done_)); }

}  // namespace hotstack
