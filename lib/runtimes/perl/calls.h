#pragma once

#include "runtimes/interpreter_names.h"
#include "runtimes/perl/layout.h"

namespace hotstack::perl {

// Where one interpreter's variables are.
struct Variables {
  Address stack_top;   // PL_stack_sp
  Address op;          // PL_op
  Address statement;   // PL_curcop
  Address stack_info;  // PL_curstackinfo
  bool threaded = false;

  // In a build with threads.
  static Variables of(const Layout& layout, Address interpreter);
};

// A site's `code` is a sub, or one of these. Its `position` is a statement, and its `detail` the op
// to which its callee returns, if that is known.
inline constexpr Address kNoSub{0};  // a block that C runs, as for `sort`: it is left out
inline constexpr Address kMainProgram{1};
inline constexpr Address kStringEval{2};
inline constexpr Address kRequiredFile{3};

// Reads one interpreter's stacks of contexts.
class Calls final : public CallReader {
 public:
  // Only the first thread has a main program.
  Calls(const Layout& layout, const Variables& variables, bool has_main)
      : layout_(layout), variables_(variables), has_main_(has_main) {}

  std::optional<std::vector<ScriptCall>> walk(Reading& reading, const Registers& registers,
                                              size_t most) const override;
  std::optional<Frame> name(Reading& reading, const CallSite& site) const override;
  CallSite while_moving(const CallSite& site) const override { return {site.code}; }

  // Makes the innermost site that of the running op.
  void pin_to_op(Reading& reading, CallSite& site) const;
  // For each stack of values, innermost first, the one that was popped last. An XS sub has no
  // context, but that is the sub itself until it pushes another.
  std::vector<Address> last_popped(Reading& reading) const;
  // Whether the variables look like an interpreter's.
  bool is_plausible(Reading& reading) const;

 private:
  const Layout layout_;
  const Variables variables_;
  const bool has_main_;
};

}  // namespace hotstack::perl
