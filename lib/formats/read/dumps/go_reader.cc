#include <fmt/format.h>

#include <algorithm>

#include "formats/read/dumps/dump_reader.h"
#include "formats/read/dumps/dump_readers.h"

namespace hotstack {
namespace {

class GoReader : public DumpReader {
 public:
  using DumpReader::DumpReader;

  std::optional<Profile> read_all(std::string_view text) {
    const auto begin = [this](const Groups& line) { begin_goroutine(line); };
    const auto locate = [this](const Groups& line) { add_location(line); };
    return read(
        text,
        {{Role::heading, Ending::sure,
          HOTSTACK_ANY_PREFIX
          R"(\bgoroutine (?<id>\d++)( m=(?<m>\d++)| \w++=\w++)*+ \[(?<state>[^,\]{]*+).*\]( \{.*+)?:?$)",
          begin},
         {Role::heading, Ending::open,
          HOTSTACK_ANY_PREFIX
          R"(\bgoroutine (?<id>\d++)( m=(?<m>\d++)| \w++=\w++)*+ \[(?<state>[^,\]]*+)[^\]]*+$)",
          begin},
         {Role::heading, Ending::sure,
          HOTSTACK_ANY_PREFIX R"((?<!\S)(?<count>\d++) @(?<addresses>( 0x\w*+)++))",
          [this](const Groups& line) { begin_group(line); }},
         // pprof's other profiles have the same layout, and count other things.
         {Role::boundary, Ending::sure, R"((?<!\w)(?<kind>\w++) profile: |--- (mutex|contention):)",
          [this](const Groups& line) { counts_goroutines_ = line["kind"] == "goroutine"; }},
         {Role::boundary, Ending::sure, "runtime stack:$"},
         // What follows is another goroutine's stack at the time when it started this one.
         {Role::detail, Ending::sure, R"(^\s*+(created by|\[originating from goroutine) \S)",
          [this](const Groups&) { at_root_ = true; }},
         {Role::frame, Ending::sure,
          R"(^\s*+(?<file>(/|\w:/)[^:]*+|[^\s:]++):(?<line>\d++) (\+0x|fp=0x|pc=0x)\w)", locate},
         {Role::frame, Ending::sure,
          R"(^\s*+(?<function>\S+)\((?<arguments>[0-9a-fx?_.,{} ]*+)\)$)",
          [this](const Groups& line) { add_call(line); }},
         {Role::frame, Ending::open, R"(^\s*+(?<file>(/|\w:/)[^:]*+|[^\s:]++):(?<line>\d++)$)",
          locate},
         {Role::frame, Ending::sure,
          R"(^\s*+#\s++0x\w++(\s++(?<function>\S+)\+0x\w++\s++(?<file>[^:]++(:/[^:]++)?):(?<line>\d++))$)",
          [this](const Groups& line) {
            add_call(line);
            add_location(line);
          }},
         {Role::detail, Ending::sure, R"(^\s*+\.\.\.((?<count>\d++)|additional) frames elided)",
          [this](const Groups& line) { add_gap(line); }},
         {Role::detail, Ending::sure,
          R"(^\s*+goroutine running on other thread; stack unavailable)",
          [this](const Groups&) { unavailable_ = true; }},
         {Role::detail, Ending::sure, R"(^\s*+# labels: )"},
         // The wrapped end of a place, which has only registers.
         {Role::detail, Ending::sure, R"(^(\S{0,24} ){0,2}\w{0,2}=0x\w++$)"},
         {Role::stump, Ending::open, R"(^\s*+(\S+\([0{][^)]*+$|#\s++0x))"}});
  }

 private:
  void begin_goroutine(const Groups& line) {
    // Ids have 64 bits. One that is too large for a thread's stays in the name.
    sample_.tid = line.number<pid_t>("id");
    sample_.name = sample_.tid != 0 ? "goroutine" : fmt::format("goroutine {}", line["id"]);
    // Each of the system's threads has a goroutine 0, which runs the scheduler.
    if (line["id"] == "0" && !line["m"].empty()) sample_.name += fmt::format(" m={}", line["m"]);
    const std::string_view state = trim(line["state"].substr(0, line["state"].find(" labels:")));
    const bool runs = state.starts_with("running") || state.starts_with("runnable") ||
                      state.starts_with("preempted") || state.starts_with("copystack") ||
                      state.starts_with("GC assist marking");
    sample_.state = runs ? ThreadState::running : ThreadState::sleeping;
    if (!runs) sample_.note.state = fmt::format("[{}]", state);
  }

  void begin_group(const Groups& line) {
    sample_.name = "goroutines";
    sample_.count = counts_goroutines_ ? line.number<uint32_t>("count") : 0;
    // pprof silently keeps 32 frames, or 128 since Go 1.23. Whole stacks all end in runtime.goexit.
    const std::string_view addresses = line["addresses"];
    const auto depth = std::ranges::count(addresses, ' ');
    const std::string_view root = addresses.substr(addresses.rfind(' '));
    if ((depth == 32 || depth == 128) && root != goexit_) sample_.end = StackEnd::unknown;
    if (depth < 32) goexit_ = root;
  }

  void add_call(const Groups& line) {
    if (at_root_) return;
    frames_.push_back(
        {.function = std::string(line["function"]), .inlined = line["arguments"] == "..."});
  }

  void add_location(const Groups& line) {
    if (at_root_) return;
    if (frames_.empty() || !frames_.back().file.empty()) {
      warn("a function is missing before this line");
      frames_.push_back({.function = kMissingFrames});
    }
    frames_.back().file = line["file"];
    frames_.back().line = line.number<uint32_t>("line");
  }

  // Since Go 1.21 the middle of a deep stack is left out, and before that its outer frames.
  void add_gap(const Groups& line) {
    if (at_root_) return;
    if (line["count"].empty()) {
      sample_.end = StackEnd::unknown;
    } else {
      frames_.push_back({.function = kMissingFrames});
    }
  }

  void end_stack() override {
    if (frames_.empty()) sample_.end = StackEnd::unknown;
    if (sample_.count > 0 && (!frames_.empty() || unavailable_)) keep_stack();
    at_root_ = unavailable_ = false;
  }

  bool counts_goroutines_ = false;
  std::string goexit_;  // its address
  bool at_root_ = false;
  bool unavailable_ = false;
};

}  // namespace

std::optional<Profile> read_go_dumps(const Input& input, std::string_view text) {
  if (!LinePattern::of(R"(goroutine(\s|\xc2\xa0)(\d|profile))").find_in(text)) return std::nullopt;
  return GoReader(input).read_all(text);
}

}  // namespace hotstack
