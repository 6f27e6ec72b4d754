#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtimes/hotspot/vm.h"

namespace hotstack::hotspot {

// What a compiled method (an nmethod) has besides that which every blob has.
struct Compiled {
  struct Point {
    uint32_t offset;  // from `code`
    uint32_t scope;   // from `scopes`
  };

  Address method;
  Address code;
  Address entry;  // where its prologue begins
  bool on_stack_replacement = false;
  Address stubs;  // they follow the code proper
  // A frame that is to be deoptimized returns to one of these, and keeps its true return address at
  // `original_pc` from its stack pointer.
  Address deopt_handler;
  Address deopt_mh_handler;
  int32_t original_pc = 0;

  AddressRange point_table;  // empty for the wrapper of a native method
  Address scopes;
  Address metadata;
  std::optional<std::vector<Point>> points;
  std::map<uint32_t, PlaceId> places;  // by scope

  bool is_deopt_handler(Address pc) const { return pc == deopt_handler || pc == deopt_mh_handler; }
};

// A piece of generated code: a compiled method, or one or more stubs.
struct Blob : Remembered {
  AddressRange range;
  std::string name;
  uint64_t frame_size = 0;  // in bytes, with the return address; 0 if it is not fixed
  std::optional<Compiled> compiled;

  // Whether it was compiled from bytecodes.
  bool is_java() const { return compiled && compiled->point_table.size() > 0; }
  // Some calls lead through a stub at the method's end, where the return address is on top.
  bool is_call_stub(Address pc, Address top) const {
    return is_java() && pc >= compiled->stubs && range.contains(top);
  }
  bool deoptimizes() const { return name == "DeoptimizationBlob" || name == "UncommonTrapBlob"; }
  bool is_upcall() const { return name.starts_with("Upcall"); }
  // A virtual thread's frames come from the heap a few at a time. The last returns into this blob.
  bool ends_continuation() const { return name.find("ontinuation") != name.npos; }
};

// The memory in which the JVM keeps all the code that it generates.
class CodeCache {
 public:
  // `stub_list` is the address of StubCodeDesc::_list, which only an unstripped libjvm tells.
  CodeCache(Vm& vm, Address stub_list) : vm_(vm), stub_list_(stub_list) {}

  bool contains(Address address);
  // Null if the code has been freed.
  std::shared_ptr<Blob> blob_at(Address address);
  // Where Java code returns to when it was called from native code.
  Address call_stub_return() const { return call_stub_return_; }
  std::string stub_name(const Blob& blob, Address address);

 private:
  struct Heap {
    AddressRange range;
    Address segment_map;
    uint32_t log2_segment = 0;
  };
  struct Stub {
    Address start;
    std::string name;
  };

  void read_heaps();
  std::optional<Address> block_of(Address address);
  std::shared_ptr<Blob> read_blob(Address block);
  Compiled read_compiled(Address start, std::string_view header, Evidence& evidence) const;
  void read_stubs();

  Vm& vm_;
  AddressRange range_;
  uint64_t range_sought_for_ = 0;
  std::vector<Heap> heaps_;
  std::map<Address, std::shared_ptr<Blob>> blobs_;  // by their ends
  size_t bytes_ = 0;
  Address call_stub_return_;
  const Address stub_list_;
  Address newest_stub_;
  std::map<Address, Stub> stubs_;  // by their ends
};

}  // namespace hotstack::hotspot
