// Names the frames of one thread. node gives each thread that runs JavaScript a heap of its own.
#pragma once

#include <map>
#include <unordered_map>

#include "runtimes/node/code.h"

namespace hotstack::nodejs {

// A frame of V8's, as far as it is built. Slots that it lacks are 0.
struct Slots {
  Tagged context = 0;  // or a marker
  Tagged function = 0;
  Tagged bytecode = 0;
  Tagged bytecode_offset = 0;
};

class Isolate {
 public:
  Isolate(RuntimeHost& host, const Layout& layout)
      : host_(host), heap_(host.memory(), layout), functions_(heap_) {}

  const Heap& heap() const { return heap_; }
  // What was read before is checked again, once for each sample.
  void begin_sample();

  // The SharedFunctionInfo of a JSFunction, unchecked.
  Tagged shared_of(Tagged function) const;

  // The pointers hold until the next call.
  MachineCode* code_at(Address address, Tagged function);
  // `function` is a JSFunction that runs it.
  Bytecode* bytecode_at(Tagged bytecode, Tagged function);

  PlaceId place_in(MachineCode& code, CodeAddress address);
  PlaceId place_in(Bytecode& bytecode, std::optional<int32_t> offset);
  // Of a frame whose code is not known. Nothing vouches for that but the JSFunction, whose memory
  // may have been reused unless the frame is `recent`.
  std::optional<Function> function_of(const Slots& slots, bool recent);

  Address address;             // null until a sample has shown it
  std::optional<HeapUse> use;  // as it was last read
  int failures = 0;            // samples in a row that could not be named

 private:
  bool holds(Remembered& remembered) const;

  RuntimeHost& host_;
  const Heap heap_;
  Functions functions_;
  uint64_t sample_ = 0;
  std::map<Address, MachineCode> code_;  // by its end
  std::unordered_map<Tagged, Bytecode> bytecode_;
};

}  // namespace hotstack::nodejs
