#include "formats/text/page.h"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

#include "formats/printable.h"

namespace hotstack {
namespace {

constexpr std::string_view kEllipsis = "…";

std::string_view ink_code(Ink ink) {
  constexpr std::string_view kCodes[] = {"",           "\x1b[1m",  "\x1b[2m",
                                         "\x1b[1;31m", "\x1b[33m", "\x1b[36m"};
  return kCodes[index_of(ink)];
}

// `name` without what lies within more than `most` pairs of angle brackets.
std::string without_deep_arguments(std::string_view name, int most) {
  std::string kept;
  int depth = 0;
  for (size_t i = 0; i < name.size(); ++i) {
    size_t size = 1;
    if (name.substr(i).starts_with("operator")) {
      size = std::min(name.find_first_not_of("<>=-", i + 8), name.size()) - i;
    } else if (name.substr(i).starts_with("->")) {
      size = 2;
    } else if (name[i] == '>' && depth > 0) {
      --depth;
    }
    if (depth <= most) kept += name.substr(i, size);
    if (size == 1 && name[i] == '<' && depth++ == most) kept += kEllipsis;
    i += size - 1;
  }
  return depth == 0 ? kept : std::string(name);
}

}  // namespace

void TextPage::line(const TextLine& spans) {
  std::string text = std::exchange(gap_, false) ? "\n" : "";
  lines_ += text.size() + 1;
  size_t room = columns() == 0 ? SIZE_MAX : columns();
  size_t end = text.size();  // of what is not trailing blanks
  for (const TextSpan& span : spans) {
    std::string piece = printable(span.text);
    const size_t blanks = piece.size() - (piece.find_last_not_of(' ') + 1);
    piece.resize(piece.size() - blanks);
    const bool cut = display_width(piece) > room;
    if (cut && room == 0) break;
    if (cut) piece = std::string(first_columns(piece, room - 1)).append(kEllipsis);
    room -= std::min(room, display_width(piece) + blanks);
    if (!piece.empty()) {
      const bool inked = screen_.colour && span.ink != Ink::plain;
      text += inked ? std::string(ink_code(span.ink)) + piece + "\x1b[0m" : piece;
      end = text.size();
    }
    if (cut) break;
    text.append(blanks, ' ');
  }
  text.resize(end);
  out_ << text << '\n';
}

void TextPage::paragraph(const TextLine& spans, size_t indent) {
  if (columns() == 0) return line(spans);
  indent = std::min(indent, columns() / 2);
  TextLine row;
  size_t used = 0;
  for (const TextSpan& span : spans) {
    const std::string text = printable(span.text);
    row.push_back({"", span.ink});
    for (std::string_view rest = text; !rest.empty();) {
      const size_t end = std::min(rest.find(' '), rest.size());
      const size_t next = std::min(rest.find_first_not_of(' ', end), rest.size());
      const std::string word = shorten_name(std::string(rest.substr(0, end)), columns() - indent);
      if (!word.empty() && used > indent && used + display_width(word) > columns()) {
        line(row);
        row = {{std::string(indent, ' ')}, {"", span.ink}};
        used = indent;
      }
      row.back().text.append(word).append(next - end, ' ');
      used += display_width(word) + next - end;
      rest.remove_prefix(next);
    }
  }
  line(row);
}

std::vector<std::string> printed_lines(const std::function<void(TextPage&)>& print) {
  std::stringstream text;
  TextPage page({}, text);
  print(page);
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) {
    if (!line.empty()) lines.push_back(line);
  }
  return lines;
}

std::string shorten_name(std::string name, size_t columns) {
  const auto fits = [&](std::string_view text) { return display_width(text) <= columns; };
  for (int depth = 3; depth >= 0 && !fits(name); --depth) {
    name = without_deep_arguments(name, depth);
  }
  if (fits(name)) return name;
  for (size_t at = name.find("::"); at != std::string::npos; at = name.find("::", at + 2)) {
    const std::string_view rest = std::string_view(name).substr(at);
    if (display_width(rest) < columns) return std::string(kEllipsis).append(rest);
  }
  if (columns == 0) return "";
  const size_t head = (columns - 1) / 2;
  return std::string(first_columns(name, head))
      .append(kEllipsis)
      .append(last_columns(name, columns - 1 - head));
}

std::string padded(std::string text, size_t columns) {
  text.append(columns - std::min(columns, display_width(text)), ' ');
  return text;
}

std::string share_bar(double share, size_t columns) {
  constexpr std::string_view kParts[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const auto eighths = static_cast<size_t>(
      std::max(1L, std::lround(std::clamp(share, 0.0, 1.0) * static_cast<double>(columns * 8))));
  std::string bar;
  for (size_t i = 0; i < eighths / 8; ++i) bar += "█";
  return padded(bar.append(kParts[eighths % 8]), columns);
}

}  // namespace hotstack
