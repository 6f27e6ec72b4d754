#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace hotstack {

// The contents of a file as UTF-8 text, a piece at a time: gzip is undone, and a byte order mark
// names the encoding and is dropped.
class Input {
 public:
  // Gives the next bytes of the file, or none at its end.
  using Source = std::function<std::string()>;

  Input(std::string name, Source source);
  ~Input();
  // `-` is standard input, and an incident's folder stands for its saved profile.
  static Input open(const std::string& path);
  static Input of_bytes(std::string name, std::string bytes);

  const std::string& name() const { return name_; }
  // What next() will return: the first time, at least 4096 bytes unless the file is shorter.
  const std::string& peek();
  // Empty at the end. Throws for damaged compression and beyond kMostInputBytes.
  std::string next();

  // Throws `cannot read NAME: problem`.
  [[noreturn]] void fail(std::string_view problem) const;

 private:
  class Inflater;
  class Decoder;

  void start();
  std::string next_unpacked();

  std::string name_;
  Source source_;
  std::unique_ptr<Inflater> inflater_;
  std::unique_ptr<Decoder> decoder_;
  bool started_ = false;
  size_t size_ = 0;
  std::string ahead_;
};

}  // namespace hotstack
