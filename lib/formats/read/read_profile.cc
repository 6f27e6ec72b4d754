#include "formats/read/read_profile.h"

#include <fmt/format.h>

#include <algorithm>

#include "formats/read/backtrace_reader.h"
#include "formats/read/consistency.h"
#include "formats/read/dumps/dump_readers.h"
#include "formats/read/folded_reader.h"
#include "formats/read/json_reader.h"
#include "formats/read/line_pattern.h"
#include "formats/read/text_lines.h"
#include "os/parse.h"
#include "os/verbose.h"
#include "profile/merge.h"
#include "runtimes/language.h"

namespace hotstack {
namespace {

// A folded stack may begin with {closure}, and a ticket with {code}.
bool begins_json(std::string_view head) {
  head = trim(head);
  if (!head.starts_with('{')) return false;
  head = trim(head.substr(1));
  return head.empty() || head[0] == '"' || head[0] == '}';
}

Profile read_other_text(Input& input) {
  TextParts parts(input);
  std::string text;
  parts.add_to(text, kFoldedPartBytes);
  if (!parts.ended() && !is_plainly_folded(text)) parts.add_to(text);
  const std::string_view content = trim(text);
  if (content.empty()) input.fail("it is empty");
  if (content.starts_with("<?xml") || content.starts_with("<!DOCTYPE")) {
    input.fail("a page or a picture cannot be read back; save the profile too, with -o FILE.json");
  }
  if (const size_t at = text.find(R"({"format":"hotstack")"); at != std::string::npos) {
    input.fail(fmt::format("a saved profile begins at line {}, after other text; remove that text",
                           std::count(text.begin(), text.begin() + at, '\n') + 1));
  }
  // A ticket may hold the text of several tools.
  std::optional<Profile> profile;
  for (const auto& [kind, reader] : {std::pair{"a debugger's backtraces", &read_backtraces},
                                     {"perf script", read_perf_script},
                                     {"Java's thread dumps", read_java_dumps},
                                     {"py-spy dump", read_py_spy_dumps},
                                     {"Go's goroutine dumps", read_go_dumps}}) {
    if (!parts.ended()) break;
    auto found = reader(input, text);
    verbose("{}: as {}: {} samples", input.name(), kind, found ? found->samples() : 0);
    if (found) merge_into(profile, std::move(*found));
  }
  if (!profile) {
    profile = read_folded(input, text, parts);
    verbose("{}: as folded stacks: {} samples", input.name(), profile ? profile->samples() : 0);
  }
  if (!profile && LinePattern::of(R"((?m)^ *+\d++ [^\s,]++,[^\s,]++,\S++$)").find_in(text)) {
    input.fail(
        "it is a summary, as pt-pmp prints it, which has lost the threads and parts of names; give "
        "the file that pt-pmp --save-samples writes");
  }
  if (!profile && LinePattern::of(R"((?m)^(Running|Waiting): (\d|no thread))").find_in(text))
    input.fail(
        "hotstack's text report cannot be read back; save the profile too, with -o FILE.json");
  if (!profile) {
    input.fail(fmt::format("it holds no stacks: give {}, with the line that names each thread",
                           kReadableKinds));
  }
  if (const auto fault = find_inconsistency(*profile)) input.fail(*fault);
  return std::move(*profile);
}

}  // namespace

Profile read_profile(Input& input) {
  const bool saved = begins_json(input.peek());
  Profile profile = saved ? read_json(input) : read_other_text(input);
  if (saved) verbose("{}: as a saved profile: {} samples", input.name(), profile.samples());
  classify_frames(profile);
  profile.stacks.drop_index();
  return profile;
}

}  // namespace hotstack
