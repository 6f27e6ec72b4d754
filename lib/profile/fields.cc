#include "profile/fields.h"

namespace hotstack {

std::string saved_name(FrameKind kind) {
  std::string word;
  for (auto letters = static_cast<uint64_t>(kind); letters != 0; letters >>= 8) {
    word.insert(word.begin(), static_cast<char>(letters));
  }
  return word.empty() ? "native" : word;
}

// No switch has a default, so that the compiler points out a value without a word.

std::string_view saved_name(StackEnd end) {
  switch (end) {
    case StackEnd::root:
      return "root";
    case StackEnd::kernel_only:
      return "kernel_only";
    case StackEnd::max_depth:
      return "max_depth";
    case StackEnd::no_unwind_info:
      return "no_unwind_info";
    case StackEnd::unknown_code:
      return "unknown_code";
    case StackEnd::unreadable:
      return "unreadable";
    case StackEnd::damaged:
      return "damaged";
    case StackEnd::in_kernel:
      return "in_kernel";
    case StackEnd::not_stopped:
      return "not_stopped";
    case StackEnd::refused:
      return "refused";
    case StackEnd::blocked:
      return "blocked";
    case StackEnd::unknown:
      return "unknown";
  }
  return {};
}

std::string_view saved_name(ThreadState state) {
  switch (state) {
    case ThreadState::running:
      return "running";
    case ThreadState::sleeping:
      return "sleeping";
    case ThreadState::uninterruptible:
      return "uninterruptible";
    case ThreadState::stopped:
      return "stopped";
    case ThreadState::traced:
      return "traced";
    case ThreadState::frozen:
      return "frozen";
    case ThreadState::unknown:
      return "unknown";
  }
  return {};
}

std::string_view saved_name(Resource resource) {
  switch (resource) {
    case Resource::open_files:
      return "open_files";
    case Resource::threads:
      return "threads";
    case Resource::memory:
      return "memory";
    case Resource::address_space:
      return "address_space";
    case Resource::cpu:
      return "cpu";
  }
  return {};
}

std::string_view saved_name(ObjectKind kind) {
  switch (kind) {
    case ObjectKind::file:
      return "file";
    case ObjectKind::pipe:
      return "pipe";
    case ObjectKind::socket:
      return "socket";
    case ObjectKind::terminal:
      return "terminal";
    case ObjectKind::other:
      return "other";
  }
  return {};
}

std::string_view saved_name(ForkWait wait) {
  switch (wait) {
    case ForkWait::vfork:
      return "vfork";
    case ForkWait::exec_pipe:
      return "exec_pipe";
    case ForkWait::other:
      return "other";
  }
  return {};
}

std::string_view saved_name(PeerSearch search) {
  switch (search) {
    case PeerSearch::unsought:
      return "unsought";
    case PeerSearch::found:
      return "found";
    case PeerSearch::remote:
      return "remote";
    case PeerSearch::hidden:
      return "hidden";
  }
  return {};
}

std::string_view saved_name(SocketRole role) {
  switch (role) {
    case SocketRole::plain:
      return "plain";
    case SocketRole::listener:
      return "listener";
    case SocketRole::accepted:
      return "accepted";
    case SocketRole::client:
      return "client";
    case SocketRole::connecting:
      return "connecting";
  }
  return {};
}

std::string_view saved_name(Awaited kind) {
  switch (kind) {
    case Awaited::nothing:
      return "nothing";
    case Awaited::lock:
      return "lock";
    case Awaited::condition:
      return "condition";
    case Awaited::end:
      return "end";
    case Awaited::descriptor:
      return "descriptor";
    case Awaited::timer:
      return "timer";
    case Awaited::child:
      return "child";
  }
  return {};
}

std::string_view saved_name(Speaker speaker) {
  switch (speaker) {
    case Speaker::unknown:
      return "unknown";
    case Speaker::self:
      return "self";
    case Speaker::peer:
      return "peer";
    case Speaker::only_self:
      return "only_self";
  }
  return {};
}

}  // namespace hotstack
