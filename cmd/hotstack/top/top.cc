#include <poll.h>
#include <unistd.h>

#include <array>
#include <functional>

#include "command.h"
#include "console.h"
#include "options/sampling_options.h"
#include "options/target_options.h"
#include "options/values.h"
#include "options/view_options.h"
#include "record/front/recent_window.h"
#include "recording.h"
#include "top/screen.h"
#include "top/terminal.h"

namespace hotstack {
namespace {

constexpr Nanos kRefresh = std::chrono::seconds(1);

// Returns whether the user quit, rather than the recording coming to its end.
bool watch_live(Recorder& recorder, RecentWindow& window, const std::function<Profile()>& recent,
                const View& view) {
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
      screen.show(recent());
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
    RankVariables rank_variables;
    std::vector<Target> targets = select_targets(selection_, warnings, nullptr, &rank_variables);
    Terminal::require();
    record_.duration = duration_.value_or(Nanos(0));
    record_.children = selection_.children;
    record_.helpers_of_front = 1;  // the terminal's guardian

    Recorder recorder(std::move(targets), record_);
    RecentWindow window(recorder, window_);
    const auto recent = [&] {
      Profile profile = window.cut(profile_of(recorder, warnings));
      pin_ranks(profile, rank_variables);
      return profile;
    };
    if (watch_live(recorder, window, recent, view_)) return 0;
    // The screen is gone, so what it showed last is left as a report.
    const Profile profile = recent();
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
