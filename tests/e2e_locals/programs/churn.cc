// Keeps the standard library's templates busy, so that it can be stopped in ever other optimized
// code.
#include <algorithm>
#include <cstdio>
#include <map>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

struct Entry {
  std::string word;
  double weight;
  short rank;
};

int main() {
  std::puts("ready");
  std::fflush(stdout);
  for (unsigned seed = 1;;) {
    std::map<std::string, std::vector<int>> places;
    std::unordered_map<unsigned, Entry> by_seed;
    std::vector<Entry> entries;
    for (int i = 0; i < 300; ++i) {
      seed = seed * 1103515245 + 12345;
      std::ostringstream word;
      word << "word number " << seed % 997 << ' ' << seed / 7.0;
      places[word.str()].push_back(i);
      entries.push_back(by_seed[seed] = {word.str(), seed / 3.0, static_cast<short>(-i)});
    }
    for (int round = 0; round < 4; ++round) {
      std::stable_sort(entries.begin(), entries.end(),
                       [](const Entry& a, const Entry& b) { return a.word < b.word; });
      std::sort(entries.begin(), entries.end(),
                [](const Entry& a, const Entry& b) { return a.weight < b.weight; });
    }
  }
}
