#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "elf/dwarf/values/expression.h"

namespace hotstack::values {

// Parts of a stack, as they were at one moment.
struct StackCopy {
  std::map<Address, std::string> parts;
  std::vector<AddressRange> frames;  // all that its frames take up, copied or not
};

// A process's memory for the values of one stack: the copy first, and then the process as it is
// now. `read` only notes the pages that it lacks, so that whoever parses a file meanwhile never
// waits for the process as well.
class StackMemory final : public Memory {
 public:
  // Gives the bytes of each page, or none.
  using PageReader = std::function<std::vector<std::string>(const std::vector<Address>& pages)>;

  // Frames that are not in the copy are not read later either, as others may have taken their place.
  explicit StackMemory(StackCopy copy) : copy_(std::move(copy)) {}
  // For a thread that stands still: all comes from the process, and none of it counts as later.
  StackMemory() : stands_still_(true) {}

  std::string read(Address address, size_t size) override;
  // Adds the pages that reads have lacked. False if there are none, or no more may be read.
  bool fetch(const PageReader& read_pages);

  // Whether any read since this was last cleared has gone beyond the copy.
  bool read_later = false;

 private:
  std::string_view at_hand(Address address);

  StackCopy copy_;
  bool stands_still_ = false;
  std::map<Address, std::string> pages_;
  std::set<Address> lacking_;
};

}  // namespace hotstack::values
