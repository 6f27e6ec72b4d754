#include "probe/file_search.h"

#include <algorithm>
#include <map>
#include <set>

#include "arch/instruction.h"
#include "elf/debug_links.h"
#include "elf/plt.h"
#include "os/limits/spare_memory.h"
#include "symbolize/demangle.h"

namespace hotstack::probe {
namespace {

constexpr size_t kMostCandidates = 1000;
constexpr size_t kMostSimilar = 200;

// Brings the symbols of one function together, and passes over its aliases.
class CandidateList {
 public:
  explicit CandidateList(const NamePattern& pattern) : pattern_(pattern) {}

  void add(const DefinedSymbol& symbol, Match match) {
    const bool is_code = symbol.kind == DefinedSymbol::Kind::function;
    // A user who spells out a clone means that one. A variable's number tells it from others.
    const bool as_it_is = !is_code || symbol.name == pattern_.text();
    const std::string_view base = as_it_is ? symbol.name : without_clone_suffix(symbol.name);
    const std::string_view suffix = symbol.name.substr(base.size());
    // The cold part of a function is jumped to.
    if (suffix.find(".cold") != suffix.npos || found_.size() >= kMostCandidates ||
        !addresses_.insert(symbol.range.start).second) {
      return;
    }
    Candidate one{std::string(base), std::string(symbol.source), match, symbol.kind, symbol.local,
                  symbol.outdated};
    (suffix.find("part.") != suffix.npos ? one.rests : one.entries).push_back(symbol.range);
    (suffix.empty() ? found_ : clones_).push_back(std::move(one));
  }

  // A clone is always local, and so has its source file even where its function has none.
  std::vector<Candidate> finish() && {
    for (Candidate& clone : clones_) {
      const auto in = [&](std::string_view source) {
        return std::ranges::find_if(found_, [&](const Candidate& one) {
          return one.symbol == clone.symbol && one.source == source;
        });
      };
      auto home = in(clone.source);
      if (home == found_.end()) home = in("");
      if (home == found_.end()) {
        found_.push_back(std::move(clone));
        continue;
      }
      std::ranges::copy(clone.entries, std::back_inserter(home->entries));
      std::ranges::copy(clone.rests, std::back_inserter(home->rests));
    }
    return std::move(found_);
  }

 private:
  const NamePattern& pattern_;
  std::vector<Candidate> found_;
  std::vector<Candidate> clones_;
  std::set<uint64_t> addresses_;
};

// A function's other names, such as __libc_malloc for malloc, have its plain one in them.
void note_folding(const DefinedSymbol& symbol, Candidate& function) {
  if (symbol.kind != DefinedSymbol::Kind::function ||
      std::ranges::count(function.entries, symbol.range.start, &FileRange::start) == 0)
    return;
  const auto plain = [](std::string_view name) {
    std::string text = demangle(std::string(without_clone_suffix(name)));
    return text.erase(0, text.find_first_not_of('_'));
  };
  const std::string own = plain(function.symbol);
  const std::string other = plain(symbol.name);
  if (own.find(other) == own.npos && other.find(own) == other.npos &&
      !symbol.name.starts_with("__"))
    function.folded_with = other;
}

}  // namespace

FileSearch::FileSearch(const ModuleSource& source,
                       const std::vector<std::string>& debug_directories)
    : finder_(source, {debug_directories}), file_(source.open()) {
  if (file_) language_table_ = source.find_table(*file_);
}

const ElfFile* FileSearch::debug_file() {
  if (!debug_file_) debug_file_ = has_dwarf(*file_) ? nullptr : finder_.find_debug_file(*file_);
  return debug_file_->get();
}

DebugInfo* FileSearch::dwarf() {
  if (!file_ || dwarf_) return dwarf_ ? &*dwarf_ : nullptr;
  const ElfFile& holder = debug_file() != nullptr ? *debug_file() : *file_;
  if (!has_dwarf(holder)) return nullptr;
  supplement_ = finder_.find_supplement(holder);
  if (!may_spend_memory(DebugInfo::memory_for(holder, supplement_.get()))) return nullptr;
  return &dwarf_.emplace(holder, supplement_.get(),
                         std::bind_front(&DebugFinder::find_split_file, &finder_));
}

FoundSymbols FileSearch::find(const NamePattern& pattern, bool variable) {
  using enum DefinedSymbol::Kind;
  if (!file_) return {};
  FoundSymbols found;
  CandidateList list(pattern);
  const auto consider = [&](const DefinedSymbol& symbol) {
    if (variable != (symbol.kind == data || symbol.kind == per_thread)) return;
    if (const Match match = pattern.match(symbol.name); match != Match::none) {
      list.add(symbol, match);
    } else if (found.similar.size() < kMostSimilar && pattern.resembles(symbol.name)) {
      found.similar.push_back(demangle(symbol.name));
    }
  };
  const ElfFile* separate = has_full_symbols(*file_) ? nullptr : debug_file();
  const bool mini = separate == nullptr && has_mini_debug_info(*file_) &&
                    may_spend_memory(mini_debug_info_memory(*file_)) &&
                    mini_debug_info_is_sound(*file_);
  const auto for_all = [&](const auto& visit) {
    for_each_symbol(FileSymbols(*file_, FileSymbols::MiniDebugInfo{mini}), visit);
    if (separate != nullptr) for_each_symbol(FileSymbols(*separate), visit);
  };
  for_all(consider);
  found.stripped = !has_full_symbols(*file_) && separate == nullptr && !mini;
  found.candidates = std::move(list).finish();
  if (!variable && found.candidates.size() == 1) {
    for_all([&](const DefinedSymbol& symbol) { note_folding(symbol, found.candidates[0]); });
  }
  if (language_table_ && !variable) {
    if (found.candidates.empty()) add_from_go_table(pattern, found.candidates);
    for (Candidate& candidate : found.candidates) skip_stack_check(candidate);
  }
  return found;
}

void FileSearch::add_from_go_table(const NamePattern& pattern,
                                   std::vector<Candidate>& candidates) const {
  for (const std::string& name : {pattern.text(), "main." + pattern.text()}) {
    const std::optional<FileRange> range = language_table_->function_named(name);
    if (!range) continue;
    candidates.push_back({.symbol = name, .match = pattern.match(name), .entries = {*range}});
    return;
  }
}

// A Go function begins anew when its stack has had to grow, or it was asked to yield. It comes only
// once to the instruction that makes its frame, and still has its arguments there.
void FileSearch::skip_stack_check(Candidate& function) const {
  constexpr uint64_t kLongestCheck = 64;
  for (FileRange& entry : function.entries) {
    const std::vector<SourceFrame> frames = language_table_->frames_at(entry.start);
    if (frames.empty() || frames.back().file.ends_with(".s")) continue;
    function.is_go = true;
    // The processor skips the breakpoint on the instruction that follows a trap.
    if (const auto takeover = language_table_->function_named("runtime.asyncPreempt")) {
      const Instruction first =
          decode_instruction(file_->bytes_at(takeover->start, Instruction::kLongest));
      function.preemption = takeover->start + first.size;
      function.preemption_depth = 2 * kSlotSize - first.amount;
    }
    const uint64_t size = language_table_->shape_at(entry.start).value_or(FrameShape{}).size;
    InstructionSweep sweep(
        file_->bytes_at(entry.start, std::min(entry.end - entry.start - 1, kLongestCheck)));
    for (size_t at = 0; sweep.next(); at = sweep.offset()) {
      const std::optional<FrameShape> after =
          language_table_->shape_at(entry.start + sweep.offset());
      if (!after || after->size == size) continue;
      entry.start += at;
      break;
    }
  }
}

InlinedCalls FileSearch::find_inlined(const NamePattern& pattern, Instant deadline) {
  if (Clock::now() >= deadline || dwarf() == nullptr) return {};
  InlinedCalls calls = dwarf()->find_inlined(
      pattern.identifier(),
      [&](std::string_view name) { return pattern.match(name) != Match::none; }, deadline);
  for (std::string& caller : calls.callers) caller = demangle(caller);
  return calls;
}

MemberPlace FileSearch::find_member(uint64_t variable, std::string_view path, Instant deadline) {
  return dwarf() != nullptr ? dwarf()->find_member(variable, path, deadline) : MemberPlace{};
}

std::vector<uint64_t> FileSearch::slots_of(std::string_view name,
                                           std::optional<uint64_t> resolver) const {
  return file_ ? slots_filled_with(*file_, name, resolver) : std::vector<uint64_t>{};
}

bool FileSearch::is_stub(uint64_t address) const { return file_ && is_in_plt(*file_, address); }

}  // namespace hotstack::probe
