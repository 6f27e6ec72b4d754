#include "analyze/verdict/verdict.h"

#include <algorithm>
#include <cctype>

namespace hotstack {
namespace {

// Not in the middle of a character.
size_t boundary_before(std::string_view text, size_t at) {
  while (at > 0 && (text[at] & 0xc0) == 0x80) --at;
  return at;
}

// A name in C++ has blanks only inside its brackets.
std::string with_short_words(std::string_view text, size_t longest) {
  std::string kept;
  while (!text.empty()) {
    size_t end = 0;
    for (int depth = 0; end < text.size() && (depth > 0 || text[end] != ' '); ++end) {
      if (text[end] == '<' && text.find('>', end) != text.npos) ++depth;
      if (text[end] == '>' && depth > 0) --depth;
    }
    const std::string_view word = text.substr(0, end + 1);
    text.remove_prefix(word.size());
    if (word.size() <= longest) {
      kept += word;
      continue;
    }
    kept.append(word.substr(0, boundary_before(word, longest / 2))).append("…");
    kept.append(word.substr(boundary_before(word, word.size() - longest / 2)));
  }
  return kept;
}

std::vector<size_t> sentence_ends(std::string_view text) {
  std::vector<size_t> ends;
  for (size_t at = text.find(". "); at != text.npos; at = text.find(". ", at + 1))
    ends.push_back(at + 1);
  ends.push_back(text.size());
  return ends;
}

}  // namespace

std::string_view describe(Verdict::State state) {
  constexpr std::string_view kWords[] = {"trouble", "busy", "idle", "unclear"};
  return kWords[static_cast<size_t>(state)];
}

std::string fit_verdict(std::string text) {
  constexpr size_t kMostSentences = 3;
  if (const auto ends = sentence_ends(text); ends.size() > kMostSentences)
    text.resize(ends[kMostSentences - 1]);
  for (const size_t longest : {120, 60}) {
    if (text.size() > Verdict::kLongest) text = with_short_words(text, longest);
  }
  for (auto ends = sentence_ends(text); text.size() > Verdict::kLongest && ends.size() > 1;) {
    ends.pop_back();
    text.resize(ends.back());
  }
  if (text.size() <= Verdict::kLongest) return text;
  // The cause is at the end of a chain.
  constexpr size_t kHead = 180;
  const size_t tail = text.size() - (Verdict::kLongest - kHead - 12);
  return text.substr(0, boundary_before(text, kHead)) + " … " +
         text.substr(boundary_before(text, tail));
}

}  // namespace hotstack
