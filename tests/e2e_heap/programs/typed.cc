// A heap of C++ objects, of which 60 are lost.
#include <unistd.h>

#include <memory>

namespace shop {

struct Item {
  virtual ~Item() = default;
};
struct Order : Item {
  char lines[200]{};
};
template <class T>
struct Box : Item {
  T content{};
};
struct Session {
  long id = 0;
};

}  // namespace shop

shop::Item* volatile items[3000];
std::shared_ptr<shop::Session> sessions[500];

[[gnu::noinline]] void fill() {
  for (int i = 0; i < 60; ++i) items[0] = new shop::Box<char>;
  for (int i = 0; i < 1000; ++i) items[i] = new shop::Order;
  for (int i = 1000; i < 3000; ++i) items[i] = new shop::Box<long>;
  for (auto& session : sessions) session = std::make_shared<shop::Session>();
}

int main() {
  fill();
  write(STDOUT_FILENO, "ready\n", 6);
  pause();
}
