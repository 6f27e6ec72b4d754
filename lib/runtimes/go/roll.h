#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>

#include "runtimes/go/reach.h"

namespace hotstack::go {

inline constexpr std::string_view kForWaitGroup = "for a WaitGroup";

// Turns goroutines into tasks: their stacks, what they wait for, and who may hold that.
class Roll {
 public:
  Roll(RuntimeHost& host, std::shared_ptr<MappedModule> program)
      : host_(host), program_(std::move(program)) {}

  void call(const Layout& layout, TaskRoll& roll);
  // Continues a thread's stack into the goroutine for which it runs `runtime.Gosched`, if it does.
  void add_yielder(const Layout& layout, MixedStack& stack);

 private:
  // The runtime's numbers for its reasons to wait change from release to release, and these do not.
  struct WaitSign {
    enum Object : uint8_t { unread, semaphore, channel, channels };

    std::string_view function;
    Awaited kind;
    std::string_view what;
    Object object = unread;
    uint64_t offset = 0;  // of the semaphore in its object
    // Who could end the wait is worth finding. Receivers wait as they do in any idle program.
    bool has_holder = false;
  };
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
    bool is_unreferenced = false;   // no other goroutine shows a sign of what it waits on
    bool awaits_mere_sign = false;  // its channel carries no data to work on
  };
  // What a function does, by its direct calls.
  struct Calls {
    bool takes_locks = false;
    bool starts_goroutines = false;
    bool makes_channels = false;
  };
  using Visit = std::function<bool(const Goroutine&, Walked, std::string_view stack)>;

  Address start_of(Address code);
  Calls calls_of(Address code);
  bool mentions(const StackFrame& frame, std::string_view stack, AddressRange object);
  const Site& site_at(Address code);
  Walked walk(const Goroutine& goroutine, std::string_view stack);
  void name_channel(const GoChannel& channel, const Layout& layout, Walked& walked);
  void for_each(const Layout& layout, const Visit& visit);
  void find_holders(const Layout& layout, std::vector<Walked>& waiters);
  void find_hopeless(const Layout& layout);
  // `creators` are the functions that have started the goroutines which are left.
  bool outlives_its_own(const Walked& waiter, const std::set<Address>& creators);
  bool is_meant_to_end(const Walked& waiter, const std::set<Address>& creators);
  Address waiting_function(const Walked& waiter);
  const std::vector<Address>& variables_before(Address code);

  RuntimeHost& host_;
  const std::shared_ptr<MappedModule> program_;
  std::unordered_map<uint64_t, Site> sites_;
  std::unordered_map<uint64_t, std::vector<Address>> variables_;
  std::unordered_map<uint64_t, std::string> type_names_;
  std::unordered_map<uint64_t, Calls> calls_;  // by the start of a function
  std::optional<HeapLayout> heap_;
  std::set<uint64_t> hopeless_;  // the goroutines whose waits can never end
  bool accepts_ = false;         // connections, as of the latest marking
  Instant next_marking_;
};

}  // namespace hotstack::go
