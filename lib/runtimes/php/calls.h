#pragma once

#include "runtimes/interpreter_names.h"
#include "runtimes/php/layout.h"

namespace hotstack::php {

// Reads the chain of zend_execute_data that begins in one thread's executor globals. A site's
// `code` is a zend_function, and its `position` an opline.
class Calls final : public CallReader {
 public:
  Calls(const Layout& layout, Address globals) : layout_(layout), globals_(globals) {}

  // The innermost call has no position: while it runs, that may be in a register.
  std::optional<std::vector<ScriptCall>> walk(Reading& reading, const Registers& registers,
                                              size_t most) const override;
  std::optional<Frame> name(Reading& reading, const CallSite& site) const override;
  CallSite while_moving(const CallSite& site) const override { return {site.code}; }

  // The position of the innermost call, which is of `function`: `in_register` if that is one of its
  // oplines, or else the one that it saved last.
  Address innermost_position(Reading& reading, Address function, Address in_register) const;

 private:
  bool has_op(Reading& reading, Address function, Address op) const;
  // The generators that wait in `yield from`, from `outermost` up to the one that runs.
  bool add_delegating(Reading& reading, Address outermost, size_t most,
                      std::vector<ScriptCall>& calls) const;

  const Layout layout_;
  const Address globals_;
};

}  // namespace hotstack::php
