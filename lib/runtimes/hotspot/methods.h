#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtimes/hotspot/vm.h"

namespace hotstack::hotspot {

// The text of a Symbol, or of the one that a constant pool has at `index`; "" if there is none.
std::string read_symbol(const Vm& vm, Address symbol, Evidence& evidence);
std::string read_constant(const Vm& vm, Address pool, uint32_t index, Evidence& evidence);

struct Method : Remembered {
  std::string name;  // with its class
  std::string file;
  AddressRange bytecodes;  // none for a native method
  Address pool_cache;      // an interpreted frame of the method holds this too
  std::string line_table;
  std::map<uint32_t, PlaceId> places;  // by line
};

// What only its frames tell of a thread's wait.
enum class Sign : uint8_t { none, joins, sleeps, polls };

// The methods that samples have met.
class Methods {
 public:
  explicit Methods(Vm& vm) : vm_(vm) {}

  // Null unless there is a Method at `address`.
  std::shared_ptr<Method> at(Address address);
  // Without a line, if the bytecode is not known.
  Frame frame_of(const Method& method, std::optional<uint32_t> bci) const;
  PlaceId place_of(Method& method, std::optional<uint32_t> bci);
  PlaceId place(std::vector<Frame> frames);
  Sign sign_in(const MixedStack& stack) const;

 private:
  std::shared_ptr<Method> read(Address address);
  uint32_t line_of(const Method& method, std::optional<uint32_t> bci) const;

  Vm& vm_;
  std::unordered_map<uint64_t, std::shared_ptr<Method>> known_;
  std::unordered_map<PlaceId, Sign> signs_;
  size_t bytes_ = 0;
};

}  // namespace hotstack::hotspot
