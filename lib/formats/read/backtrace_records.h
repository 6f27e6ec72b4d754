// Finds the records of gdb, eu-stack and pstack in pasted text: it undoes quoting, log prefixes and
// wrapping, and passes over everything else.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace hotstack {

struct TextRecord {
  enum class Kind {
    none,
    process,   // `number` is the pid of the dump that follows
    detached,  // `number` is the pid of the dump before
    thread,    // the heading of a stack
    selected,  // gdb goes over to the thread that its text describes
    listed,    // gdb only describes a thread
    moved,     // gdb's `up`, `down` or `frame`: the frame that follows is no backtrace
    frame,     // `number` is its place in the stack, or kUnnumbered
    cut,       // the tool says that the stack before is incomplete
  };
  static constexpr size_t kUnnumbered = SIZE_MAX;

  Kind kind = Kind::none;
  size_t line = 0;
  size_t number = 0;
  // The record's own text, then the lines up to the next record or empty line: these may go on with
  // it, or be anything else.
  std::vector<std::string> parts;
  bool more_frames = false;  // another frame follows directly on those lines
  bool prompted = false;     // gdb's prompt stands between the record before and this one

  std::string joined() const;
};

void for_each_record(std::string_view text, const std::function<void(const TextRecord&)>& visit);

}  // namespace hotstack
