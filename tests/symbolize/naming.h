#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <set>
#include <string>
#include <vector>

#include "os/parse.h"
#include "runtimes/language.h"
#include "support/compiled.h"
#include "support/require.h"
#include "symbolize/module_namer.h"

namespace hotstack::test {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

inline std::shared_ptr<const Fd> shared_file(const std::string& path) {
  return std::make_shared<const Fd>(std::move(*Fd::open(path)));
}

inline ModuleSource source_at(const std::string& path) {
  return {.path = path, .file = shared_file(path), .find_table = find_language_table};
}

// A command that does to `file` what sstrip does: e_shoff, e_shnum and e_shstrndx become 0.
inline std::string drop_section_headers(const std::string& file) {
  return fmt::format(
      "dd if=/dev/zero of={0} bs=1 seek=40 count=8 conv=notrunc;"
      "dd if=/dev/zero of={0} bs=1 seek=60 count=4 conv=notrunc",
      file);
}

// `leaf a.c:3 < caller a.c:9`
inline std::string describe(const std::vector<Frame>& frames) {
  std::string text;
  for (const Frame& frame : frames) {
    text += frame.function;
    if (frame.line != 0) text += fmt::format(" {}:{}", base_name(frame.file), frame.line);
    if (frame.inlined) text += " < ";
  }
  return text;
}

// The extent of the first function whose symbol holds `part`, as nm gives it.
inline FileRange range_of(const TempDir& folder, const std::string& file, const std::string& part) {
  const std::string row =
      shell(folder, fmt::format("nm -S {} | grep -i ' [tw] ' | grep -m1 -F -- '{}'", file, part));
  std::string_view rest = row;
  const uint64_t start = parse_integer<uint64_t>(take_word(rest), 16).value();
  return {start, start + parse_integer<uint64_t>(take_word(rest), 16).value()};
}

struct Naming {
  std::set<std::string> places;
  std::vector<std::string> warnings;
  bool lacked_symbols = false;
};

inline Naming name_all(const ModuleSource& source, FileRange range,
                       const DebugSearch& search = {}) {
  ModuleNamer namer(source, search);
  Naming naming;
  for (uint64_t at = range.start; at < range.end; ++at)
    naming.places.insert(describe(namer.name(at)));
  naming.warnings = namer.take_warnings();
  naming.lacked_symbols = namer.lacked_symbols();
  return naming;
}

inline std::string place_in(const std::string& source, const std::string& mark) {
  return fmt::format("{}:{}", source, marked_line(source, mark));
}

// The hot place of a chain.* program, given what its three functions are called.
inline std::string chain_of(const std::string& source, const std::string& leaf = "leaf",
                            const std::string& middle = "middle",
                            const std::string& outer = "outer") {
  return fmt::format("{} {} < {} {} < {} {}", leaf, place_in(source, "leaf"), middle,
                     place_in(source, "middle"), outer, place_in(source, "outer"));
}

}  // namespace hotstack::test
