#include "record/protocol/outbox.h"

#include <sys/socket.h>

#include <utility>

#include "record/protocol/wire.h"

namespace hotstack {

void Outbox::send(const Message& message) {
  const std::lock_guard lock(mutex_);
  append_message(message, queued_);
}

void Outbox::report(const WalkEvent& event) {
  std::visit([this](const auto& content) { send(content); }, event);
}

std::string Outbox::take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(queued_, {});
}

size_t Outbox::flush(const Fd& socket) {
  for (;;) {
    if (written_ == writing_.size()) {
      writing_.clear();
      written_ = 0;
      const std::lock_guard lock(mutex_);
      writing_.swap(queued_);
      if (writing_.empty()) return 0;
    }
    const ssize_t count = ::send(socket.get(), writing_.data() + written_,
                                 writing_.size() - written_, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count <= 0) break;
    written_ += count;
  }
  const std::lock_guard lock(mutex_);
  return writing_.size() - written_ + queued_.size();
}

}  // namespace hotstack
