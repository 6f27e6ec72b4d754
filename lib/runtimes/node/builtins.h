// V8's builtins are machine code in node's file, with no unwind tables. To keep calls short, node
// 20 and 22 map them again beside the generated code, or copy them there if the file cannot be
// opened.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "runtimes/runtime.h"

namespace hotstack::nodejs {

class Builtins {
 public:
  Builtins(RuntimeHost& host, MappedModule& module);

  bool is_in_file(Address code) const;
  // Where generated code was copied from, if it is a builtin.
  std::optional<Address> original_of(Address code);
  bool have_symbols() const { return have_symbols_; }
  // An isolate has ended, and other code may take the place of its copy.
  void forget_copies() { originals_.clear(); }

 private:
  RuntimeHost& host_;
  const std::string path_;
  const bool have_symbols_;
  const Address pointer_;                            // to the first of them; may be null
  std::unordered_map<std::string, Address> pages_;   // by their first bytes
  std::unordered_map<uint64_t, Address> originals_;  // of pages; null for other code
};

}  // namespace hotstack::nodejs
