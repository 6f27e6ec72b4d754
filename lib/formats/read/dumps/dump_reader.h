#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/read/line_pattern.h"
#include "formats/read/text_profile.h"

namespace hotstack {

// Begins the pattern of a heading: whatever a mail or a log has put before it.
#define HOTSTACK_ANY_PREFIX "^(?<prefix>.{0,160}?)"

// A kind of line that a tool prints.
struct LineForm {
  enum class Role {
    // These are matched against the whole line:
    heading,   // opens a stack; what its group `prefix` holds is taken off the lines below
    boundary,  // ends a stack
    // These against what follows the prefix, and count only within a stack:
    frame,
    detail,
    stump,  // the start of a frame, of no use without the rest
  };
  // An open-ended line is of use as it is, but may be the first part of a wrapped one.
  enum class Ending { sure, open };

  Role role;
  Ending ending;
  const char* pattern;
  std::function<void(const Groups&)> take;  // may be empty
};

// Reads text in which each stack is a heading with unnumbered frames below it. A tool's reader
// gives the forms of its lines. This class finds them among other text, behind prefixes and
// wrapped, and warns of damage.
class DumpReader {
 public:
  explicit DumpReader(const Input& input) : profile_(input) {}
  virtual ~DumpReader() = default;

 protected:
  using Role = LineForm::Role;
  using Ending = LineForm::Ending;

  // The first form that matches a line counts. Nothing if `text` has no stack.
  std::optional<Profile> read(std::string_view text, std::vector<LineForm> forms);
  // Called at the end of each stack, to keep it or not.
  virtual void end_stack() = 0;
  // Returns the index of its thread.
  size_t keep_stack() { return profile_.add(sample_, profile_.intern(frames_)); }
  void warn(std::string_view problem) { profile_.warn(line_, problem); }
  void mark_cut_off();

  // The stack that is being read, leaf first.
  TextSample sample_;
  std::vector<TextFrame> frames_;
  bool headings_may_be_blank_ = false;

 private:
  struct Match {
    const LineForm* form = nullptr;
    Groups groups;

    bool is(Role role) const { return form != nullptr && form->role == role; }
    bool usable() const { return form != nullptr && !is(Role::stump); }
    bool sure() const { return usable() && form->ending == Ending::sure; }
  };

  std::string_view body_of(std::string_view line) const;
  Match match(std::string_view line) const;
  void join_wrapped(TextLines& lines, std::string& line, const Match& first);
  void pass_over();
  void take(const Match& found);
  void close();

  TextProfile profile_;
  std::vector<LineForm> forms_;
  std::vector<const LinePattern*> patterns_;
  std::string prefix_;
  size_t line_ = 0;
  bool open_ = false;
  bool after_blank_ = false;
  std::vector<size_t> strays_;    // other lines since the last of this stack
  bool tail_may_follow_ = false;  // the last line was long, and nothing in its end is needed
  bool cut_off_ = false;
  bool warned_of_orphan_ = false;
  // Bounds the search for the rest of lines that have none. Beyond it, wrapping counts as damage.
  size_t failed_matches_left_ = 200'000;
  size_t widest_ = 0;    // of the tool's lines so far
  bool ragged_ = false;  // lines were wrapped at spaces, and so not at a terminal's edge
};

}  // namespace hotstack
