#pragma once

#include <optional>
#include <utility>

#include "os/clock.h"

namespace hotstack {

// The latest answer to a costly question. The processes of a job share their cgroups and their
// root, and are asked about one after another.
template <class Question, class Answer>
class RecentAnswer {
 public:
  explicit RecentAnswer(Nanos lifetime) : lifetime_(lifetime) {}

  const Answer& to(const Question& question, const auto& find_out) {
    const Instant now = Clock::now();
    if (question_ != question || now - found_ >= lifetime_) {
      answer_ = find_out();
      question_ = question;
      found_ = now;
    }
    return answer_;
  }

 private:
  const Nanos lifetime_;
  std::optional<Question> question_;
  Answer answer_{};
  Instant found_;
};

}  // namespace hotstack
