#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtimes/interpreter_frames.h"
#include "runtimes/python/code.h"
#include "runtimes/python/frames.h"

namespace hotstack::python {

// In address order: the code objects that have been the same for some samples.
using Settled = std::vector<Address>;

// The code objects of `calls` that must be read while their thread is held: once it runs on, they
// may be freed, and others take their place.
std::vector<Address> unsettled_codes(std::span<const Call> calls, const Settled& settled);

// Gives calls their function, file and line. No name is trusted from one sample to the next: the
// code object is read each time, and only the moment of that reading depends on its history.
class CallNamer {
 public:
  CallNamer(RuntimeHost& host, const Layout& layout) : host_(host), layout_(layout) {}

  std::shared_ptr<const Settled> settled();
  // `copy` is of the same moment as `calls`. Nothing, if a check fails.
  std::optional<std::vector<NamedCall>> name(std::span<const Call> calls, const CopiedMemory& copy);

 private:
  struct Known {
    Code code;
    uint32_t sightings = 0;
    bool replaced = false;  // its address has held another
    std::map<uint64_t, PlaceId> places;
  };

  bool is_settled(const Known& known) const;
  bool catch_up(std::span<const Call> calls, const CopiedMemory& copy);
  // False if another code object was there before.
  bool remember(Address address, Code code);

  RuntimeHost& host_;
  const Layout layout_;
  std::map<Address, Known> known_;
  size_t known_bytes_ = 0;
  bool reuse_seen_ = false;
  std::shared_ptr<const Settled> settled_;  // null when out of date
};

}  // namespace hotstack::python
