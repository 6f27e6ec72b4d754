#pragma once

#include <atomic>
#include <memory>

namespace hotstack {

// Bounds how many traces of one kind are open at a time, over all processes.
class Turns {
 public:
  using Turn = std::shared_ptr<void>;

  explicit constexpr Turns(int most) : most_(most) {}

  // Null if none is free. It is given back when it is destroyed.
  Turn take() {
    if (taken_ >= most_) return nullptr;
    ++taken_;
    return {this, [](Turns* turns) { --turns->taken_; }};
  }
  bool any_taken() const { return taken_ > 0; }

 private:
  const int most_;
  std::atomic<int> taken_ = 0;
};

}  // namespace hotstack
