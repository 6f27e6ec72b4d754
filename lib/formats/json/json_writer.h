#pragma once

#include <cstdint>
#include <memory>
#include <ostream>
#include <string>
#include <string_view>

namespace hotstack {

// Streams one JSON value. The output is ASCII without `<`, so it does nothing to a terminal and
// can stand inside a page's <script>.
class JsonWriter {
 public:
  // What becomes of a string, which may hold any bytes.
  enum class Strings {
    bytes,  // escape_bytes(), which loses nothing
    text,   // printable(), for a reader that shows it
  };

  JsonWriter(std::ostream& out, Strings strings);
  ~JsonWriter();

  JsonWriter& key(std::string_view name);
  void string(std::string_view bytes);
  void integer(int64_t value);
  void natural(uint64_t value);
  void real(double value);  // null unless finite
  void boolean(bool value);
  void null();

  template <class Members>
  void object(const Members& members) {
    open('{');
    members();
    close('}');
  }
  template <class Elements>
  void array(const Elements& elements) {
    open('[');
    elements();
    close(']');
  }
  // An array, for which `write` is called on each of `values`.
  template <class Range, class Write>
  void array(const Range& values, const Write& write) {
    open('[');
    for (const auto& value : values) write(value);
    close(']');
  }
  // Begins a new line before the next key or element.
  void new_line();

 private:
  void open(char bracket);
  void close(char bracket);

  struct State;
  std::unique_ptr<State> state_;
  Strings strings_;
};

// JSON holds only Unicode. A byte that is not UTF-8 becomes the four characters \xNN, and so does a
// backslash that would read as the start of such a sequence.
std::string escape_bytes(std::string_view bytes);
std::string unescape_bytes(std::string_view text);

}  // namespace hotstack
