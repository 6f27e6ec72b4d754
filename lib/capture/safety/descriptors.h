// What a process's descriptors lead to, as far as it decides whether a transfer can be cut short.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "os/proc/proc_dir.h"

namespace hotstack {

struct Descriptor {
  enum class Kind : uint8_t {
    other,  // or not open
    file,
    pipe,
    stream_socket,
    other_socket,
    terminal,   // or any other device that takes a stream of bytes
    generator,  // /dev/zero, /dev/urandom and their like
  };

  Kind kind = Kind::other;
  bool blocking = true;
  bool writable = false;
  bool may_be_unix_stream = false;  // before Linux 5.15, that is an `other_socket`

  bool is_socket() const { return kind == Kind::stream_socket || kind == Kind::other_socket; }
  // A write to it can wait for room after it has taken some of the bytes.
  bool is_blocking_stream() const {
    return blocking && (is_socket() || kind == Kind::pipe || kind == Kind::terminal);
  }
};

// It asks no filesystem's server.
Descriptor describe_descriptor(const ProcDir& process, pid_t tid, int fd);
// It goes through all Unix sockets.
bool is_listed_as_unix_stream(const ProcDir& process, pid_t tid, int fd);

struct DescriptorKinds {
  bool blocking_output = false;  // a blocking stream that is open for writing
  bool blocking_socket = false;
  bool nonblocking_socket = false;
  bool generator = false;
};

// Where there are too many to look at each, the rest count as blocking sockets.
DescriptorKinds survey_descriptors(const ProcDir& process, pid_t tid);

}  // namespace hotstack
