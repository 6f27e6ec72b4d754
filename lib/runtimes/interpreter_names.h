#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtimes/interpreter_reading.h"
#include "runtimes/runtime.h"

namespace hotstack {

// All that a call's name and line follow from. What the words mean is up to the language.
struct CallSite {
  Address code;
  Address position;
  uint64_t detail = 0;

  auto operator<=>(const CallSite&) const = default;
};

// A call in an interpreted language that has not returned.
struct ScriptCall {
  CallSite site;
  // It is the outermost of those that one native call of the loop runs.
  bool enters_loop = false;

  bool operator==(const ScriptCall&) const = default;
};

// Reads one thread's calls. It is used on any thread, first while the target waits and then on what
// that has copied: so it never changes, and reads only through the Reading.
class CallReader {
 public:
  virtual ~CallReader() = default;

  // Innermost first; it may end once it has more than `most`. Nothing, if a check fails.
  // `registers` are the thread's own, and unknown if it has run on.
  virtual std::optional<std::vector<ScriptCall>> walk(Reading& reading, const Registers& registers,
                                                      size_t most) const = 0;
  // Nothing, if a check fails. A frame without a function is left out of the stack.
  virtual std::optional<Frame> name(Reading& reading, const CallSite& site) const = 0;
};

// Gives calls their places. No name is trusted from one sample to the next, since code may be freed
// and other code take its place. Each is read again: while the thread is held, unless it has been
// the same for some samples.
class SiteNamer {
 public:
  using Settled = std::vector<CallSite>;  // in order

  explicit SiteNamer(RuntimeHost& host) : host_(host) {}

  std::shared_ptr<const Settled> settled();
  // For a follower: has `reading` copy what must not wait.
  static void copy_unsettled(const CallReader& reader, std::span<const ScriptCall> calls,
                             const Settled& settled, Reading& reading);
  // One for each call, empty if that is left out. `copy` is of the same moment as `calls`. Nothing,
  // if a check fails.
  std::optional<std::vector<std::optional<PlaceId>>> name(const CallReader& reader,
                                                          std::span<const ScriptCall> calls,
                                                          const CopiedMemory& copy);

 private:
  struct Known {
    Frame frame;
    std::optional<PlaceId> place;
    std::vector<AddressRange> sources;  // what was read for it
    uint32_t sightings = 0;
    bool fickle = false;  // it has been freed or replaced

    bool is_settled() const;
  };

  // False if it cannot be read, or is not what it had settled on.
  bool catch_up(const CallReader& reader, const CallSite& site, Reading& reading);

  RuntimeHost& host_;
  std::map<CallSite, Known> known_;
  std::shared_ptr<const Settled> settled_;  // null when out of date
};

}  // namespace hotstack
