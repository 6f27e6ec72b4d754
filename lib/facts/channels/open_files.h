#pragma once

#include <map>
#include <string>
#include <vector>

#include "facts/channels/sockets.h"
#include "profile/channel.h"

namespace hotstack {

// One descriptor of a process, from census to census.
struct OpenFile {
  Channel channel;  // but for `watched` and `far`
  std::string link;
  Instant first_seen;
  bool inherited = false;  // the first census had it
  bool readable = false;
  bool writable = false;
  const Socket* socket = nullptr;  // in the latest census's table

  // For telling what has moved.
  std::string protocol;
  bool regular = false;
  uint64_t size = 0;
  uint64_t counter = 0;  // a file's position, or a connection's packets
  uint64_t first_counter = 0;
  Instant counted_from;
  Instant moved;
  Instant rewound;
};

// The descriptors of one process, and how they change. It opens none of them.
class OpenFiles {
 public:
  // With more descriptors than this, only the highest are read.
  static constexpr size_t kMost = 8192;

  void refresh(const ProcDir& process, pid_t tid, SocketTable& sockets);

  std::map<int, OpenFile>& all() { return files_; }
  // Fills in `files`, `piles` and the counts of connections.
  void summarize(DescriptorCensus& census) const;

 private:
  std::map<int, OpenFile> files_;
  Instant refreshed_{};
};

// The kind of what `link` in a process's folder leads to, and reads as `target`.
ObjectKind kind_of_link(const ProcDir& process, const std::string& link, std::string_view target);
// The number in `socket:[71]`.
uint64_t inode_in(std::string_view target);

// Sets for how long a timerfd or an eventfd has been ready and not read, as the channel's `still`.
void note_count(const ProcDir& process, pid_t tid, OpenFile& file);

}  // namespace hotstack
