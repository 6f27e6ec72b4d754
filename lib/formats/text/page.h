#pragma once

#include <cstddef>
#include <functional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "formats/format.h"

namespace hotstack {

enum class Ink { plain, strong, faint, alarm, hot, cool };

struct TextSpan {
  std::string text;  // any bytes
  Ink ink = Ink::plain;
};
using TextLine = std::vector<TextSpan>;

// Writes lines that fit the screen. All text passes through `printable` here.
class TextPage {
 public:
  TextPage(const Screen& screen, std::ostream& out) : screen_(screen), out_(out) {}

  // 0 if there is no limit.
  size_t columns() const { return screen_.columns; }
  size_t lines_written() const { return lines_; }

  // Cuts what does not fit.
  void line(const TextLine& spans);
  // Breaks what does not fit at blanks, and goes on after `indent` columns.
  void paragraph(const TextLine& spans, size_t indent);
  // Leaves one empty line before whatever comes next.
  void gap() { gap_ = lines_ > 0; }

 private:
  Screen screen_;
  std::ostream& out_;
  size_t lines_ = 0;
  bool gap_ = false;
};

// The lines that `print` writes where there is no limit to their width, without the empty ones.
std::vector<std::string> printed_lines(const std::function<void(TextPage&)>& print);

// A printable function name in at most `columns`. It gives up template arguments first, from the
// innermost out, then its outer scopes, then its middle.
std::string shorten_name(std::string name, size_t columns);

// Printable `text`, with blanks after it up to `columns`.
std::string padded(std::string text, size_t columns);

// `share` of `columns`, to an eighth of a column, padded.
std::string share_bar(double share, size_t columns);

}  // namespace hotstack
