#include "record/sampler/thread_identity.h"

namespace hotstack {

void ThreadIdentity::set_name(const std::string& name) {
  if (index_ && name == name_) return;
  name_ = name;
  runtime_name_.clear();
  if (!index_) {
    if (process_.in_pid_namespace) inner_tid_ = files_.status().value_or(ProcStatus{}).inner_id();
    index_ = process_.all.numbering.add_thread();
  }
  send();
}

void ThreadIdentity::set_runtime_name(const std::string& name) {
  if (name.empty() || name == runtime_name_) return;
  runtime_name_ = name;
  send();
}

void ThreadIdentity::send() const {
  process_.send(message::ThreadSeen{*index_, process_.index, files_.tid(), inner_tid_,
                                    runtime_name_.empty() ? name_ : runtime_name_});
}

}  // namespace hotstack
