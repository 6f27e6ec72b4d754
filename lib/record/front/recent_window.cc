#include "record/front/recent_window.h"

#include "profile/views/window.h"

namespace hotstack {

void RecentWindow::slide() {
  constexpr Nanos kStep = std::chrono::milliseconds(100);
  if (length_ == Nanos(0)) return;
  const Stats& now = recorder_.stats();
  if (now.duration - marks_.back().duration >= kStep) marks_.push_back(now);
  while (marks_.size() >= 3 && now.duration - marks_[1].duration >= length_) marks_.pop_front();
  if (marks_[0].duration - dropped_ < kStep * 10) return;
  dropped_ = marks_[0].duration;
  recorder_.drop_before(dropped_);
}

Profile RecentWindow::cut(const Profile& whole) const { return profile_since(whole, marks_[0]); }

}  // namespace hotstack
