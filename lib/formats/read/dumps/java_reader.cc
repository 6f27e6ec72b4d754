#include <algorithm>
#include <set>
#include <utility>

#include "formats/read/dumps/dump_reader.h"
#include "formats/read/dumps/dump_readers.h"
#include "formats/read/dumps/java_locks.h"

namespace hotstack {
namespace {

// The name may hold quotes, and even what looks like the thread's properties. The real ones have no
// quote, except that ThreadMXBean's name the owner of a lock.
#define HOTSTACK_JAVA_NAME                                   \
  R"re(^(?<prefix>[^"]{0,160}+)"(?>(?<name>.{0,1000}?)" )re" \
  R"re((?=(#\d|daemon |(os_)?prio=)[^"]*+$|(daemon |prio=\d++ ){0,2}Id=\d++( |$))))re"

// The JVM calls a thread in native code RUNNABLE, also where that code only waits.
bool waits_in_native_code(const std::string& method) {
  const char* waiting =
      R"(^(sun\.nio\.(ch|fs)|java\.(net|lang))\.[\w.$]*\.)"
      R"((wait|epollWait|poll0?|kevent0|keventPoll|accept0?|socketAccept|socketRead0|)"
      R"(socketConnect|receive0|waitForProcessExit0?|waitForReferencePendingList)$)"
      R"(|^sun\.nio\.ch\.SocketDispatcher\.read0$)";
  return LinePattern::of(waiting).find_in(method).has_value();
}

// Takes off `loader/module@version/`. The slash in a lambda's class is followed by a number.
std::string_view without_java_module(std::string_view text) {
  for (size_t i = text.size(); i-- > 1;) {
    if (text[i - 1] == '/' && (text[i] < '0' || text[i] > '9')) return text.substr(i);
  }
  return text;
}

class JavaReader : public DumpReader {
 public:
  using DumpReader::DumpReader;

  std::optional<Profile> read_all(std::string_view text) {
    const auto begin = [this](const Groups& line) { begin_thread(line); };
    const auto add = [this](const Groups& line) { add_frame(line); };
    std::optional<Profile> profile = read(
        text,
        {{Role::heading, Ending::sure,
          HOTSTACK_JAVA_NAME R"(.{0,400}?\bnid=(?<tid>0x[0-9a-f]++|\d++) ++\w)", begin},
         // ThreadMXBean, and the carrier of a virtual thread, have no nid.
         {Role::heading, Ending::open,
          HOTSTACK_JAVA_NAME
          R"((#(?<id>\d++)( \[(?<tid>\d++)\])?|)"
          R"((\w++ |prio=\d++ ){0,2}Id=(?<number>\d++)( in)? (?<state>[A-Z_]++)|(?!Id=)))",
          begin},
         {Role::heading, Ending::sure,
          HOTSTACK_ANY_PREFIX
          R"re((?<!\S)#(?<id>\d++) "(?<name>.{0,400})"( virtual)?( (?<state>[A-Z_]++) \S++)?$)re",
          begin},
         {Role::heading, Ending::sure,
          HOTSTACK_ANY_PREFIX R"(\bThread (?<tid>\d++): \(state = (?<state>\w++)\))", begin},
         // VisualVM.
         {Role::heading, Ending::sure,
          R"re(^(?<prefix>[^"]{0,160}+)"(?<name>.{0,1000})" - Thread t@(?<id>\d++)$)re", begin},
         // The JVM's report of a deadlock.
         {Role::heading, Ending::sure, R"re(^(?<prefix>[^"]{0,160}+)"(?<name>.{0,1000})":$)re",
          [this](const Groups& line) {
            sample_.name = line["name"];
            set_state("BLOCKED");
            repeated_ = names_.contains(sample_.name);
          }},
         {Role::boundary, Ending::sure, R"(Full thread dump )",
          [this](const Groups&) { pid_ = std::exchange(next_pid_, 0); }},
         {Role::boundary, Ending::sure, R"((^|[>:] )(?<pid>\d++):$)",
          [this](const Groups& line) { next_pid_ = line.number<pid_t>("pid"); }},
         {Role::frame, Ending::sure,
          R"(^(\s*+at ++|\s++)(?<method>[^\s(.]*+\.[^\s(]++) ?\((?<source>[^()]*+)\)( ~?\[.*+)?$)",
          add},
         {Role::frame, Ending::sure, R"(^\s*+- (?<method>[^\s(]++)\([^)]*+\) @bci=.*\)$)", add},
         // Thread.dump_to_file of Java 21 has only an indent, which pasting may lose.
         {Role::frame, Ending::sure,
          R"(^(?<method>[^\s(.]*+\.[^\s(]++)\((?<source>[\w$]++\.\w++:\d++|Native Method)\)$)",
          add},
         // Kotlin allows spaces in a name. Old JVMs forget to end the line of an eliminated lock.
         {Role::frame, Ending::open,
          R"(^\s*+(- eliminated [^)]*+\)\s++)?at (?<method>[^\s(.]*+\.[^(]++)\((?<source>[^()]*+)\)$)",
          add},
         {Role::detail, Ending::sure, R"(^\s*+java\.lang\.Thread\.State: (?<state>.++))",
          [this](const Groups& line) { set_state(line["state"]); }},
         {Role::detail, Ending::sure,
          R"(^\s*+- (?<verb>[a-z ()-]*+)<(?<lock>0x\w++)>(?=.*+(?<=\))))",
          [this](const Groups& line) {
            locks_.add(trim(line["verb"]), line.number<uint64_t>("lock"));
          }},
         // ThreadMXBean and Thread.dump_to_file give an object's hash in place of its address.
         {Role::detail, Ending::open,
          R"(^\s*+- ++(?<verb>locked|blocked on|waiting (on|to lock)) <?[\w.$]++@(?<hash>\w++)>?$)",
          [this](const Groups& line) {
            locks_.add(line["verb"], parse_integer<uint64_t>(line["hash"], 16).value_or(0));
          }},
         // Its frames follow those of its carrier, which calls them.
         {Role::detail, Ending::sure, R"(^\s*+Mounted virtual thread )",
          [this](const Groups&) { carrier_frames_ = frames_.size(); }},
         {Role::detail, Ending::sure, R"(^\s*+Carrying virtual thread )",
          [this](const Groups&) { set_state("RUNNABLE"); }},
         // ThreadInfo.toString prints eight frames.
         {Role::detail, Ending::sure, R"(^\s*+\.\.\.$)",
          [this](const Groups&) { sample_.end = StackEnd::unknown; }},
         {Role::detail, Ending::open,
          R"(^\s*+(- |Locked ownable sync|Number of locked sync|JavaThread state:))"},
         {Role::stump, Ending::open, R"(^\s*+at( ++[^\s(]++(\([^)]*+)?)?$)"},
         // An exception in the same log has frames of the same form.
         {Role::boundary, Ending::sure, R"((Exception|Error|Throwable)(:|$))"}});
    if (profile) locks_.add_waits_to(*profile);
    return profile;
  }

 private:
  void begin_thread(const Groups& line) {
    sample_.pid = pid_;
    sample_.name = line["name"];
    // The kernel's id where it is given, and else Java's.
    for (const char* id : {"tid", "id", "number"}) {
      if (sample_.tid == 0) sample_.tid = line.number<pid_t>(id);
    }
    if (!line["state"].empty()) set_state(line["state"]);
  }

  void set_state(std::string_view state) {
    const bool waits = state.starts_with("BLOCKED") || state.starts_with("WAITING") ||
                       state.starts_with("TIMED_WAITING");
    const bool runs = state.starts_with("RUNNABLE") || state.starts_with("IN_");
    sample_.state = waits  ? ThreadState::sleeping
                    : runs ? ThreadState::running
                           : ThreadState::unknown;
    sample_.note.state = waits ? take_word(state) : "";
  }

  void add_frame(const Groups& line) {
    std::string_view source = without_java_module(line["source"]);
    const std::string_view file = take_until(source, ':');
    frames_.push_back({.function = std::string(without_java_module(line["method"])),
                       .file = std::string(file.find('.') == std::string_view::npos ? "" : file),
                       .line = parse_integer<uint32_t>(source).value_or(0),
                       .kind = frame_kind("java")});
  }

  // The JVM's own threads have no frames in a dump, and are left out.
  void end_stack() override {
    if (!frames_.empty() && !repeated_) {
      std::rotate(frames_.begin(), frames_.begin() + carrier_frames_, frames_.end());
      if (sample_.state == ThreadState::running && waits_in_native_code(frames_[0].function)) {
        sample_.state = ThreadState::sleeping;
        sample_.note.state = "RUNNABLE, but waiting in native code";
      }
      if (sample_.tid != 0) names_.insert(sample_.name);
      locks_.end_thread(keep_stack(), sample_.note.state == "TIMED_WAITING");
    }
    locks_.drop_thread();
    repeated_ = false;
    carrier_frames_ = 0;
  }

  pid_t pid_ = 0;
  pid_t next_pid_ = 0;  // jcmd prints it before the dump
  std::set<std::string> names_;
  JavaLocks locks_;
  bool repeated_ = false;  // the stack was already read above
  size_t carrier_frames_ = 0;
};

}  // namespace

std::optional<Profile> read_java_dumps(const Input& input, std::string_view text) {
  const char* clue =
      R"(\.(java|kt|scala|groovy|clj):\d++\)|Native.Method\)|Unknown.Source\)|@bci=|nid=)";
  if (!LinePattern::of(clue).find_in(text)) return std::nullopt;
  return JavaReader(input).read_all(text);
}

}  // namespace hotstack
