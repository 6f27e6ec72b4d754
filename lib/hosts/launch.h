#pragma once

#include <poll.h>
#include <sys/types.h>

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "hosts/envelope.h"
#include "os/clock.h"
#include "os/fd.h"

namespace hotstack {

// What one hotstack on some host has sent so far. It is untrusted.
struct Answer {
  std::vector<std::string> names;  // the host's own first, then any that a launcher may know it by
  std::string identity;            // equal for two that see the same processes
  std::optional<LetterKind> kind;  // once it is complete
  std::string bytes;
  bool damaged = false;
  uint32_t lines = 0;
};

// The hello of this host.
std::string own_hello();

// One run of a launcher. It has a session of its own, so it cannot prompt, and ends with this.
class Launch {
 public:
  // `launcher` is shell text, and `arguments` follow it as they are. Throws if it cannot start.
  Launch(const std::string& launcher, const std::vector<std::string>& arguments);
  Launch(const Launch&) = delete;
  ~Launch();

  // Call `pump` when one of these can be read, and now and then in any case.
  std::array<pollfd, 2> watched() const;
  void pump();
  // Asks the launcher to end, and kills it if it does not.
  void stop();

  // As a shell gives it, once the launcher has exited and its output is read.
  std::optional<int> status() const { return status_; }
  // When the latest line of an answer came, or else the start.
  Instant last_heard() const { return last_heard_; }
  std::map<uint64_t, Answer>& answers() { return answers_; }
  // The first and the last few lines that the launcher printed besides.
  const std::deque<std::string>& remarks() const { return remarks_; }

 private:
  struct Stream {
    Fd fd;
    std::string line;
  };

  bool read_some(Stream& stream);
  void remark(std::string_view line);
  void take(const Envelope& envelope);

  pid_t pid_ = 0;
  Stream out_;
  Stream err_;
  EnvelopeScanner scanner_;
  std::map<uint64_t, Answer> answers_;
  size_t received_ = 0;
  std::deque<std::string> remarks_;
  Instant last_heard_ = Clock::now();
  Instant kill_at_ = Instant::max();
  std::optional<int> status_;
};

}  // namespace hotstack
