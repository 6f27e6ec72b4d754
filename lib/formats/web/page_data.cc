#include "formats/web/page_data.h"

#include <map>
#include <set>
#include <tuple>

#include "analyze/stacks/waits.h"
#include "formats/json/json_writer.h"
#include "formats/text/groups.h"
#include "formats/titles.h"
#include "os/parse.h"
#include "profile/views/fold.h"

namespace hotstack {
namespace {

// Gives values their numbers, in the order in which they first come.
template <class Value>
class ValueNumbers {
 public:
  size_t number(const Value& value) {
    const auto [entry, added] = numbers_.try_emplace(value, values_.size());
    if (added) values_.push_back(&entry->first);
    return entry->second;
  }
  const std::vector<const Value*>& values() const { return values_; }

 private:
  std::map<Value, size_t> numbers_;
  std::vector<const Value*> values_;
};

// A frame, as far as the page tells frames apart.
struct PageSite {
  LabelId label{};
  std::string_view path;  // of its source file, or else of its module
  bool guessed = false;

  auto operator<=>(const PageSite&) const = default;
};

int64_t whole_micros(Nanos time) {
  return std::chrono::floor<std::chrono::microseconds>(time).count();
}

class PageData {
 public:
  PageData(const Profile& whole, const Profile& shown, const View& view, std::ostream& out)
      : whole_(whole),
        shown_(shown),
        view_(view),
        ids_(process_ids(whole)),
        labeller_(shown, view),
        waits_(whole),
        json_(out, JsonWriter::Strings::text) {}

  void write() {
    json_.object([&] {
      json_.key("reverse").boolean(view_.reverse);
      json_.key("byThread").boolean(view_.by_thread);
      json_.key("timed").boolean(shown_.stats.rate > 0);
      json_.key("functions").natural(labeller_.size());
      write_stacks();
      json_.key("threads").array(shown_.threads, [&](const Thread& thread) {
        if (thread.runs.empty()) return;
        json_.new_line();
        json_.object([&] { write_thread(thread); });
      });
      json_.key("activities").array(activities_.values(), [&](const auto* activity) {
        json_.string(describe(activity->first));
        json_.string(activity->second);
      });
      write_sites();
      json_.key("labels").array([&] {
        for (uint32_t i = 0; i < labeller_.size(); ++i) json_.string(labeller_.text(LabelId{i}));
      });
    });
  }

 private:
  void write_stacks() {
    std::vector<size_t> site_of_frame;
    site_of_frame.reserve(shown_.frames.size());
    for (const Frame& frame : shown_.frames) {
      std::string_view path = frame.file;
      if (path.empty() && frame.module != ModuleId::none) path = shown_.modules[frame.module].path;
      const LabelId label = labeller_.label(FrameId(site_of_frame.size()));
      site_of_frame.push_back(sites_.number({label, path, frame.guessed}));
    }
    const auto marker = [&](std::string_view text) {
      json_.natural(sites_.number({labeller_.intern(std::string(text))}));
    };
    json_.key("nodes").array(shown_.stacks.nodes(), [&](const StackTable::Node& node) {
      json_.natural(site_of_frame[index_of(node.frame)]);
      json_.integer(static_cast<int32_t>(node.caller));
    });
    json_.key("stacks").array(
        shown_.stacks.*StackTable::kStacks, [&](const StackTable::Stack& stack) {
          json_.integer(static_cast<int32_t>(stack.leaf));
          stack.leaf == StackTable::NodeId::none ? marker(label_of_empty_stack(stack.end))
                                                 : json_.integer(-1);
          is_complete(stack.end) ? json_.integer(-1) : marker(kTruncatedLabel);
        });
  }

  // A file has its whole path only where its name would not tell two functions apart.
  void write_sites() {
    std::map<std::pair<LabelId, std::string_view>, std::set<std::string_view>> namesakes;
    for (const PageSite* site : sites_.values()) {
      namesakes[{site->label, base_name(site->path)}].insert(site->path);
    }
    ValueNumbers<std::string_view> homes;
    json_.key("sites").array(sites_.values(), [&](const PageSite* site) {
      const std::string_view name = base_name(site->path);
      json_.natural(index_of(site->label));
      json_.natural(homes.number(namesakes[{site->label, name}].size() > 1 ? site->path : name));
      json_.natural(site->guessed ? 1 : 0);
    });
    json_.key("homes").array(homes.values(), [&](const auto* home) { json_.string(*home); });
  }

  // What a run of the whole profile was doing, in the words of the text report.
  std::string activity_words(const Run& run, const Wait& wait) const {
    const KernelCall& call = whole_.calls[run.call];
    std::string words(describe(run.state));
    if (is_held(run.state)) {
      words = state_words({.state = run.state,
                           .wait = wait.words(),
                           .syscall = call.syscall,
                           .wchan = call.wchan})
                  .text;
    } else if (run.state == ThreadState::sleeping && !wait.what.empty()) {
      words = "waiting " + wait.words();
    }
    if (run.note == NoteId::none) return words;
    const Note& note = whole_.notes[run.note];
    if (!note.state.empty()) words += ", in state " + note.state;
    return note.activity.empty() ? words : words + ". " + note.activity;
  }

  void write_thread(const Thread& thread) {
    json_.key("title").string(thread_title(shown_, ids_, thread));
    json_.key("name").string(thread.name);
    if (const MemberId& id = ids_[thread.process]; id.kind == IdKind::rank) {
      json_.key("rank").integer(id.number);
    }
    json_.key("ids").array([&] {
      json_.integer(thread.tid);
      if (thread.inner_tid != 0) json_.integer(thread.inner_tid);
    });
    const Thread& unviewed = whole_.threads[&thread - shown_.threads.data()];
    auto original = unviewed.runs.begin();
    std::map<std::tuple<ThreadState, CallId, const Wait*, NoteId>, size_t> known;
    int64_t end = 0;
    json_.key("runs").array(thread.runs, [&](const Run& run) {
      json_.integer(whole_micros(run.start) - end);
      end = whole_micros(run.end());
      json_.integer(end - whole_micros(run.start));
      json_.natural(run.count);
      json_.natural(index_of(run.stack));
      const Wait& wait = waits_.of(unviewed, next_original(original, run));
      const auto [entry, added] = known.try_emplace({run.state, run.call, &wait, run.note});
      if (added) entry->second = activities_.number({run.state, activity_words(run, wait)});
      json_.natural(entry->second);
    });
  }

  const Profile& whole_;
  const Profile& shown_;
  const View& view_;
  const std::vector<MemberId> ids_;
  Labeller labeller_;
  Waits waits_;
  JsonWriter json_;
  ValueNumbers<PageSite> sites_;
  ValueNumbers<std::pair<ThreadState, std::string>> activities_;
};

}  // namespace

void write_page_data(const Profile& whole, const Profile& shown, const View& view,
                     std::ostream& out) {
  PageData(whole, shown, view, out).write();
}

}  // namespace hotstack
