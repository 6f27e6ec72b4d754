#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "modules/generated_code.h"
#include "walk/events.h"

namespace hotstack {

struct GeneratedPlace {
  uint32_t place = 0;
  Address address;
  JitMoment moment;
  std::shared_ptr<const JitClues> clues;
  bool explained = false;  // see GeneratedCode
};

// Names one process's generated code, from every source that the process offers. Each call may wait
// for the process or its files.
class GeneratedNamer {
 public:
  using Answers = std::vector<message::PlaceNamed>;

  Answers name(const GeneratedPlace& place);
  // Tries again for what has no name yet, since runtimes write late. The last try also corrects
  // names from a jitdump, whose newest records may have been in the writer's buffer.
  enum class Try : bool { again, last };
  Answers retry(Try which);

  // What the user should hear, after the last try.
  std::vector<std::string> warnings() const;

 private:
  struct Asked {
    uint32_t place;
    Address address;
    JitMoment moment;
  };

  void update();
  void add_files();
  void examine_modules();
  MemoryReader memory() const;
  std::string unflushed_of(const std::string& path) const;
  std::vector<Frame> look_up(const Asked& asked);

  std::shared_ptr<const JitClues> clues_;
  // By how much they tell, the best first.
  enum class Rank : uint8_t { gdb_list, jitdump, perf_map };
  std::multimap<Rank, std::unique_ptr<JitSource>> sources_;
  std::set<std::string> examined_;  // paths
  std::optional<Address> stream_list_;
  std::string refusal_;
  Instant updated_{};
  std::vector<Asked> unnamed_;
  std::vector<Asked> provisional_;
  bool named_any_ = false;
  bool explained_ = false;
};

}  // namespace hotstack
