// The names, files and lines of JavaScript functions.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "profile/frame.h"
#include "runtimes/evidence.h"
#include "runtimes/node/heap.h"

namespace hotstack::nodejs {

inline constexpr FrameKind kJavaScriptFrame = frame_kind("js");

struct Script {
  std::string file;
  int32_t first_line = 1;
  std::vector<int32_t> line_starts;  // none if the source could not be read
  std::vector<int32_t> key_ends;     // just after each `]` that a `(` or `:` follows

  // 0 if it is not known.
  uint32_t line_of(int32_t character) const;
  // Whether a function that starts there is the value of a key such as `[Symbol.iterator]`.
  bool follows_computed_key(int32_t start) const;
};

struct Function {
  std::string name;
  std::shared_ptr<const Script> script;  // null for one of V8's own
  int32_t start = 0;                     // in that
  int32_t end = INT32_MAX;

  // Without a line if the character is not one of its own.
  Frame frame_at(int32_t character) const;
};

// Those of one isolate.
class Functions {
 public:
  explicit Functions(const Heap& heap) : heap_(heap) {}

  // From its SharedFunctionInfo. `evidence` gains what tells it from others.
  std::optional<Function> read(Object shared, Evidence& evidence);

 private:
  std::shared_ptr<const Script> script_of(Object script, Evidence& evidence);

  const Heap& heap_;
  std::map<std::pair<Tagged, std::string>, std::shared_ptr<const Script>> scripts_;  // id and file
  size_t lines_ = 0;                                                                 // in those
};

}  // namespace hotstack::nodejs
