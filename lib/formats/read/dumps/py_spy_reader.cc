#include "formats/read/backtrace_frame.h"
#include "formats/read/dumps/dump_reader.h"
#include "formats/read/dumps/dump_readers.h"

namespace hotstack {
namespace {

class PySpyReader : public DumpReader {
 public:
  using DumpReader::DumpReader;

  std::optional<Profile> read_all(std::string_view text) {
    const auto begin = [this](const Groups& line) { begin_thread(line); };
    const auto add = [this](const Groups& line) { add_frame(line); };
    return read(
        text,
        {// A variable, from --locals. It comes first, as its value may look like any other line.
         {Role::detail, Ending::sure, R"(^\s++(Arguments:$|Locals:$|[\w.\x80-\xff]++: ))"},
         {Role::heading, Ending::sure,
          HOTSTACK_ANY_PREFIX
          R"re(\bThread (?<tid>\w++) \((?<state>active|idle)(?<gil>\+gil)?\): "(?<name>.*)"$)re",
          begin},
         {Role::heading, Ending::open,
          HOTSTACK_ANY_PREFIX R"(\bThread (?<tid>\w++) \((?<state>active|idle)(?<gil>\+gil)?\))",
          begin},
         // The command line follows, which may hold secrets.
         {Role::boundary, Ending::sure, R"((?<!Parent )\bProcess (?<pid>\d++):(\s|$))",
          [this](const Groups& line) {
            pid_ = line.number<pid_t>("pid");
            program_.clear();
          }},
         {Role::boundary, Ending::sure, R"(^.{0,160}?\bPython v\d\S*+ \((?<path>.*)\)$)",
          [this](const Groups& line) { program_ = base_name(line["path"]); }},
         {Role::frame, Ending::sure, R"(^\s*+(?<function>\S++) \((?<file>.*):(?<line>\d++)\)$)",
          add},
         // From --native: C++ has spaces in its names, and a library stands for the file.
         {Role::frame, Ending::open,
          R"(^\s++(?<function>\S.*) \(((?<file>[^()]+):(?<line>\d++)|(?<module>[^\s()]++))\)$)",
          add},
         {Role::stump, Ending::open, R"(^\s++\S++( \([^)]*+)?$)"}});
  }

 private:
  void begin_thread(const Groups& line) {
    sample_.pid = pid_;
    sample_.process_name = program_;
    // Where py-spy does not know the kernel's id, it gives that of pthreads.
    if (!line["tid"].starts_with("0x")) sample_.tid = line.number<pid_t>("tid");
    sample_.name = line["name"].empty() && sample_.tid == 0 ? line["tid"] : line["name"];
    sample_.state = line["state"] == "active" ? ThreadState::running : ThreadState::sleeping;
    if (line["state"] == "idle") sample_.note.state = "idle";
    if (!line["gil"].empty()) sample_.note.activity = Note::holding("the GIL").activity;
  }

  void add_frame(const Groups& line) {
    TextFrame frame{.module = std::string(line["module"]),
                    .file = std::string(line["file"]),
                    .line = line.number<uint32_t>("line")};
    if (frame.module == "?") frame.module.clear();
    if (!line["function"].starts_with("0x")) frame.function = bare_function_name(line["function"]);
    frames_.push_back(std::move(frame));
  }

  void end_stack() override {
    if (frames_.empty()) sample_.end = StackEnd::unknown;
    keep_stack();
  }

  pid_t pid_ = 0;
  std::string program_;
};

}  // namespace

std::optional<Profile> read_py_spy_dumps(const Input& input, std::string_view text) {
  if (!LinePattern::of(R"(\((active|idle)[+)])").find_in(text)) return std::nullopt;
  return PySpyReader(input).read_all(text);
}

}  // namespace hotstack
