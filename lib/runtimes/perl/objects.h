// Reads Perl's subs and statements.
#pragma once

#include <optional>
#include <string>

#include "runtimes/interpreter_reading.h"
#include "runtimes/perl/layout.h"

namespace hotstack::perl {

// `Package::name`, as `caller` gives it.
std::optional<std::string> sub_name(const Layout& layout, Reading& reading, Address sub);
// Where it was compiled.
std::optional<std::string> sub_file(Reading& reading, Address sub);
// The root of its ops, which closures share, or its C function. Null if it is no sub.
Address sub_body(Reading& reading, Address sub);
// The sub that `value` is, refers to, or has in its glob. Null if there is none.
Address sub_in(Reading& reading, Address value);

std::optional<std::string> statement_file(Reading& reading, Address statement, bool threaded);

// Perl skips the statement of a block that has only one, but keeps it among the ops of `statement`.
// These give the line of the innermost one around `op`, and around the call that returns to `op`.
std::optional<uint32_t> line_at(const Layout& layout, Reading& reading, Address statement,
                                Address op);
std::optional<uint32_t> line_before(const Layout& layout, Reading& reading, Address statement,
                                    Address op);

}  // namespace hotstack::perl
