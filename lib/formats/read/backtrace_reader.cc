#include "formats/read/backtrace_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "formats/read/backtrace_frame.h"
#include "formats/read/backtrace_records.h"
#include "formats/read/text_lines.h"
#include "os/parse.h"

namespace hotstack {
namespace {

pid_t id_after(std::string_view text, std::string_view word) {
  const size_t at = text.find(word);
  if (at == std::string_view::npos) return 0;
  text = trim(text.substr(at + word.size()));
  return parse_integer<pid_t>(text.substr(0, text.find_first_not_of("0123456789"))).value_or(0);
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
  if (frame) {
    frame->file = source.file;
    frame->line = source.line;
  }
  return frame;
}

// Gathers frames into stacks and stacks into dumps. A dump ends where a thread comes again.
class BacktraceBuilder {
 public:
  explicit BacktraceBuilder(const Input& input) : input_(input), warnings_(input, profile_) {}

  void add(const TextRecord& record) {
    switch (record.kind) {
      case TextRecord::Kind::process:
        end_dump();
        pid_ = static_cast<pid_t>(record.number);
        break;
      case TextRecord::Kind::detached:
        pid_ = static_cast<pid_t>(record.number);
        end_dump();
        break;
      case TextRecord::Kind::thread:
        begin_thread(record);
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
    check_table_size(input_, profile_, record.line,
                     frames_.size() * sizeof(TextFrame) +
                         (dump_.size() + lone_frames_.size()) * sizeof(Sample) +
                         samples_ * sizeof(Run));
  }

  std::optional<Profile> finish() {
    end_dump();
    if (profile_.frames.size() == 0) return std::nullopt;
    // gdb shows where it stopped before any backtrace. That is no sample if whole dumps follow.
    if (profile_.threads.empty()) {
      for (const auto& [pid, sample] : lone_frames_) commit(pid, sample);
    }
    for (const Thread& thread : profile_.threads) {
      profile_.stats.ticks = std::max(profile_.stats.ticks, thread.samples());
    }
    return std::move(profile_);
  }

 private:
  struct Sample {
    pid_t tid = 0;
    std::string name;
    bool headed = false;
    bool cut = false;
    StackTable::NodeId leaf = StackTable::NodeId::none;
    size_t depth = 0;
  };

  void begin_thread(const TextRecord& record) {
    end_stack();
    // The heading ends at its `):`, and the name may hold anything.
    std::string text = record.joined();
    text.resize(std::min(text.rfind("):", text.find("):") + 16), text.size()));
    const size_t open = text.find('"');
    const size_t close = text.rfind('"');
    const std::string_view ids = std::string_view(text).substr(0, open);
    const pid_t process = id_after(ids, "(process");
    pid_t tid = id_after(ids, "(LWP");
    if (tid == 0) tid = process != 0 ? process : static_cast<pid_t>(record.number);
    if (tids_.contains(tid)) end_dump();
    if (process != 0 && pid_ == 0) pid_ = process;
    tids_.insert(tid);
    stack_ = {.tid = tid, .headed = true};
    if (open < close) stack_.name = text.substr(open + 1, close - open - 1);
  }

  void add_frame(const TextRecord& record) {
    const std::string text = record.joined();
    const bool plain = is_plain_frame(text);
    std::optional<TextFrame> frame = plain ? read_plain_frame(record) : parse_gdb_frame(text);
    const bool unnumbered = record.number == TextRecord::kUnnumbered;
    const size_t number = unnumbered ? next_number_ : record.number;
    const bool in_stack = stack_.headed || !frames_.empty();
    if (!frame) {
      if (!in_stack || number != next_number_) return;  // prose that begins with #1
      warnings_.add(record.line, fmt::format("frame #{} is cut off or damaged", number));
      stack_.cut = true;
      return;
    }
    if (number == 0 && !frames_.empty()) end_stack();
    // A lower number is gdb's answer to `frame 3`, or a quotation.
    if (number < next_number_) return;
    if (number > next_number_) {
      if (!in_stack) {
        if (number != stray_number_) {
          warnings_.add(record.line, fmt::format("left out: frame #{} follows no #0", number));
        }
        stray_number_ = number + 1;
        return;
      }
      if (!std::exchange(stack_.cut, false)) {
        warnings_.add(record.line, fmt::format("frames are missing before #{}", number));
      }
      frames_.push_back({.address = 0, .function = "[missing]"});
    }
    plain_ = plain;
    frames_.push_back(std::move(*frame));
    next_number_ = number + 1;
    if (unnumbered && !record.more_frames) end_stack();
  }

  // gdb gives no address to a frame into which the one before it is inlined. eu-stack -i repeats
  // the address, but so does a recursion: the last of such a row is the real function.
  std::vector<bool> find_inlined() const {
    std::vector<bool> inlined(frames_.size());
    const bool addresses =
        std::ranges::any_of(frames_, [](auto& f) { return f.address.has_value(); });
    for (size_t i = frames_.size(), real = i - 1; addresses && i-- > 1;) {
      const TextFrame& callee = frames_[i - 1];
      const TextFrame& caller = frames_[i];
      if (plain_) {
        inlined[i - 1] =
            callee.address == caller.address && callee.function != frames_[real].function;
        if (!inlined[i - 1]) real = i - 1;
      } else {
        inlined[i - 1] = !caller.address && !caller.function.starts_with('<') &&
                         !callee.function.starts_with('<') && callee.function != "[missing]";
      }
    }
    return inlined;
  }

  void end_stack() {
    const std::vector<bool> inlined = find_inlined();
    for (size_t i = frames_.size(); i-- > 0;) {
      const TextFrame& text = frames_[i];
      Frame frame{text.function, text.file, text.line, ModuleId::none};
      frame.inlined = inlined[i];
      if (!text.module.empty()) frame.module = profile_.modules.intern({text.module});
      if (frame.function.empty()) {
        frame.function =
            fmt::format("[{}]", text.module.empty() ? "unknown" : base_name(text.module));
        frame.kind = FrameKind::unnamed;
      }
      stack_.leaf = profile_.stacks.intern({profile_.frames.intern(frame), stack_.leaf});
    }
    stack_.depth = frames_.size();
    if (stack_.headed || !frames_.empty()) dump_.push_back(std::move(stack_));
    stack_ = {};
    frames_.clear();
    next_number_ = 0;
  }

  void end_dump() {
    end_stack();
    for (Sample& sample : dump_) {
      sample.cut = sample.cut || sample.depth == 0 || cut_tids_.contains(sample.tid);
      if (sample.headed || sample.depth > 1) {
        commit(pid_, sample);
      } else if (profile_.threads.empty()) {
        lone_frames_.emplace_back(pid_, sample);
      }
    }
    dump_.clear();
    tids_.clear();
    cut_tids_.clear();
    pid_ = 0;
  }

  void commit(pid_t pid, const Sample& sample) {
    const pid_t tid = sample.headed ? sample.tid : pid;
    // One session of gdb may hold many dumps, and name the process only at its start or its end.
    const auto [place, added] = threads_.emplace(tid, profile_.threads.size());
    if (!added && pid != 0) {
      const pid_t known = profile_.processes[profile_.threads[place->second].process].pid;
      if (known != 0 && known != pid) place->second = profile_.threads.size();
    }
    const bool fresh = place->second == profile_.threads.size();
    if (fresh) profile_.threads.push_back({.tid = tid});
    Thread& thread = profile_.threads[place->second];
    if (fresh || pid != 0) {
      thread.process = processes_.emplace(pid, profile_.processes.size()).first->second;
      if (thread.process == profile_.processes.size()) profile_.processes.push_back({.pid = pid});
    }
    if (!sample.name.empty()) thread.name = sample.name;
    if (tid == pid && !sample.name.empty()) profile_.processes[thread.process].name = sample.name;
    const StackEnd end = sample.cut ? StackEnd::unknown : StackEnd::root;
    ++samples_;
    thread.append({.count = 1,
                   .stack = profile_.stacks.intern(StackTable::Stack{sample.leaf, end}),
                   .call = profile_.calls.intern({}),
                   .state = ThreadState::unknown});
  }

  const Input& input_;
  Profile profile_;
  LineWarnings warnings_;
  std::map<pid_t, uint32_t> processes_;
  std::map<pid_t, size_t> threads_;
  std::vector<std::pair<pid_t, Sample>> lone_frames_;
  size_t samples_ = 0;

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

// A process that was unknown at first and named later leaves an entry without threads.
void drop_unused_processes(Profile& profile) {
  std::map<uint32_t, uint32_t> places;
  std::vector<Process> used;
  for (Thread& thread : profile.threads) {
    const auto [place, added] = places.emplace(thread.process, used.size());
    if (added) used.push_back(profile.processes[thread.process]);
    thread.process = place->second;
  }
  profile.processes = std::move(used);
}

}  // namespace

std::optional<Profile> read_backtraces(const Input& input, std::string_view text) {
  if (text.find('#') == std::string_view::npos && text.find(" + 0x") == std::string_view::npos) {
    return std::nullopt;
  }
  BacktraceBuilder builder(input);
  for_each_record(text, [&](const TextRecord& record) { builder.add(record); });
  std::optional<Profile> profile = builder.finish();
  if (profile) drop_unused_processes(*profile);
  return profile;
}

}  // namespace hotstack
