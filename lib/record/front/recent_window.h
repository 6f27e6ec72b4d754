#pragma once

#include <deque>

#include "record/front/recorder.h"

namespace hotstack {

// The latest part of a recording. What lies before it is forgotten.
class RecentWindow {
 public:
  // A length of 0 keeps all.
  RecentWindow(Recorder& recorder, Nanos length) : recorder_(recorder), length_(length) {}

  // After each pump.
  void slide();
  // That part of one of the recorder's profiles, as a profile that starts there.
  Profile cut(const Profile& whole) const;

 private:
  Recorder& recorder_;
  Nanos length_;
  std::deque<Stats> marks_{1};  // the first is where the window begins
  Nanos dropped_{};
};

}  // namespace hotstack
