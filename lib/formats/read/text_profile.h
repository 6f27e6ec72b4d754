#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "formats/read/text_lines.h"
#include "profile/profile.h"

namespace hotstack {

// A frame as another tool gives it.
struct TextFrame {
  std::optional<uint64_t> address;
  std::string function;  // bare; empty if the tool did not know it
  std::string module;
  std::string file;
  uint32_t line = 0;
  FrameKind kind = FrameKind::native;
  bool inlined = false;
};

// Stands where frames were left out of the middle of a stack.
inline constexpr const char* kMissingFrames = "[missing]";

// What another tool tells of a stack besides its frames. An id is 0 if it does not tell.
struct TextSample {
  pid_t pid = 0;
  pid_t tid = 0;
  std::string process_name;  // if empty, that of its main thread
  std::string name;
  ThreadState state = ThreadState::unknown;
  Note note;
  StackEnd end = StackEnd::root;
  uint32_t count = 1;
};

// Builds a profile without times from the stacks in one file of text.
class TextProfile {
 public:
  explicit TextProfile(const Input& input) : input_(input), warnings_(input, profile_) {}

  StackTable::NodeId intern(std::span<const TextFrame> leaf_first);
  // Returns the index of the sample's thread.
  size_t add(const TextSample& sample, StackTable::NodeId leaf);
  bool empty() const { return profile_.threads.empty(); }
  void warn(size_t line, std::string_view problem) { warnings_.add(line, problem); }
  // Throws if the profile and the `pending` bytes that its reader holds outgrow the limit.
  void check_size(size_t line, size_t pending) const;
  // Nothing if there was no frame.
  std::optional<Profile> finish();

 private:
  size_t thread_of(const TextSample& sample);

  const Input& input_;
  Profile profile_;
  LineWarnings warnings_;
  std::map<pid_t, uint32_t> processes_;
  std::map<std::pair<pid_t, std::string>, size_t> threads_;  // by id, or else by name
  size_t samples_ = 0;
};

}  // namespace hotstack
