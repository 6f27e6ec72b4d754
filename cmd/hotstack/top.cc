#include <poll.h>
#include <unistd.h>

#include <array>
#include <deque>

#include "command.h"
#include "profile/window.h"
#include "recording.h"
#include "sampling_options.h"
#include "target_options.h"
#include "top_screen.h"
#include "top_terminal.h"
#include "view_options.h"

namespace hotstack {
namespace {

constexpr Nanos kRefresh = std::chrono::seconds(1);

// The latest part of a recording. What lies before it is forgotten.
class Window {
 public:
  Window(Recorder& recorder, Nanos length, std::vector<std::string> warnings)
      : recorder_(recorder), length_(length), warnings_(std::move(warnings)) {}

  void slide() {
    if (length_ == Nanos(0)) return;
    const Stats& now = recorder_.stats();
    if (now.duration - marks_.back().duration >= kRefresh / 10) marks_.push_back(now);
    if (marks_.size() < 3 || now.duration - marks_[1].duration < length_) return;
    marks_.pop_front();
    if (marks_[0].duration - dropped_ < kRefresh) return;
    dropped_ = marks_[0].duration;
    recorder_.drop_before(dropped_);
  }

  Profile profile() const { return profile_since(profile_of(recorder_, warnings_), marks_[0]); }

 private:
  Recorder& recorder_;
  Nanos length_;
  std::vector<std::string> warnings_;
  std::deque<Stats> marks_{1};  // the first is where the window begins
  Nanos dropped_{};
};

// Returns whether the user quit, rather than the recording coming to its end.
bool watch_live(Recorder& recorder, Window& window, const View& view) {
  Terminal terminal;
  TopScreen screen(view);
  Instant next_refresh = Clock::now() + kRefresh / 3;
  for (bool redraw = true; !recorder.finished() || screen.paused(); redraw = false) {
    for (const std::string& key : terminal.read_keys()) {
      screen.press(key);
      redraw = true;
    }
    if (screen.quit() || terminal.closed()) return true;
    if (const Instant now = Clock::now(); now >= next_refresh && !screen.paused()) {
      screen.show(window.profile());
      // A very large profile is shown less often, so that the keys still answer.
      next_refresh = now + std::max(kRefresh, (Clock::now() - now) * 5);
      redraw = true;
    }
    if (terminal.disturbed() || redraw) {
      Terminal::draw(screen.lines(screen_of(STDOUT_FILENO), Terminal::rows()));
    }
    std::array<pollfd, 2> watched = {{{STDIN_FILENO, POLLIN, 0}, {recorder.fd(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), 100);
    recorder.pump();
    window.slide();
  }
  return false;
}

class Top : public Command {
 public:
  void declare(const Options& options) override {
    add_target_options(options, selection_);
    add_tick_options(options, record_, duration_, "no limit");
    add_capture_options(options, record_);
    add_view_options(options, view_);
    options.group("Sampling")
        .value("--window", "TIME", "How much of the past to show; 0 is all (default: 10)",
               [this](const std::string& text) { window_ = parse_duration(text); });
    options.footer("Keys: ? lists them, q quits.");
  }

  int run() override {
    if (selection_.empty()) throw UsageError("name what to show: a pid; see hotstack top --help");
    std::vector<std::string> warnings;
    std::vector<Target> targets = select_targets(selection_, warnings);
    Terminal::require();
    record_.duration = duration_.value_or(Nanos(0));
    record_.children = selection_.children;

    Recorder recorder(std::move(targets), record_);
    Window window(recorder, window_, std::move(warnings));
    if (watch_live(recorder, window, view_)) return 0;
    // The screen is gone, so what it showed last is left as a report.
    const Profile profile = window.profile();
    require_stacks(recorder, profile);
    Outputs outputs;
    outputs.open();
    outputs.write(profile, view_);
    return 0;
  }

 private:
  Selection selection_;
  RecordOptions record_;
  std::optional<Nanos> duration_;
  Nanos window_ = std::chrono::seconds(10);
  View view_;
};

const bool kTopAdded = add_command<Top>("top", "Show functions and threads live in the terminal");

}  // namespace
}  // namespace hotstack
