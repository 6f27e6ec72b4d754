// The standard library's types, in a frame that is in the middle of a call.
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace shop {

enum class Stage : char { packed, sent };

struct Point {
  int x, y;
};

struct Named {
  std::string name;
};

struct Account : Named {
  std::atomic<long> balance;
  std::vector<int> history;
  Stage stage;

  __attribute__((noinline)) void settle(const std::string& reason) {
    std::string brief = "short";
    std::string lengthy(5000, 'y');
    std::string_view view = std::string_view(reason).substr(4);
    std::vector<int> numbers(1000, 7);
    std::vector<std::string> words = {"one", "two"};
    std::vector<Point> points = {{1, 2}};
    std::vector<bool> flags(3);
    auto owned = std::make_unique<Point>(Point{5, 6});
    const void* all[] = {this, &reason, &brief, &lengthy, &view, &numbers, &words, &points, &flags, &owned};
    asm volatile("" : : "g"(all) : "memory");
    std::puts("ready");
    std::fflush(stdout);
    pause();
    asm volatile("" : : "g"(all), "g"(this), "g"(&reason) : "memory");
  }
};

}  // namespace shop

int main() {
  shop::Account account{{"Ada"}, 250, {1, 2, 3}, shop::Stage::sent};
  account.settle("end of the month, and of the year");
}
