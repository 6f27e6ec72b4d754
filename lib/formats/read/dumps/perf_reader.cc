#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "formats/read/backtrace_frame.h"
#include "formats/read/dumps/dump_reader.h"
#include "formats/read/dumps/dump_readers.h"

namespace hotstack {
namespace {

// A thread's name may hold anything, so a log's prefix must end in a usual way, or be too long for
// one.
#define HOTSTACK_PERF_NAME                                                                  \
  R"(^(?<prefix>(.{0,160}?(\| |\]: |\dZ (std(out|err) F )?)|(.{0,160}?[:\]] )??)[> \t]*+))" \
  R"((?<name>\S.{0,17}?))"
#define HOTSTACK_PERF_IDS R"( ++((?<pid>-?\d++)/)?(?<tid>-?\d++))"
#define HOTSTACK_PERF_CPU R"(( ++\[-?\d++\])?( [KUHGgMESp]{1,3}+(?= ))?)"
#define HOTSTACK_PERF_TIME R"( ++(?<time>\d++\.\d{6,9}):)"
#define HOTSTACK_PERF_EVENT R"( ++(?<event>\S+):(?!\S))"
#define HOTSTACK_PERF_PERIOD R"(( ++\d++(?!\S))?)"
// Without a time, only its width tells a period from an id, as a name may end in a number too.
#define HOTSTACK_PERF_UNTIMED \
  HOTSTACK_PERF_NAME HOTSTACK_PERF_IDS HOTSTACK_PERF_CPU R"(((?= [ \d]{9}\d) ++\d++)?)"
// An address as perf pads it.
#define HOTSTACK_PERF_COLUMN R"([ 0-9a-f]{15}[0-9a-f] )"
#define HOTSTACK_PERF_FRAME R"((?<address>[0-9a-f]{1,16}+) ++(?<code>.++))"
#define HOTSTACK_PERF_START \
  HOTSTACK_PERF_NAME "(" HOTSTACK_PERF_IDS ")?" HOTSTACK_PERF_CPU HOTSTACK_PERF_TIME
// With few fields, a heading may be empty, or hold only ids, a time, or a name.
#define HOTSTACK_PERF_BARE                                                                 \
  R"(( *+((?<pid>\d++)/)?(?<tid>\d++)(?![.\w]))?( *+\[\d++\])?( *+(?<time>\d++\.\d++):)?)" \
  R"(( *+\d++(?!\S))?( *+(?<event>\S+):)?)"

// Such headings look like any other text, so they count only in perf's exact layout, and where no
// sample has a fuller one.
bool has_bare_headings(std::string_view text) {
  const char* sample =
      R"((\A|\n\n)()" HOTSTACK_PERF_BARE R"(|[^\n]{0,15}[^\d\s:\]]) ?\n\t)" HOTSTACK_PERF_COLUMN;
  const char* fuller = "(?m)^(?!" HOTSTACK_PERF_BARE R"( ?$)\S.{17,}+\n\t)" HOTSTACK_PERF_COLUMN;
  return !LinePattern::of(fuller).find_in(text) && LinePattern::of(sample).find_in(text);
}

// `cpu_core/cycles/u` and `cycles:ppp` both count cycles.
std::string bare_event(std::string_view event) {
  const auto found =
      LinePattern::of(R"(^(\w++/(?<unit>[^/]++)/\w*+|(?<plain>.+?)(:[ukhIGHpPSDWeb]++)?)$)")
          .find_in(event);
  if (!found) return std::string(event);
  return (*found)["unit"].empty() ? std::string((*found)["plain"]) : bare_event((*found)["unit"]);
}

// Takes ` (module)` off the end of `code`. A path may end in ` (deleted)`.
std::string_view take_perf_module(std::string_view& code) {
  if (!code.ends_with(')')) return {};
  size_t open = code.size() - 1;
  for (size_t depth = 1; depth > 0 && open > 0;) {
    --open;
    if (code[open] == ')') ++depth;
    if (code[open] == '(') --depth;
  }
  if (code[open] != '(' || (open > 0 && code[open - 1] != ' ')) return {};
  const std::string_view module = code.substr(open + 1, code.size() - open - 2);
  code = trim(code.substr(0, open));
  return module.substr(0, module.find(" (deleted)"));
}

bool is_kernel_module(std::string_view module) {
  const std::string_view name = base_name(module);
  return name.starts_with("[kernel.") || name.starts_with("[guest.kernel.") ||
         name.starts_with("vmlinux") || name.ends_with(".ko") ||
         name.find(".ko.") != std::string_view::npos;
}

class PerfReader : public DumpReader {
 public:
  using DumpReader::DumpReader;

  std::optional<Profile> read_all(std::string_view text) {
    const auto begin = [this](const Groups& line) { begin_sample(line); };
    const auto add = [this](const Groups& line) { add_frame(line); };
    const LineForm source{
        Role::detail, Ending::sure,
        R"(^\s++((?<file>[^\s:]*+):(?<line>\d++)|\S+\[[0-9a-f]++\])(?<inlined> \(inlined\))?$)",
        [this](const Groups& line) { add_source(line); }};  // from -F +srcline
    if (has_bare_headings(text)) {
      headings_may_be_blank_ = true;
      return read(text, {{Role::frame, Ending::sure,
                          R"(^\t(?=)" HOTSTACK_PERF_COLUMN ") *+" HOTSTACK_PERF_FRAME, add},
                         source,
                         {Role::heading, Ending::sure,
                          "^(" HOTSTACK_PERF_BARE R"(|(?<name>\S.{0,15}))$)", begin}});
    }
    return read(
        text,
        {// Most lines are these, so they come first. The indent tells them from a thread `dd`.
         {Role::frame, Ending::sure,
          R"(^\t(?=.*+(?<=\))) *+(?=\w++ ++\S.* \([\[/])(?!.*\d\.\d{6,9}: ))" HOTSTACK_PERF_FRAME,
          add},
         {Role::boundary, Ending::sure, R"(\bPERF_RECORD_[A-Z]|^# )"},
         // Without a call graph, the only frame is on the same line.
         {Role::heading, Ending::sure,
          HOTSTACK_PERF_START HOTSTACK_PERF_PERIOD HOTSTACK_PERF_EVENT "( ++" HOTSTACK_PERF_FRAME
                                                                       R"((?<=\)))?$)",
          begin},
         {Role::heading, Ending::open,
          HOTSTACK_PERF_START "(" HOTSTACK_PERF_PERIOD HOTSTACK_PERF_EVENT
                              R"()?(( ++\d++(?= ++[0-9a-f]++ ))? ++)" HOTSTACK_PERF_FRAME ")?",
          begin},
         {Role::heading, Ending::open,
          HOTSTACK_PERF_UNTIMED "(" HOTSTACK_PERF_EVENT ")?((?=  " HOTSTACK_PERF_COLUMN
                                ") ++" HOTSTACK_PERF_FRAME ")?$",
          begin},
         {Role::frame, Ending::sure,
          R"(^(?=.*+(?<=\)))\s*+(?=\w++ ++\S.* \(([\[/.]|inlined)))" HOTSTACK_PERF_FRAME, add},
         {Role::frame, Ending::open, R"(^\s++)" HOTSTACK_PERF_FRAME, add},
         source,
         {Role::stump, Ending::open, R"(^\s++[0-9a-f]++$)"}});
  }

 private:
  void begin_sample(const Groups& line) {
    sample_.name = line["name"];
    sample_.pid = std::max(line.number<pid_t>("pid"), 0);
    sample_.tid = std::max(line.number<pid_t>("tid"), 0);
    // Without `comm`, the id stands in the name's place.
    if (line["tid"].empty()) sample_.tid = line.number<pid_t>("name");
    if (line["tid"].empty() && sample_.tid != 0) sample_.name.clear();
    timed_ = !line["time"].empty();
    event_ = bare_event(line["event"]);
    // A tracepoint fires as well in a thread that is about to sleep.
    const bool traced = event_.find(':') != std::string::npos;
    const bool off_cpu = event_ == "cs" || event_ == "context-switches" || event_ == "offcpu-time";
    sample_.state = traced || off_cpu ? ThreadState::unknown : ThreadState::running;
    if (!traced && !line["code"].empty()) add_frame(line);
  }

  void add_frame(const Groups& line) {
    std::string_view code = line["code"];
    const std::string_view module = take_perf_module(code);
    if (module.empty() && code.find(" (/") != std::string_view::npos) return mark_cut_off();
    code = code.substr(0, code.rfind("+0x"));
    TextFrame frame{.address = parse_integer<uint64_t>(line["address"], 16),
                    .inlined = module == "inlined"};
    if (module != "[unknown]" && !frame.inlined) frame.module = module;
    // A runtime writes what it likes into its map, such as a path with @ in it.
    if (module.ends_with(".map")) frame.kind = FrameKind::jit;
    if (code != "[unknown]") {
      const bool free_form =
          frame.kind == FrameKind::jit &&
          !LinePattern::of(R"(^(\S++ )?[\w.$/<>+]++\(.*\)$)").find_in(code).has_value();
      frame.function = free_form ? std::string(code) : bare_function_name(code);
    }
    // An unwinder that is lost gives high addresses too, but only after the user's frames.
    constexpr uint64_t kKernelStart = 0xff00'0000'0000'0000;
    const bool leads = frames_.empty() || frames_.back().kind == FrameKind::kernel;
    if (is_kernel_module(module) ||
        (leads && frame.address >= kKernelStart && module != "[vsyscall]")) {
      frame.kind = FrameKind::kernel;
    }
    if (frame.kind == FrameKind::jit && code.starts_with('L') && add_java_frames(code, frame))
      return;
    frames_.push_back(std::move(frame));
  }

  // perf-map-agent writes `La/B;::f(I)V`, and with inlined callees `La/B;::f->La/C;::g`.
  bool add_java_frames(std::string_view code, TextFrame frame) {
    const LinePattern& method =
        LinePattern::of(R"(^(?<all>L(?<class>[^;\s]++);(::|\.)(?<name>[^(-]++)[^-]*+(->|$)))");
    const size_t first = frames_.size();
    while (const auto found = method.find_in(code)) {
      frame.function = fmt::format("{}.{}", (*found)["class"], (*found)["name"]);
      std::ranges::replace(frame.function, '/', '.');
      frames_.push_back(frame);
      frame = {.address = frame.address, .kind = FrameKind::jit, .inlined = true};
      code.remove_prefix((*found)["all"].size());
    }
    // The map cuts long names off.
    if (frames_.size() > first && !code.empty()) frames_.push_back({.function = kMissingFrames});
    std::reverse(frames_.begin() + first, frames_.end());
    return frames_.size() > first;
  }

  void add_source(const Groups& line) {
    if (frames_.empty()) return;
    TextFrame& frame = frames_.back();
    frame.line = line.number<uint32_t>("line");
    if (frame.line != 0) frame.file = line["file"];
    frame.inlined = frame.inlined || !line["inlined"].empty();
  }

  // perf also says "inlined" of a real function whose symbol differs from its name in DWARF. One
  // that is inlined has its caller's address.
  void correct_inlined() {
    for (size_t i = 0; i < frames_.size(); ++i) {
      frames_[i].inlined = frames_[i].inlined && i + 1 < frames_.size() &&
                           frames_[i].address == frames_[i + 1].address;
    }
  }

  void end_stack() override {
    if (frames_.empty() && !timed_) return;
    // Counts of different events do not add up.
    if (!first_event_) first_event_ = event_;
    if (event_ != *first_event_) {
      constexpr size_t kMostTold = 8;
      if (other_events_.size() < kMostTold && other_events_.insert(event_).second) {
        warn(
            fmt::format("only the first event, {}, is read, and {} is left out; for that, use "
                        "perf script --per-event-dump",
                        *first_event_, event_));
      }
      return;
    }
    correct_inlined();
    if (frames_.empty()) {
      sample_.end = StackEnd::unknown;
    } else if (frames_.back().kind == FrameKind::kernel && sample_.end == StackEnd::root) {
      sample_.end = StackEnd::kernel_only;
    }
    keep_stack();
  }

  std::string event_;
  bool timed_ = false;
  std::optional<std::string> first_event_;
  std::set<std::string> other_events_;
};

}  // namespace

std::optional<Profile> read_perf_script(const Input& input, std::string_view text) {
  // A sample's time, a frame below a line that ends as a heading does, or a padded address.
  const char* clue =
      R"(\d\.\d{6}(\d{3})?:[\s\xc2]|[:\d\]] *+\n[>\s]{0,64}+[0-9a-f]{3,16}+ ++[^\d\s]|)"
      R"((\n\t|[:\d]  ))" HOTSTACK_PERF_COLUMN;
  if (!LinePattern::of(clue).find_in(text)) return std::nullopt;
  return PerfReader(input).read_all(text);
}

}  // namespace hotstack
