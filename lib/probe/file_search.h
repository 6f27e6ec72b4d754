#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "elf/dwarf/debug_info.h"
#include "elf/symbol_table.h"
#include "probe/place.h"
#include "symbolize/debug_finder.h"

namespace hotstack::probe {

// One function or variable that a name may stand for.
struct Candidate {
  std::string symbol;  // without a clone's suffix
  std::string source;  // the file's name, for a static one
  Match match = Match::none;
  DefinedSymbol::Kind kind{};
  bool local = false;
  bool outdated = false;
  // A variable has one. A function has one for each copy that the compiler has made for some
  // callers.
  std::vector<FileRange> entries;
  // Some callers have its start inlined, and call only the rest.
  std::vector<FileRange> rests;
  std::string folded_with;  // another function that the compiler or the linker gave the same code
  bool is_go = false;
  // In the function that Go has a thread call to take it over, after its push of the frame pointer.
  std::optional<uint64_t> preemption;
  uint64_t preemption_depth = 0;  // by which the stack pointer is lower there than in the goroutine
};

struct FoundSymbols {
  std::vector<Candidate> candidates;
  std::vector<std::string> similar;
  bool stripped = false;
};

// Looks for names in one module and its debug file. Any call may block on their filesystems.
class FileSearch {
 public:
  FileSearch(const ModuleSource& source, const std::vector<std::string>& debug_directories);

  FoundSymbols find(const NamePattern& pattern, bool variable);
  InlinedCalls find_inlined(const NamePattern& pattern, Instant deadline);
  // Of the variable at that address: `path` reads `.shards[3].lock`.
  MemberPlace find_member(uint64_t variable, std::string_view path, Instant deadline);
  // Where the loader has stored what an indirect function came to. `resolver` is its address, if
  // this is its file.
  std::vector<uint64_t> slots_of(std::string_view name, std::optional<uint64_t> resolver) const;
  bool is_stub(uint64_t address) const;

 private:
  const ElfFile* debug_file();
  DebugInfo* dwarf();
  void add_from_go_table(const NamePattern& pattern, std::vector<Candidate>& candidates) const;
  void skip_stack_check(Candidate& function) const;

  DebugFinder finder_;
  std::unique_ptr<ElfFile> file_;
  std::optional<std::unique_ptr<ElfFile>> debug_file_;
  std::unique_ptr<ElfFile> supplement_;
  std::unique_ptr<LanguageTable> language_table_;
  std::optional<DebugInfo> dwarf_;
};

}  // namespace hotstack::probe
