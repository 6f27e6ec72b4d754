#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace hotstack::test {

// A cgroup below our own, which is removed with this object.
class OwnCgroup {
 public:
  explicit OwnCgroup(const std::string& controller);
  OwnCgroup(const OwnCgroup&) = delete;
  ~OwnCgroup();

  // Writes the file of version 1 or that of version 2, whichever there is.
  bool set(const std::string& file_v1, const std::string& value_v1, const std::string& file_v2,
           const std::string& value_v2) const;
  // The number after `key` in the one or the other; 0 if there is none.
  uint64_t read(const std::string& file_v1, const std::string& file_v2,
                std::string_view key = "") const;
  // To run in a new process.
  std::function<void()> joiner() const;

 private:
  std::string folder_;
};

}  // namespace hotstack::test
