#include "formats/read/backtrace_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "formats/read/backtrace_frame.h"
#include "formats/read/backtrace_records.h"
#include "formats/read/line_pattern.h"
#include "formats/read/text_profile.h"
#include "os/parse.h"

namespace hotstack {
namespace {

pid_t id_after(std::string_view text, std::string_view word) {
  const size_t at = text.find(word);
  if (at == std::string_view::npos) return 0;
  text = trim(text.substr(at + word.size()));
  return parse_integer<pid_t>(text.substr(0, text.find_first_not_of("0123456789"))).value_or(0);
}

struct GdbThread {
  pid_t pid = 0;
  pid_t tid = 0;
  std::string name;
};

// From gdb's `(Thread 0x10 (LWP 7) "name")` and its kin. Without a kernel's id, `number` stands in.
GdbThread parse_gdb_thread(std::string_view text, pid_t number) {
  const size_t open = text.find('"');
  const size_t close = text.rfind('"');
  const std::string_view ids = text.substr(0, open);
  GdbThread thread{id_after(ids, "process "), id_after(ids, "LWP")};
  // macOS has `Thread 0x10 of process 7` for each thread.
  if (thread.tid == 0 && ids.find(" of process") == std::string_view::npos) thread.tid = thread.pid;
  if (thread.tid == 0) thread.tid = number;
  if (open < close) thread.name = text.substr(open + 1, close - open - 1);
  return thread;
}

// eu-stack has nothing that ends a name, so a following line belongs to it only where the name is
// unfinished, or where the stack goes on after that line.
std::optional<TextFrame> read_plain_frame(const TextRecord& record) {
  std::string text = record.parts[0];
  TextFrame source;
  for (size_t i = 1; i < record.parts.size(); ++i) {
    const std::string_view part = trim(record.parts[i]);
    const bool build_id = part.starts_with('[') && part.find("]@0x") != std::string_view::npos;
    if (build_id || parse_source_line(part, source)) continue;
    // After a stack's last frame, only a line that goes on with a module can be told from prose.
    const bool has_module = part.starts_with("- /") || part.ends_with(" -") ||
                            part.find(" - /") != std::string_view::npos;
    if (!record.more_frames && !trim(text).ends_with(" -") && !has_module &&
        parse_plain_frame(text)) {
      break;
    }
    text.append(" ").append(part);
  }
  std::optional<TextFrame> frame = parse_plain_frame(text);
  if (frame && !source.file.empty()) {
    frame->file = source.file;
    frame->line = source.line;
  }
  return frame;
}

// Gathers frames into stacks and stacks into dumps. A dump ends where a thread comes again.
class BacktraceBuilder {
 public:
  explicit BacktraceBuilder(const Input& input) : profile_(input) {}

  void add(const TextRecord& record) {
    if (record.prompted ||
        (record.kind != TextRecord::Kind::frame && record.kind != TextRecord::Kind::cut))
      ++answer_;
    switch (record.kind) {
      case TextRecord::Kind::process:
        end_dump();
        pid_ = static_cast<pid_t>(record.number);
        selected_ = 0;
        break;
      case TextRecord::Kind::detached:
        pid_ = static_cast<pid_t>(record.number);
        end_dump();
        selected_ = 0;
        break;
      case TextRecord::Kind::thread:
        begin_thread(record);
        break;
      case TextRecord::Kind::selected:
        select_thread(record);
        break;
      case TextRecord::Kind::listed:
        note_name(record.parts[0]);
        break;
      case TextRecord::Kind::moved:
        end_stack();
        break;
      case TextRecord::Kind::frame:
        add_frame(record);
        break;
      case TextRecord::Kind::cut:
        // eu-stack names the thread, as its errors may arrive out of turn.
        if (record.number != 0) cut_tids_.insert(static_cast<pid_t>(record.number));
        if (record.number == 0 && !record.parts[0].starts_with("eu-stack")) stack_.cut = true;
        break;
      case TextRecord::Kind::none:
        break;
    }
    shows_place_ =
        record.kind == TextRecord::Kind::moved || record.kind == TextRecord::Kind::selected;
    echoes_frame_ = record.kind == TextRecord::Kind::moved ||
                    (shows_place_ && record.parts[0].starts_with("[Switching to thread "));
    profile_.check_size(record.line,
                        frames_.size() * sizeof(TextFrame) +
                            (dump_.size() + lone_frames_.size() + names_.size()) * sizeof(Sample));
  }

  std::optional<Profile> finish() {
    end_dump();
    // A lone frame of an unknown thread may be where gdb stopped, so it counts only for want of
    // more.
    if (profile_.empty()) {
      const bool asked = std::ranges::any_of(lone_frames_, [](auto& f) { return !f.second.echo; });
      for (const auto& [pid, sample] : lone_frames_) {
        if (!asked || !sample.echo) commit(pid, sample);
      }
    }
    return profile_.finish();
  }

 private:
  struct Sample {
    pid_t tid = 0;
    std::string name;
    bool headed = false;
    bool cut = false;
    StackTable::NodeId leaf = StackTable::NodeId::none;
    size_t depth = 0;
    size_t answer = 0;
    bool echo = false;       // its first frame is gdb's word of where it is
    bool anonymous = false;  // it is of any thread

    // `bt 1` gives one frame, but so do `thread 2`, `frame 0` and the opening of a core file.
    bool is_lone_frame() const { return !headed && !cut && !anonymous && depth == 1; }
  };

  void begin_thread(const TextRecord& record) {
    end_stack();
    // The heading ends at its `):`, and the name may hold anything.
    std::string text = record.joined();
    text.resize(std::min(text.rfind("):", text.find("):") + 16), text.size()));
    const GdbThread thread = parse_gdb_thread(text, static_cast<pid_t>(record.number));
    if (tids_.contains(thread.tid)) end_dump();
    if (pid_ == 0) pid_ = thread.pid;
    tids_.insert(thread.tid);
    stack_ = {.tid = thread.tid, .name = thread.name, .headed = true};
  }

  // A plain `bt` has no heading, and is of the thread that gdb named last.
  void select_thread(const TextRecord& record) {
    end_stack();
    std::string text = record.joined();
    text.resize(std::min(text.find(']'), text.size()));
    const pid_t number = std::max(id_after(text, "to thread "), id_after(text, "thread is "));
    const GdbThread thread = parse_gdb_thread(text, number);
    selected_ = thread.tid;
    if (!thread.name.empty()) names_[thread.tid] = thread.name;
  }

  // A row of `info threads`, whose frame may hold strings too.
  void note_name(std::string_view row) {
    const auto found =
        LinePattern::of(R"re(\(LWP (?<tid>\d++)\) "(?<name>.{0,64}?)"( |$))re").find_in(row);
    if (found) names_[found->number<pid_t>("tid")] = (*found)["name"];
  }

  std::optional<TextFrame> read_gdb_frame(const TextRecord& record, std::string_view text) {
    if (auto frame = parse_gdb_frame(text)) return frame;
    // Only a frame that is not the last shows that this tool prints bare names.
    if (!bare_names_ && !record.more_frames) return std::nullopt;
    auto frame = parse_bare_frame(record.more_frames ? text : record.parts[0]);
    bare_names_ = bare_names_ || frame;
    return frame;
  }

  void add_frame(const TextRecord& record) {
    const std::string text = record.joined();
    const bool plain = is_plain_frame(text);
    std::optional<TextFrame> frame =
        plain ? read_plain_frame(record) : read_gdb_frame(record, text);
    const bool unnumbered = record.number == TextRecord::kUnnumbered;
    const size_t number = unnumbered ? next_number_ : record.number;
    if (shows_place_ && number != 0) return;
    const bool in_stack = stack_.headed || !frames_.empty();
    if (!frame) {
      if (!in_stack || number != next_number_) return;  // prose that begins with #1
      profile_.warn(record.line, fmt::format("frame #{} is cut off or damaged", number));
      stack_.cut = true;
      return;
    }
    if (number == 0 && !frames_.empty()) end_stack();
    // A lower number is gdb's answer to `frame 3`, or a quotation.
    if (number < next_number_) return;
    if (number > next_number_) {
      if (!in_stack) {
        if (number != stray_number_) {
          profile_.warn(record.line, fmt::format("left out: frame #{} follows no #0", number));
        }
        stray_number_ = number + 1;
        return;
      }
      if (!std::exchange(stack_.cut, false)) {
        profile_.warn(record.line, fmt::format("frames are missing before #{}", number));
      }
      frames_.push_back({.address = 0, .function = kMissingFrames});
    }
    if (frames_.empty()) {
      stack_.answer = answer_;
      // A backtrace has no lines of source.
      stack_.echo = echoes_frame_ || std::ranges::any_of(record.parts, [](const std::string& part) {
                      return LinePattern::of(R"(^\d++\t)").find_in(part).has_value();
                    });
    }
    plain_ = plain;
    frames_.push_back(std::move(*frame));
    next_number_ = number + 1;
    if (unnumbered && !record.more_frames) end_stack();
  }

  // gdb gives no address to a frame into which the one before it is inlined. eu-stack -i repeats
  // the address, but so does a recursion: the last of such a row is the real function.
  void mark_inlined() {
    const bool addresses =
        std::ranges::any_of(frames_, [](auto& f) { return f.address.has_value(); });
    for (size_t i = frames_.size(), real = i - 1; addresses && i-- > 1;) {
      TextFrame& callee = frames_[i - 1];
      const TextFrame& caller = frames_[i];
      if (plain_) {
        callee.inlined =
            callee.address == caller.address && callee.function != frames_[real].function;
        if (!callee.inlined) real = i - 1;
      } else {
        callee.inlined = !caller.address && !caller.function.starts_with('<') &&
                         !callee.function.starts_with('<') && callee.function != kMissingFrames;
      }
    }
  }

  void end_stack() {
    mark_inlined();
    stack_.leaf = profile_.intern(frames_);
    if (!stack_.headed) stack_.tid = selected_;
    stack_.depth = frames_.size();
    if (stack_.headed || !frames_.empty()) dump_.push_back(std::move(stack_));
    stack_ = {};
    frames_.clear();
    next_number_ = 0;
  }

  // `thread apply all -q bt` names no thread. It shows as different stacks in one answer.
  void mark_anonymous() {
    std::map<std::pair<size_t, bool>, std::vector<Sample*>> answers;
    for (Sample& sample : dump_) {
      if (sample.headed || (sample.echo && sample.is_lone_frame())) continue;
      answers[{sample.answer, sample.depth == 1}].push_back(&sample);
    }
    for (const auto& [answer, samples] : answers) {
      if (std::ranges::adjacent_find(samples, std::not_equal_to(), &Sample::leaf) == samples.end())
        continue;
      for (Sample* sample : samples) sample->anonymous = true;
    }
  }

  void end_dump() {
    end_stack();
    mark_anonymous();
    std::set<pid_t> told;
    bool all_told = false;
    for (Sample& sample : dump_) {
      if (sample.is_lone_frame()) continue;
      sample.cut = sample.cut || sample.depth == 0 || cut_tids_.contains(sample.tid);
      told.insert(commit(pid_, sample));
      all_told = all_told || sample.anonymous;
    }
    // A lone frame counts once, for a thread that has no other stack.
    for (const Sample& sample : dump_) {
      if (!sample.is_lone_frame() || all_told) continue;
      if (sample.tid == 0) {
        if (profile_.empty()) lone_frames_.emplace_back(pid_, sample);
      } else if (told.insert(sample.tid).second) {
        commit(pid_, sample);
      }
    }
    dump_.clear();
    tids_.clear();
    cut_tids_.clear();
    pid_ = 0;
  }

  // Returns the id of its thread.
  pid_t commit(pid_t pid, const Sample& sample) {
    const bool cut = sample.cut || sample.depth == 1;
    TextSample text{.pid = pid,
                    .tid = sample.headed || sample.tid != 0 ? sample.tid : pid,
                    .name = sample.name,
                    .end = cut ? StackEnd::unknown : StackEnd::root};
    if (sample.anonymous) text.tid = 0;
    if (text.name.empty() && names_.contains(text.tid)) text.name = names_[text.tid];
    profile_.add(text, sample.leaf);
    return text.tid;
  }

  TextProfile profile_;
  std::vector<std::pair<pid_t, Sample>> lone_frames_;
  std::map<pid_t, std::string> names_;
  pid_t selected_ = 0;
  bool shows_place_ = false;   // the next frame only says where gdb now is
  bool echoes_frame_ = false;  // the same, even if that frame is #0
  size_t answer_ = 0;          // counts gdb's answers, as far as they can be told apart
  bool bare_names_ = false;

  // The dump that is being read, and its stack that is.
  pid_t pid_ = 0;
  std::vector<Sample> dump_;
  std::set<pid_t> tids_;
  std::set<pid_t> cut_tids_;
  Sample stack_;
  std::vector<TextFrame> frames_;
  bool plain_ = false;
  size_t next_number_ = 0;
  size_t stray_number_ = 0;
};

}  // namespace

std::optional<Profile> read_backtraces(const Input& input, std::string_view text) {
  if (!LinePattern::of(R"(#\d++[\s\xc2]| \+ 0x)").find_in(text)) return std::nullopt;
  BacktraceBuilder builder(input);
  for_each_record(text, [&](const TextRecord& record) { builder.add(record); });
  return builder.finish();
}

}  // namespace hotstack
