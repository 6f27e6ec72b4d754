#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "runtimes/go/goroutines.h"

namespace hotstack::go {

// Turns goroutines into tasks: their stacks, what they wait for, and who may hold that.
class Roll {
 public:
  Roll(RuntimeHost& host, std::shared_ptr<MappedModule> program)
      : host_(host), program_(std::move(program)) {}

  void call(const Layout& layout, TaskRoll& roll);

 private:
  struct WaitSign;
  struct Site {
    PlaceId place{};
    std::optional<FrameShape> shape;
    std::string function;
    const WaitSign* sign = nullptr;
  };
  struct StackFrame {
    Address code;        // inside its instruction
    uint64_t start = 0;  // in the copy of the stack
    uint64_t size = 0;   // with the arguments above it
  };
  struct Walked {
    SeenTask task;
    std::vector<StackFrame> frames;
    const WaitSign* sign = nullptr;
    Address creator;
  };

  Address start_of(Address code);
  bool takes_locks(Address code);
  bool mentions(const StackFrame& frame, std::string_view stack, AddressRange object);
  const Site& site_at(Address code);
  Walked walk(const Goroutine& goroutine, std::string_view stack);
  void name_channel(const GoChannel& channel, const Layout& layout, Walked& walked);
  template <class Visit>
  void for_each(const Layout& layout, const Visit& visit);
  void find_holders(const Layout& layout, std::vector<Walked>& waiters);
  const std::vector<Address>& variables_before(Address code);

  RuntimeHost& host_;
  const std::shared_ptr<MappedModule> program_;
  std::unordered_map<uint64_t, Site> sites_;
  std::unordered_map<uint64_t, std::vector<Address>> variables_;
  std::unordered_map<uint64_t, std::string> type_names_;
  std::unordered_map<uint64_t, bool> takes_locks_;  // by the start of a function
};

}  // namespace hotstack::go
